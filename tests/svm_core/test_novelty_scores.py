"""A novelty model, scored on rows whose labels say which are novel."""

import numpy as np
import pytest
from sklearn import metrics as oracle

from svm_core.dataset import labelled
from svm_core.errors import InvalidData
from svm_core.formats import native
from tests.svm_core.helpers import blobs, decide, evaluate, fit, predict, table
from tests.svm_core.test_selection import selected

NOVEL = np.arange(60) % 4 == 0
NORMAL_ROWS, ROWS = (
    [{"x": x, "z": z} for x, z in rows.tolist()]
    for rows in (blobs(100, distance=0)[0], blobs(60, seed=1, distance=0)[0] + 2 * NOVEL[:, None])
)


@pytest.fixture(scope="module")
def model():
    return fit(NORMAL_ROWS, task="novelty")


def scores(model, normal, novel, column):
    labels = [novel if is_novel else normal for is_novel in NOVEL]
    if column is None:
        return evaluate(model, labelled(model, table(ROWS), labels))
    rows = [row | {column: label} for row, label in zip(ROWS, labels, strict=True)]
    return evaluate(model, labelled(model, table(rows), None, target=column))


@pytest.mark.parametrize(
    ("normal", "novel", "column"),
    [
        (1, -1, None),
        ("+1", "-1.0", "label"),
        (1, -1, "anomaly"),
        ("Normal", "attack", None),
        ("inlier", "outlier", "kind"),
        (False, True, "is_anomaly"),
        (0, 1, "Outlier"),
        ("yes", "no", "is normal"),
    ],
)
def test_finding_the_novel_rows_is_scored(model, normal, novel, column):
    found, flagged, values = scores(model, normal, novel, column), np.less(predict(model, ROWS), 0), decide(model, ROWS)
    expected = {
        "novel_share": flagged.mean(),
        "accuracy": oracle.accuracy_score(NOVEL, flagged),
        "precision": oracle.precision_score(NOVEL, flagged),
        "recall": oracle.recall_score(NOVEL, flagged),
        "f1": oracle.f1_score(NOVEL, flagged),
        "auc": oracle.roc_auc_score(NOVEL, -values),
        "average_precision": oracle.average_precision_score(NOVEL, -values),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("normal", "novel", "column"),
    [(0, 1, None), (False, True, None), (0, 1, "label"), ("a", "b", None), ("fraud", "anomaly", None), (1, 1, "novel")],
)
def test_labels_that_could_mean_either_are_refused(model, normal, novel, column):
    with pytest.raises(InvalidData, match=r"row [01].* does not say.*1 \(normal\) and -1 \(novel\)"):
        scores(model, normal, novel, column)


def test_rows_that_are_all_normal_have_no_auc_and_rows_without_labels_no_accuracy(model):
    found = scores(model, 1, 1, None)
    assert (found["auc"], found["accuracy"]) == (None, pytest.approx(1 - found["novel_share"]))
    assert evaluate(model, labelled(model, table(ROWS), None)).keys() == {"novel_share", "n_rows"}


def test_labelled_validation_rows_are_scored_and_stored(model):
    validated = selected(NORMAL_ROWS, None, task="novelty", scale="none", held_out=(ROWS, 1 - 2 * NOVEL))
    stored = native.loads(native.dumps(validated)).summary.metrics["validation"]
    assert stored["auc"] == pytest.approx(scores(model, 1, -1, None)["auc"])


@pytest.mark.parametrize(("odd_one", "is_told"), [("nromal", True), ("Normal", False), ("attack", False)])
def test_several_words_that_count_as_novel_are_listed(model, odd_one, is_told):
    labels = [odd_one, *("attack" if is_novel else "normal" for is_novel in NOVEL[1:])]
    guesses = labelled(model, table(ROWS), labels).guesses
    assert [(guess.code, guess.n_rows) for guess in guesses] == [("novel_labels", NOVEL.sum())] * is_told
    assert all("nromal" in guess.detail and "attack" in guess.detail for guess in guesses)
