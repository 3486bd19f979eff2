"""Times one fit for each contender, and judges the answers."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from benchmarks.cases import Case
from benchmarks.contenders import LIBLINEAR, OURS, Contender, Run
from benchmarks.data import Array, Split, load
from benchmarks.judge import Answer, judge, primal, score
from benchmarks.measure import LONGEST_SECONDS, Timed, in_child, race, timed
from benchmarks.results import Entry, Row

WARM_UP_ROWS = 500


def fit_rows(case: Case, run: Run, *, at_least: float = 0) -> list[Row]:
    split = load(case.data, run.folder)

    def enter(contender: Contender, limit: float) -> Entry:
        judged = contender == OURS or (run.judge_peers and contender != LIBLINEAR)
        entry, answer = in_child(partial(_fit_here, contender, case, split, limit, judged, run.judge_peers))
        if answer is None:
            return entry
        verdict = judge(case, split, answer)
        return replace(
            entry,
            fault="" if verdict.exact or contender != OURS else f"The answer is not exact: {verdict}.",
            figures={"KKT gap": f"{verdict.gap:.1e}"} | entry.figures,
            details={"breach": f"{verdict.infeasibility:.0e}", "dual": f"{verdict.objective:.7g}"} | entry.details,
        )

    return [Row(case.name, split.size, race(run.offering(case), enter), at_least=at_least)]


def timed_fit(contender: Contender, case: Case, split: Split, limit: float = LONGEST_SECONDS) -> Timed:
    """For a child process. The result is the fitted model."""
    X, y = split.X_train.astype(contender.dtype, copy=False), split.y_train
    sample = np.random.default_rng(0).permutation(len(y))[:WARM_UP_ROWS]
    contender.build(case).fit(X[sample], y[sample])
    return timed(lambda: contender.build(case).fit(X, y), limit)


def _fit_here(
    contender: Contender, case: Case, split: Split, limit: float, judged: bool, score_peers: bool
) -> tuple[Entry, Answer | None]:
    fit = timed_fit(contender, case, split, limit)
    model, svm = fit.result, contender.fitted_svm(fit.result)
    entry = Entry(fit.seconds, figures={"peak MB": f"{fit.added_megabytes:.0f}"})
    if case.is_for_liblinear:
        entry = replace(entry, primal=primal(case.settings["C"], split, _dense(svm.coef_), svm.intercept_))
    if contender == OURS or score_peers:
        predict = model.predict_proba if case.probability else model.predict
        predictions = predict(split.X_test.astype(contender.dtype, copy=False))
        entry.details["test score"] = f"{score(case, split, predictions):.4f}"
    return entry, Answer(svm.support_, _dense(svm.dual_coef_), _dense(svm.intercept_)) if judged else None


def _dense(values: Any) -> Array:
    return np.array(values.toarray() if issparse(values) else values, np.float64)
