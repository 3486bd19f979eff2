"""Probabilities are coherent, repeatable and as well calibrated as scikit-learn's."""

import numpy as np
import pytest
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from svm_core import estimators
from svm_core.errors import CannotExport, InvalidSetting
from svm_core.formats import files, native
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


def rare_classes(n_classes, seed=0):
    """One row in 20 is of each class but the first. Also returns each row's true chances."""
    random, shares = np.random.default_rng(seed), np.r_[1 - 0.05 * (n_classes - 1), [0.05] * (n_classes - 1)]
    labels, centres = random.choice(n_classes, 3000, p=shares), 1.2 * np.eye(n_classes)
    rows = random.normal(size=(3000, n_classes)) + centres[labels]
    chances = shares * np.exp(-((rows[:, None] - centres) ** 2).sum(axis=2) / 2)
    return rows, labels, chances / chances.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("class_weight", ["balanced", {"1": 10}], ids=str)
@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "ovo"), (3, "ovo"), (3, "ovr")])
def test_class_weights_choose_the_label_and_leave_the_chances_true(n_classes, multiclass, class_weight):
    (rows, labels, _), (queries, _, true_chances) = rare_classes(n_classes), rare_classes(n_classes, seed=1)
    trained = fit(rows, labels, kernel="linear", probability=True, multiclass=multiclass, class_weight=class_weight)
    model = native.loads(native.dumps(trained))

    shares = probabilities(model, queries)

    assert shares[:, 1].mean() == pytest.approx(0.05, abs=0.015)
    assert np.abs(shares - true_chances)[:, 1].mean() < 0.02
    weights = 1 / np.bincount(labels) if class_weight == "balanced" else np.array([1, 10, 1])[:n_classes]
    assert predict(model, queries) == (shares * weights).argmax(axis=1).tolist()
    assert predict(model, queries).count(1) > 3 * np.count_nonzero(shares.argmax(axis=1) == 1)


def test_sample_weights_change_the_chances_where_class_weights_do_not():
    rows, labels, _ = rare_classes(2)
    model = fit(rows, labels, 1 + 3.0 * labels, kernel="linear", probability=True, class_weight="balanced")
    mean = np.average(probabilities(model, rows)[:, 1], weights=1 + 3 * labels)
    assert mean == pytest.approx(np.average(labels, weights=1 + 3 * labels), abs=0.01)


def test_a_threshold_applies_to_the_true_chance_and_overrules_the_weights():
    rows, labels, _ = rare_classes(2)
    model = fit(rows, labels, kernel="linear", probability=True, class_weight="balanced", threshold=0.3)
    assert predict(model, rows) == (probabilities(model, rows)[:, 1] >= 0.3).tolist()
    assert np.mean(predict(model, rows)) < 0.1


def test_libsvm_cannot_weigh_its_labels_and_says_so():
    rows, labels = blobs(40)
    with pytest.raises(CannotExport, match="largest class weight"):
        files.dumps(fit(rows, labels, probability=True, class_weight={"1": 4}), "libsvm")
    for settings in {"class_weight": "balanced"}, {"class_weight": {"1": 4}, "threshold": 0.5}:
        model = fit(rows, labels, probability=True, **settings)
        assert predict(files.loads(files.dumps(model, "libsvm")), rows) == predict(model, rows)


def test_the_weighted_estimator_gives_the_chances_of_scikit_learns():
    (rows, labels, _), queries = rare_classes(2), rare_classes(2, seed=1)[0]
    ours = estimators.SVC(class_weight="balanced", probability=True).fit(rows[:1500], labels[:1500])
    theirs = CalibratedClassifierCV(SVC(class_weight="balanced"), ensemble=False).fit(rows[:1500], labels[:1500])
    assert np.abs(ours.predict_proba(queries) - theirs.predict_proba(queries)).mean() < 0.01
    assert np.mean(ours.predict(queries) == theirs.calibrated_classifiers_[0].estimator.predict(queries)) > 0.9


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_pairs_calibrated_in_batches_get_the_sigmoids_that_they_get_alone(loss):
    random, labels = np.random.default_rng(0), np.repeat(np.arange(5), [3, 8, 20, 30, 240])
    rows, weights = random.normal(size=(len(labels), 5)) + 2 * np.eye(5)[labels], random.integers(1, 4, len(labels))
    settings = {"probability": True, "loss": loss, "tol": 1e-9, "class_weight": {"2": 2}}
    batched, alone = (fit(rows, labels, weights, **settings, max_iter=limit) for limit in (None, 10**9))
    np.testing.assert_allclose(probabilities(batched, rows), probabilities(alone, rows), atol=1e-6)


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
