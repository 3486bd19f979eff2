"""Times a 5 × 5 grid of C and gamma over five folds, with the refit of the best cell."""

from functools import partial

from sklearn.model_selection import GridSearchCV, StratifiedKFold

from benchmarks.cases import TOL, Case
from benchmarks.contenders import LIBSVM, OURS, Contender, Run
from benchmarks.data import Array, Split, load
from benchmarks.measure import LONGEST_SECONDS, in_child, race, timed
from benchmarks.results import Entry, Row
from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.params import Params, parse_settings
from svm_core.selection import train

FOLDS = 5


def search_rows(case: Case, run: Run, *, at_least: float) -> list[Row]:
    split = load(case.data, run.folder)

    def enter(contender: Contender, limit: float) -> Entry:
        return in_child(partial(search_here, contender, case, split, limit))

    # On fits this small LIBSVM is usually the fastest peer, so it goes first.
    contenders = sorted(run.offering(case), key=lambda contender: contender not in (OURS, LIBSVM))
    return [Row(case.name, split.size, race(contenders, enter), at_least=at_least)]


def search_here(contender: Contender, case: Case, split: Split, limit: float = LONGEST_SECONDS) -> Entry:
    def ours(X: Array, y: Array) -> float:
        params = search_params(case)
        model = train(make_dataset(Table(X), y, None, params), params, n_threads=case.settings.get("n_jobs"))
        return float(model.summary.metrics["validation"]["accuracy"])

    def peer(X: Array, y: Array) -> float:
        folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
        found = GridSearchCV(contender.build(case), _grid(case), cv=folds, n_jobs=contender.n_jobs).fit(X, y)
        contender.fitted_svm(found.best_estimator_)
        return float(found.best_score_)

    X, y = split.X_train.astype(contender.dtype), split.y_train
    contender.build(case).fit(X[:100], y[:100])
    search = timed(partial(ours if contender == OURS else peer, X, y), limit)
    figures = {"best accuracy": f"{search.result:.4f}", "peak MB": f"{search.added_megabytes:.0f}"}
    return Entry(search.seconds, figures=figures)


def search_params(case: Case) -> Params:
    return parse_settings(Params, {"kernel": "rbf", "scale": "none", "tol": TOL, "cv": FOLDS, "search": _grid(case)})


def _grid(case: Case) -> dict[str, list[float]]:
    gammas = [case.settings["gamma"] * factor for factor in (1 / 16, 1 / 4, 1, 4, 16)]
    return {"C": [0.1, 1.0, 10.0, 100.0, 1000.0], "gamma": gammas}
