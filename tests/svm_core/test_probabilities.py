"""Probabilities are coherent, repeatable and as well calibrated as scikit-learn's."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from svm_core.errors import InvalidSetting
from tests.svm_core.helpers import (
    blobs,
    cases,
    decide,
    every_combination,
    fit,
    predict,
    probabilities,
    problem,
)

CLASSIFIERS = {
    name: settings
    for name, settings in every_combination().items()
    if "task" not in settings and settings["kernel"] in ("rbf", "spectrum")
}
# Two draws of the calibration folds differ by about this share of the loss.
FOLD_NOISE = 0.01


def assert_coherent(model, rows):
    shares = probabilities(model, rows)
    assert shares.shape == (len(rows), len(model.summary.classes))
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-12)
    assert predict(model, rows) == [model.summary.classes[top] for top in shares.argmax(axis=1)]


@pytest.mark.parametrize("settings", cases(CLASSIFIERS))
def test_they_sum_to_one_and_the_label_is_the_top(settings):
    rows, labels = problem(settings, 60)
    model = fit(rows, labels, probability=True, **settings)
    assert_coherent(model, problem(settings, 100, seed=1)[0])
    assert probabilities(model, rows)[np.arange(60), labels].mean() > 1 / len(model.summary.classes)
    np.testing.assert_array_equal(decide(model, rows), decide(fit(rows, labels, **settings), rows))


@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("sizes", [(1, 1), (1, 40), (5, 5), (6, 200), (1, 2, 50), (5, 6, 7, 8)], ids=str)
def test_small_and_unbalanced_classes_still_train(sizes, multiclass):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    rows = np.random.default_rng(0).normal(size=(len(labels), 2)) + 8 * labels[:, None]
    model = fit(rows, labels, probability=True, multiclass=multiclass)
    assert_coherent(model, np.r_[rows, [[1e6, -1e6]]])
    assert predict(model, rows[-1:]) == [labels[-1]]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_seed_decides_them_and_neither_order_nor_threads_do(n_classes):
    rows, labels = blobs(150, 3, n_classes)
    first = probabilities(fit(rows, labels, probability=True, seed=1), rows)

    again = fit(rows[::-1], labels[::-1], probability=True, seed=1, n_threads=2)

    np.testing.assert_allclose(probabilities(again, rows), first, atol=1e-12)
    assert not np.allclose(probabilities(fit(rows, labels, probability=True, seed=2), rows), first)


@pytest.mark.parametrize("scaling", ["none", "standard"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_weights_act_as_copies(n_classes, scaling):
    (rows, labels), weights = blobs(120, 3, n_classes), np.random.default_rng(0).integers(4, size=120)
    settings = {"probability": True, "scale": scaling, "tol": 1e-8}

    copied = fit(rows.repeat(weights, axis=0), labels.repeat(weights), **settings)

    weighted = fit(rows, labels, weights, **settings)
    np.testing.assert_allclose(probabilities(weighted, rows), probabilities(copied, rows), atol=1e-6)


def test_balanced_weights_keep_the_rare_class_in_the_labels():
    rows, labels = blobs(2000, distance=1.2)
    kept = (labels == 0) | (np.arange(2000) < 160)
    queries, truth = blobs(1000, distance=1.2, seed=1)
    model = fit(rows[kept], labels[kept], kernel="linear", class_weight="balanced", probability=True)
    assert np.mean(predict(model, queries[truth == 1])) > 0.7


def test_noise_gets_the_base_rate_however_well_it_is_memorised():
    rows, labels = blobs(600, 10, distance=0)
    model = fit(rows, labels, C=1000, gamma=0.3, probability=True)
    assert np.abs(probabilities(model, blobs(200, 10, seed=1, distance=0)[0]) - 0.5).mean() < 0.05


def test_a_model_without_them_says_how_to_get_them():
    with pytest.raises(InvalidSetting, match="probability true"):
        probabilities(fit(*blobs(10)), [[0, 0]])


def log_losses(rows, labels):
    """Ours and scikit-learn's, each the mean over the same held-out folds."""
    rows, losses = scale(rows.astype(float)), []
    for train, test in StratifiedKFold(4, shuffle=True, random_state=0).split(rows, labels):
        ours = fit(rows[train], labels[train], task="classification", probability=True)
        theirs = CalibratedClassifierCV(SVC(), ensemble=False).fit(rows[train], labels[train])
        shares = probabilities(ours, rows[test]), theirs.predict_proba(rows[test])
        losses.append([log_loss(labels[test], share) for share in shares])
    ours, theirs = np.mean(losses, axis=0)
    print(f"log loss {ours:.4f}, against {theirs:.4f}")
    return ours, theirs


BUNDLED = {
    "breast-cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "moons": lambda: datasets.make_moons(600, noise=0.3, random_state=0),
    "unbalanced": lambda: datasets.make_classification(800, weights=[0.9], random_state=0),
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "five-blobs": lambda: blobs(600, 5, 5),
    "digits": lambda: datasets.load_digits(return_X_y=True),
}


@pytest.mark.parametrize("load", cases(BUNDLED))
def test_log_loss_is_no_worse_than_a_calibrated_svc(load):
    ours, theirs = log_losses(*load())
    assert ours <= theirs * (1 + FOLD_NOISE)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spambase", "magic", "pendigits", "letter"])
def test_log_loss_on_public_data(shared_data, name):
    with np.load(shared_data / "bench" / f"{name}.npz") as data:
        ours, theirs = log_losses(data["X_train"][:3000], data["y_train"][:3000])
    assert ours <= theirs * (1 + FOLD_NOISE)


@pytest.mark.parametrize("n_columns", [2, 4, 6])
def test_few_different_rows_calibrate_to_the_share_of_their_labels(n_columns):
    random = np.random.default_rng(0)
    rows = random.integers(2, size=(3000, n_columns)).astype(float)
    labels = rows[:, 0].astype(int) ^ (random.random(3000) < 0.1)
    found = probabilities(fit(rows, labels, probability=True), rows)[:, 1]
    assert found == pytest.approx(np.where(rows[:, 0], 0.9, 0.1), abs=0.03)
