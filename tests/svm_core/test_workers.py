"""A run handed to other processes, for which a pickling map stands in, gives the local model."""

import pickle
import time
from collections import Counter

import numpy as np
import pytest

from svm_core.data import folds
from svm_core.dataset import labelled, make_dataset
from svm_core.errors import InvalidData, TimeLimitReached
from svm_core.features.scaling import Scaling
from svm_core.fitting import models, trainer
from svm_core.formats import native
from svm_core.model.machines import Machines
from svm_core.params import Params, parse_settings
from svm_core.runtime.progress import Monitor
from svm_core.selection import Plan, train
from svm_core.selection.cross_validation import fit_fold
from svm_core.selection.final import fit_piece, fit_whole, join_pieces
from svm_core.selection.shared import SharedRows
from svm_core.solvers import choice
from tests.svm_core.helpers import as_json, blobs, decide, table


def copied(value):
    return pickle.loads(pickle.dumps(value))


class Pickling:
    """Three workers, which take the tasks in turn, last first."""

    def __init__(self):
        self.stores, self.tasks, self.sent, self.task = [{}, {}, {}], Counter(), Counter(), None

    def width(self, monitor):
        return len(self.stores)

    def map(self, function, shared, items, monitor, receive):
        for index in reversed(range(len(items))):
            store = self.stores[index % 3]
            for each in shared:
                if id(each) not in store:
                    store[id(each)] = each, copied(each)
                    self.sent[type(each)] += 1
            self.task = function
            self.tasks[self.task] += 1
            task, item = copied((function, items[index]))
            result = task(*(store[id(each)][1] for each in shared), item, monitor.share(1 / len(items)), 1)
            self.task = None
            receive(index, copied(result))


def job(rows, labels, **settings):
    params = parse_settings(Params, {"kernel": "rbf", "tol": 1e-7} | settings)
    return make_dataset(table(rows), as_json(labels), None, params), params


@pytest.mark.parametrize(
    ("n_classes", "settings", "tasks"),
    [
        (2, {}, {fit_whole: 1}),
        (2, {"task": "regression", "cv": 4}, {fit_fold: 4, fit_whole: 1}),
        (2, {"probability": True, "threshold": 0.3}, {fit_piece: 6}),
        (2, {"probability": True, "nu": 0.5}, {fit_whole: 1}),
        (3, {"probability": True, "multiclass": "ovr"}, {fit_piece: 18}),
        (3, {"probability": True, "nu": 0.5}, {fit_piece: 3}),
        (3, {"kernel": "linear", "solver": "newton"}, {fit_piece: 3}),
        (3, {"solver": "platt", "tol": 1e-3}, {fit_piece: 3}),
        (7, {"probability": True}, {fit_piece: 12}),
        (2, {"search": {"C": [0.1, 1], "gamma": [0.1, 1]}, "threshold": "f1"}, {fit_fold: 10, fit_whole: 1}),
        (2, {"search": {"C": [0.1, 1, 10, 99]}, "validation": 0.3}, {fit_fold: 3, fit_whole: 1}),
        (3, {"search": {"C": [0.1, 1]}, "probability": True}, {fit_fold: 10, fit_piece: 18}),
    ],
)
def test_the_model_is_the_local_one_and_only_tasks_solve(monkeypatch, n_classes, settings, tasks):
    rows, labels = blobs(90, 7, n_classes)
    work, workers, seen, solvers = job(rows, labels, **settings), Pickling(), [], set()
    local = train(*work)
    monkeypatch.setattr(trainer, "solve", lambda *given: solvers.add(workers.task) or choice.solve(*given))
    model = train(*work, workers=workers, on_progress=seen.append)
    assert workers.tasks == Counter(tasks) + Counter({join_pieces: fit_piece in tasks})
    assert solvers <= tasks.keys()
    assert workers.sent[SharedRows] == min(3, max(tasks.values()))
    assert seen[-1] == pytest.approx(1)
    assert decide(native.loads(native.dumps(model)), rows) == pytest.approx(decide(local, rows), abs=1e-5)
    assert model.outcome(table(rows)).scores == pytest.approx(local.outcome(table(rows)).scores, abs=1e-5)
    assert (model.summary.search, model.summary.metrics) == (local.summary.search, local.summary.metrics)
    assert model.trace.tolist() == local.trace.tolist()


def test_text_categories_and_validation_rows_travel():
    words = ["red apple", "green pear", "blue plum"]
    rows = [{"note": f"{words[n % 3]} and word{n} here", "kind": "ab"[n % 2], "x": n % 7} for n in range(60)]
    dataset, params = job(rows, np.arange(60) % 3, kernel="auto", types={"note": "text"}, search={"C": [1, 5]})
    validation = labelled(dataset, table(rows[:9]), as_json(np.arange(9) % 3))
    local, model = (train(dataset, params, validation=validation, workers=w) for w in (None, Pickling()))
    assert decide(model, rows) == pytest.approx(decide(local, rows), abs=1e-5)
    assert model.summary.metrics["validation"]["accuracy"] == 1


def calls_of(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or function(*given, **named))
    return calls


def test_a_search_solves_each_cell_once_for_each_fold_and_then_the_best(monkeypatch):
    solves = calls_of(monkeypatch, trainer, "solve")
    summary = train(*job(*blobs(60), search={"C": [1, 2], "gamma": [1, 2, 3]}, cv=4)).summary
    assert len(solves) == 6 * 4 + 1
    assert summary.metrics["validation"]["accuracy"] == max(cell["score"] for cell in summary.search["results"])


@pytest.mark.parametrize(("cv", "n_matrices"), [(None, 1), (3, 4)])
def test_each_training_matrix_and_the_splits_are_made_once(monkeypatch, cv, n_matrices):
    dataset, params = job(*blobs(60), search="auto", cv=cv)
    scalings, dealings = calls_of(monkeypatch, Scaling, "apply"), calls_of(monkeypatch, folds, "deal")
    copied(Plan.checked(dataset, params, dataset.take(np.arange(9)))).run(n_threads=1)
    assert sum(len(rows) >= 40 for _, rows in scalings) == n_matrices
    assert len(dealings) == bool(cv)


def test_the_cells_of_a_search_share_the_lists_of_columns():
    rows, labels = blobs(20)
    plan = Plan.checked(*job(rows, labels, verbatim=["x0"], search={"C": [1, 2]}))
    assert [params.verbatim is plan.params.verbatim for _, params in plan.candidates] == [True, True]


def test_a_long_prediction_is_checked_between_runs_and_names_the_right_row(monkeypatch):
    monkeypatch.setattr(Machines, "work_per_row", 10**12)
    dataset, params = job(*blobs(40), kernel="poly", scale="none")
    machines, rows, checks = train(dataset, params).machines, blobs(700)[0], []
    outcome = models.predict(machines, rows, params, Monitor(checks.append), 1)
    assert outcome.decision_values == pytest.approx(machines.predict(rows, dataset.task).decision_values)
    assert len(checks) == 3
    rows[600] = 1e150
    with pytest.raises(InvalidData, match="row 600,"):
        models.predict(machines, rows, params, Monitor(), 1)


def test_excused_time_does_not_count_in_any_share():
    monitor = Monitor(time_limit=1e-6)
    share = monitor.share(0.5)
    time.sleep(0.001)
    with pytest.raises(TimeLimitReached):
        share.check()
    monitor.excuse(60)
    share.check()
