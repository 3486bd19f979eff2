"""Cross-validation, search, thresholds and metrics, against scikit-learn's own."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle
from sklearn import svm
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svm_core.data import folds
from svm_core.dataset import labelled, make_dataset
from svm_core.errors import InvalidSetting, TimeLimitReached
from svm_core.fitting import calibration
from svm_core.formats import native
from svm_core.params import Params, parse_settings
from svm_core.selection import Plan, train
from svm_core.selection.splits import make_splits
from svm_core.tasks import metrics
from tests.svm_core.helpers import as_json, blobs, decide, evaluate, fit, predict, table


def dataset(rows, labels, **settings):
    params = parse_settings(Params, {"kernel": "rbf", "time_limit": 60} | settings)
    return make_dataset(table(rows), as_json(labels), None, params), params


def selected(rows, labels, *, held_out=None, on_progress=None, n_threads=2, **settings):
    data, params = dataset(rows, labels, **settings)
    validation = held_out and labelled(data, table(held_out[0]), as_json(held_out[1]))
    return train(data, params, validation=validation, on_progress=on_progress, n_threads=n_threads)


def out_of_fold(peer, rows, labels, **settings):
    return cross_val_predict(peer, rows, labels, cv=make_splits(*dataset(rows, labels, **settings)))


def unbalanced(n_rows, seed):
    random = np.random.default_rng(seed)
    labels = (random.random(n_rows) < 0.12).astype(int)
    return random.normal(size=(n_rows, 3)) + 1.2 * labels[:, None], labels


@given(st.lists(st.integers(0, 3), min_size=8, max_size=60), st.integers(2, 8), st.integers(0, 9))
def test_folds_differ_by_at_most_a_row_in_all_and_of_each_class(strata, n_folds, seed):
    strata = np.array(strata)
    parts = folds.deal(strata, None, np.full(n_folds, 1 / n_folds), seed)
    for chosen in [strata >= 0, *(strata == stratum for stratum in range(4))]:
        assert np.ptp(np.bincount(parts[chosen], minlength=n_folds)) <= 1


@pytest.mark.parametrize("split", [{"cv": 4}, {"validation": 0.3}])
class TestSplits:
    @staticmethod
    def records(n_rows=200):
        rows, labels = blobs(n_rows)
        keys = np.random.default_rng(0).integers(40, size=n_rows)
        return (
            [{"x": x, "z": z, "key": key} for (x, z), key in zip(rows.tolist(), keys.tolist(), strict=True)],
            labels,
            keys,
        )

    def test_a_group_stays_together(self, split):
        records, labels, keys = self.records()
        for training, held_out in make_splits(*dataset(records, labels, group_by="key", **split)):
            assert not set(keys[training]) & set(keys[held_out])
            assert len(held_out) / 200 == pytest.approx(split.get("validation", 0.25), abs=0.05)

    def test_only_later_rows_are_scored(self, split):
        records, labels, keys = self.records()
        splits = make_splits(*dataset(records, labels, order_by="key", **split))
        assert len(splits) == split.get("cv", 1)
        assert all(keys[training].max() < keys[held_out].min() for training, held_out in splits)

    def test_the_seed_decides(self, split):
        first, again, other = (make_splits(*dataset(*blobs(50), seed=seed, **split))[0] for seed in (1, 1, 2))
        assert first.held_out.tolist() == again.held_out.tolist() != other.held_out.tolist()

    def test_the_model_is_trained_on_every_row(self, split):
        rows, labels = blobs(80)
        model = selected(rows, labels, scale="none", **split)
        assert decide(model, rows).tolist() == decide(fit(rows, labels), rows).tolist()


def test_calibration_keeps_groups_together_too(monkeypatch):
    records, labels, keys = TestSplits.records()
    seen = []
    monkeypatch.setattr(calibration, "deal", lambda *given: seen.append(given[1]) or folds.deal(*given))
    selected(records, labels, group_by="key", probability=True)
    assert sorted(np.bincount(seen[0])) == sorted(np.unique(keys, return_counts=True)[1])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_cross_validation_refits_the_scaling_in_each_fold(n_classes):
    rows, labels = blobs(150, 4, n_classes)
    rows[:3, 0] *= 300  # A fold's scaling depends on whether it holds these.
    settings = {"cv": 5, "scale": "standard", "gamma": 0.5, "tol": 1e-8}
    peer = make_pipeline(StandardScaler(), svm.SVC(gamma=0.5, tol=1e-8, break_ties=True))
    expected = oracle.confusion_matrix(labels, out_of_fold(peer, rows, labels, **settings))
    assert selected(rows, labels, **settings).summary.metrics["validation"]["confusion_matrix"] == expected.tolist()


def test_a_class_of_one_row_counts_as_missed():
    rows, labels = blobs(41, 3, distance=12)
    labels[0] = 2
    found = selected(rows, labels, cv=5, probability=True).summary.metrics["validation"]
    assert found["accuracy"] == pytest.approx(40 / 41)
    assert found["per_class"]["2"]["recall"] == 0


@pytest.mark.parametrize("n_threads", [1, 2])
def test_each_cell_of_a_search_scores_as_a_fit_from_scratch(n_threads):
    rows, labels = blobs(200, 3)
    settings = {"search": {"C": [10, 0.1, 1, 300], "gamma": [0.1, 2]}, "scale": "none", "tol": 1e-7}
    model = selected(rows, labels, n_threads=n_threads, **settings)
    search = model.summary.search
    for result in search["results"]:
        predicted = out_of_fold(svm.SVC(tol=1e-7, **result["params"]), rows, labels, **settings)
        assert result["score"] == pytest.approx(np.mean(predicted == labels))
    best = max(search["results"], key=lambda result: (result["score"], -result["params"]["C"]))
    assert search["best"] == best["params"] == {name: model.summary.params[name] for name in ("C", "gamma")}
    assert native.loads(native.dumps(model)).summary == model.summary


def test_a_regression_search_minimises_rmse():
    rows = np.linspace(0, 6, 120)[:, None]
    labels = np.sin(3 * rows[:, 0])
    settings = {"task": "regression", "scale": "none", "tol": 1e-7, "search": {"gamma": [0.01, 3]}}
    summary = selected(rows, labels, **settings).summary
    predicted = out_of_fold(svm.SVR(gamma=3, tol=1e-7), rows, labels, **settings)
    assert summary.search["best"] == {"gamma": 3}
    assert summary.metrics["validation"]["rmse"] == pytest.approx(
        oracle.root_mean_squared_error(labels, predicted), rel=1e-4
    )
    assert summary.metrics["validation"]["baseline"] == pytest.approx(labels.std())


def test_an_automatic_search_beats_the_defaults_on_fine_detail():
    rows = np.random.default_rng(0).random((600, 2))
    labels = np.floor(rows * 4).sum(axis=1).astype(int) % 2
    plain, tuned = (
        selected(rows, labels, **how).summary.metrics["validation"] for how in ({"cv": 5}, {"search": "auto"})
    )
    assert plain["accuracy"] < 0.75 < 0.88 < tuned["accuracy"]


def test_a_cell_that_fails_is_reported_and_passed_over():
    search = selected(*unbalanced(200, 0), search={"nu": [0.9, 0.15]}).summary.search
    assert search["best"] == {"nu": 0.15}
    assert search["results"][0]["score"] is None
    assert "infeasible" in search["results"][0]["error"]


def test_validation_rows_choose_the_cell_and_give_the_metrics():
    held_out = blobs(100, seed=1)
    model = selected(*blobs(100), held_out=held_out, search={"gamma": [0.2, 500]})
    accuracy = np.mean(predict(model, held_out[0]) == held_out[1])
    assert model.summary.metrics["validation"]["accuracy"] == model.summary.search["results"][0]["score"] == accuracy


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("goal", [{"recall": 0.9}, {"precision": 0.9}])
def test_a_fitted_threshold_holds_on_new_rows(goal, probability):
    model = selected(*unbalanced(3000, 0), kernel="linear", threshold=goal, probability=probability)
    (name, wanted), (rows, labels) = *goal.items(), unbalanced(20_000, 1)
    assert wanted <= model.summary.metrics["validation"][name] < wanted + 0.02
    assert getattr(oracle, f"{name}_score")(labels, predict(model, rows)) == pytest.approx(wanted, abs=0.06)


def test_the_f1_threshold_is_the_best_of_all():
    held_out = unbalanced(500, 1)
    model = selected(*unbalanced(500, 0), held_out=held_out, threshold="f1")
    precision, recall, _ = oracle.precision_recall_curve(held_out[1], decide(model, held_out[0]))
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
    assert evaluate(model, labelled(model, table(held_out[0]), as_json(held_out[1])))["f1"] == pytest.approx(best)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_scikit_learns(n_classes, seed):
    random = np.random.default_rng(seed)
    truth, predicted = random.integers(n_classes, size=(2, 90))
    weights, scores = random.integers(4, size=90) / 2, random.integers(9, size=(90, n_classes)) / 3
    two, weighted = n_classes == 2, {"sample_weight": weights}
    found = metrics.class_report(truth, predicted, scores[:, 1] if two else scores, weights, list("abcd"[:n_classes]))
    for name in ("precision", "recall", "f1"):
        measure = getattr(oracle, f"{name}_score")
        assert found[name] == pytest.approx(measure(truth, predicted, average="binary" if two else "macro", **weighted))
        assert [row[name] for row in found["per_class"].values()] == pytest.approx(
            measure(truth, predicted, average=None, **weighted)
        )
    for name, measure in {
        "auc": oracle.roc_auc_score,
        "average_precision": oracle.average_precision_score,
    }.items():
        each = [measure(truth == number, scores[:, number], **weighted) for number in range(two, n_classes)]
        assert found[name] == pytest.approx(np.mean(each))
    assert found["balanced_accuracy"] == pytest.approx(oracle.balanced_accuracy_score(truth, predicted, **weighted))
    assert found["baseline"] == pytest.approx(np.bincount(truth, weights).max() / weights.sum())


@pytest.mark.parametrize(
    ("n_classes", "settings", "message"),
    [
        (2, {"cv": 13}, "12 rows are too few for 13 folds"),
        (2, {"validation": 0.01}, "too few to hold out a share"),
        (2, {"cv": 3, "validation": 0.5}, "not both"),
        (3, {"threshold": "f1"}, "two classes, but the labels hold 3"),
        (2, {"threshold": 1.5, "probability": True}, "from 0 to 1"),
        (2, {"search": {"C": [1, -1]}}, "In search: 'C' cannot be -1"),
        (2, {"search": {"c": [1]}}, "'search' cannot be"),
        (2, {"search": {"C": [1] * 50, "gamma": [1] * 50}}, "2,500 cells"),
        (2, {"metric": "rmse"}, "does not measure classification"),
    ],
)
def test_what_cannot_work_is_refused_before_training(n_classes, settings, message):
    with pytest.raises(InvalidSetting, match=message):
        Plan.checked(*dataset(*blobs(12, 3, n_classes), **settings))


def test_a_search_reports_progress_to_the_end():
    seen = []
    selected(*blobs(100), search="auto", on_progress=seen.append, n_threads=1)
    assert seen == sorted(seen)
    assert seen[len(seen) // 2] == pytest.approx(0.5, abs=0.3)
    assert seen[-1] == pytest.approx(1)


def test_a_search_stops_when_cancelled_or_out_of_time():
    def cancel(fraction):
        if fraction > 0.2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        selected(*blobs(100), search="auto", on_progress=cancel)
    with pytest.raises(TimeLimitReached):
        selected(*blobs(100), search="auto", time_limit=1e-6)
