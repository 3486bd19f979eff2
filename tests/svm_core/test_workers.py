"""A run handed to other processes, for which a pickling map stands in, gives the local model."""

import pickle
import time
from collections import Counter

import numpy as np
import pytest

from svm_core.dataset import labelled, make_dataset
from svm_core.errors import InvalidData, TimeLimitReached
from svm_core.fitting import models
from svm_core.fitting.trainer import Trainer
from svm_core.formats import native
from svm_core.params import Params, parse_settings
from svm_core.runtime.progress import Monitor
from svm_core.selection import train, trials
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
                    self.sent[type(each).__name__] += 1
            self.task = function.__name__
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
        (2, {}, {"_fit_whole": 1}),
        (2, {"task": "regression", "cv": 4}, {"_run_path": 4, "_fit_whole": 1}),
        (2, {"probability": True, "threshold": 0.3}, {"_fit_piece": 6}),
        (2, {"probability": True, "nu": 0.5}, {"_fit_whole": 1}),
        (3, {"probability": True, "multiclass": "ovr"}, {"_fit_piece": 18}),
        (3, {"probability": True, "nu": 0.5}, {"_fit_piece": 3}),
        (3, {"kernel": "linear", "solver": "newton"}, {"_fit_piece": 3}),
        (3, {"solver": "platt", "tol": 1e-3}, {"_fit_piece": 3}),
        (7, {"probability": True}, {"_fit_piece": 12}),
        (2, {"search": {"C": [0.1, 1], "gamma": [0.1, 1]}, "threshold": "f1"}, {"_run_path": 10, "_fit_whole": 1}),
        (2, {"search": {"C": [0.1, 1, 10, 99]}, "validation": 0.3}, {"_run_path": 3, "_fit_whole": 1}),
        (3, {"search": {"C": [0.1, 1]}, "probability": True}, {"_run_path": 10, "_fit_piece": 18}),
    ],
)
def test_the_model_is_the_local_one_and_only_tasks_solve(monkeypatch, n_classes, settings, tasks):
    rows, labels = blobs(90, 7, n_classes)
    work, workers, seen, solvers = job(rows, labels, **settings), Pickling(), [], set()
    local, solve = train(*work), Trainer._solve
    monkeypatch.setattr(Trainer, "_solve", lambda *given: solvers.add(workers.task) or solve(*given))
    model = train(*work, workers=workers, on_progress=seen.append)
    assert workers.tasks == Counter(tasks) + Counter(_assemble="_fit_piece" in tasks)
    assert solvers <= tasks.keys()
    assert workers.sent["Rows"] == min(3, max(tasks.values()))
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


def test_a_search_fits_each_cell_once_for_each_fold(monkeypatch):
    fits, fit_matrix = [], trials.fit_matrix
    monkeypatch.setattr(trials, "fit_matrix", lambda *given: fits.append(given) or fit_matrix(*given))
    summary = train(*job(*blobs(60), search={"C": [1, 2], "gamma": [1, 2, 3]}, cv=4)).summary
    assert len(fits) == 24
    assert summary.metrics["validation"]["accuracy"] == max(cell["score"] for cell in summary.search["results"])


def test_a_long_prediction_is_checked_between_runs_and_names_the_right_row(monkeypatch):
    monkeypatch.setattr(models, "_WORK_BETWEEN_CHECKS", 1)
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
