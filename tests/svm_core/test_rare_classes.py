"""Scores pooled over splits, some of which never saw a class."""

import numpy as np
import pytest
from sklearn import metrics as oracle
from sklearn import svm

from svm_core.selection.splits import make_splits
from svm_core.tasks import metrics
from tests.svm_core.helpers import blobs
from tests.svm_core.test_selection import dataset, selected

KINDS = [{}, {"multiclass": "ovr"}, {"probability": True}]


def records(n_classes, rare_at):
    """With a class of its own in the rows `rare_at`."""
    rows, labels = blobs(150, n_classes, n_classes, distance=2.5)
    labels[rare_at] = n_classes
    return [dict(zip("abc", row, strict=False)) | {"key": at // 5} for at, row in enumerate(rows.tolist())], labels


def scored(rows, labels, **settings):
    return selected(rows, labels, **{"ignore": ["key"]} | settings).summary.metrics["validation"]


@pytest.mark.parametrize("kind", KINDS, ids=str)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("split", "rare_at"),
    [({"cv": 5}, [7]), ({"cv": 5, "group_by": "key"}, [5, 6]), ({"cv": 4, "order_by": "key"}, [148])],
    ids=["folds", "groups", "times"],
)
def test_a_class_that_no_fit_can_score_leaves_the_ranking_of_the_others(split, rare_at, n_classes, kind):
    usual, rare = (scored(*records(n_classes, at), **split, **kind) for at in ([], rare_at))
    assert rare["auc"] == pytest.approx(usual["auc"], abs=0.03)
    assert rare["average_precision"] == pytest.approx(usual["average_precision"], abs=0.06)
    assert rare["per_class"][str(n_classes)]["recall"] == 0


def test_a_validation_share_may_hold_a_whole_class():
    rows, labels = records(2, [])
    labels[make_splits(*dataset(rows, labels, validation=0.3, order_by="key"))[0].held_out[0]] = 2
    assert scored(rows, labels, validation=0.3, order_by="key")["auc"] > 0.9


def test_a_search_by_auc_reports_the_classes_that_can_be_scored():
    model = selected(*records(2, [7]), ignore=["key"], search={"C": [0.5, 2]}, metric="auc")
    assert min(result["score"] for result in model.summary.search["results"]) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fold_that_lacks_a_class_counts_the_votes_that_it_would_have_lost(n_classes):
    rows, labels = blobs(150, n_classes, n_classes)
    labels[7] = n_classes
    model = selected(rows, labels, cv=5, gamma=0.5, tol=1e-6)
    splits = make_splits(*dataset(rows, labels, cv=5))
    by_fold = np.split(model.held_out[1].scores, np.cumsum([len(split.held_out) for split in splits])[:-1])
    for split, scores in zip(splits, by_fold, strict=True):
        peer = svm.SVC(gamma=0.5, tol=1e-6).fit(rows[split.training], labels[split.training])
        assert np.isnan(scores[:, -1]).all() == (7 in split.held_out)
        assert np.round(scores[:, :-1]).sum(axis=1) == pytest.approx(n_classes * (n_classes + 1) / 2)
        assert np.mean(np.nanargmax(scores, axis=1) == peer.predict(rows[split.held_out])) > 0.9


def test_a_class_is_ranked_among_the_rows_that_have_a_score_for_it():
    random = np.random.default_rng(0)
    truth, scores = random.integers(3, size=60), random.random((60, 3))
    scores[:20, 1] = scores[truth == 2, 2] = np.nan
    report = metrics.class_report(truth, truth, scores, np.ones(60), "abc")
    for name, measure in {"auc": oracle.roc_auc_score, "average_precision": oracle.average_precision_score}.items():
        each = measure(truth == 0, scores[:, 0]), measure(truth[20:] == 1, scores[20:, 1])
        assert report[name] == pytest.approx(np.mean(each))
