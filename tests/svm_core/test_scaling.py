"""Scaling is fitted on the training rows, and applied to every query."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from svm_core import SVC
from svm_core.kernels.spread import Spread
from tests.svm_core.helpers import blobs, decide, fit, predict
from tests.svm_core.test_selection import selected

UNITS = [1, 1, 1, 1e6]


def assert_scales_like(by_hand, rows, labels, scale):
    model, reference = fit(rows, labels, scale=scale, tol=1e-9), fit(by_hand(rows), labels, tol=1e-9)
    queries = rows * 1.2
    np.testing.assert_allclose(decide(model, queries), decide(reference, by_hand(queries)), atol=1e-6)
    return model


@pytest.mark.parametrize(
    ("scale", "scaler"),
    [
        ("standard", StandardScaler),
        ("minmax", MinMaxScaler),
        ("maxabs", MaxAbsScaler),
        ("auto", StandardScaler),
    ],
)
def test_each_method_matches_scikit_learn(scale, scaler):
    rows, labels = blobs(100, 4)
    rows = np.c_[rows * UNITS, np.full(100, 0.1)]
    assert_scales_like(scaler().fit(rows).transform, rows, labels, scale)


@pytest.mark.parametrize(("widest", "resolved"), [(1, "none"), (9, "none"), (12, "standard")])
def test_auto_leaves_columns_of_like_ranges_alone(widest, resolved):
    rows, labels = blobs(100, 8)
    rows = MinMaxScaler().fit_transform(rows) * [*[1] * 7, widest]
    assert fit(rows, labels, scale="auto").summary.params["scale"] == resolved


def test_auto_leaves_pixels_alone_though_the_corners_are_blank():
    pixels = np.random.default_rng(0).integers(256, size=(40, 64)) * (np.arange(64) > 30)
    assert fit(pixels, np.arange(40) % 2, scale="auto").summary.params["scale"] == "none"


def test_auto_leaves_indicator_columns_alone():
    rows, labels = blobs(100, 4)
    rows = np.c_[rows * UNITS, np.arange(100) % 20 == 0]
    standard = StandardScaler().fit(rows[:, :4]).transform
    assert_scales_like(lambda part: np.c_[standard(part[:, :4]), part[:, 4]], rows, labels, "auto")


def test_a_column_in_millions_costs_no_accuracy_and_no_work():
    rows, labels = blobs(500, 4)
    scaled, plain = (fit(rows * units, labels, scale="auto").summary for units in (UNITS, 1))
    assert scaled.metrics["train"] == pytest.approx(plain.metrics["train"], abs=0.02)
    assert scaled.fit.iterations < 2 * plain.fit.iterations


@pytest.mark.parametrize("tube", [{}, {"epsilon": 0.3}, {"nu": 0.5}, {"loss": "squared_hinge"}], ids=str)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_regression_suits_any_unit_of_its_target(unit, tube):
    rows, settings = blobs(100)[0], {"task": "regression", "scale": "auto", "tol": 1e-9} | tube
    targets, in_units = np.sin(rows[:, 0]) + rows[:, 1], {"epsilon": 0.3 * unit} if "epsilon" in tube else {}

    plain, model = fit(rows, targets, **settings), fit(rows, (targets + 50) * unit, **settings | in_units)

    np.testing.assert_allclose(np.divide(predict(model, rows), unit) - 50, predict(plain, rows), atol=1e-6)
    assert model.summary.epsilon == pytest.approx(plain.summary.epsilon * unit, rel=1e-5)
    assert model.summary.metrics["train"]["r2"] > 0.9


@pytest.mark.parametrize("scale", ["auto", "none"])
@pytest.mark.parametrize("tube", [{}, {"nu": 0.5}], ids=str)
def test_a_constant_target_is_predicted(tube, scale):
    model = fit(blobs(20)[0], [7.1] * 20, task="regression", scale=scale, **tube)
    assert predict(model, [[0, 0], [50, 50]]) == pytest.approx([7.1, 7.1])


def oxides():
    """Columns of like ranges, whose means lie far apart."""
    labels = (np.arange(200) % 4 == 0).astype(int)
    rows = np.random.default_rng(0).normal(size=(200, 4)) + labels[:, None] * [2.5, -2.5, 0, 0]
    return rows * [0.8, 0.8, 1, 0.4] + [72, 13, 9, 3], labels


def weather():
    random = np.random.default_rng(0)
    standard = random.normal(size=(300, 3))
    return standard * [8, 6, 12] + [1013, 20, 60], standard @ [-1, 0.8, 0.5] + random.normal(0, 0.3, 300)


@pytest.mark.parametrize("kernel", ["auto", "linear", "rbf", "laplacian", "poly", "sigmoid", "chi2", "intersection"])
def test_columns_far_from_zero_are_learnt_from(kernel):
    assert selected(*oxides(), kernel=kernel, cv=5).summary.metrics["validation"]["accuracy"] >= 0.88


def test_a_regression_learns_from_columns_far_from_zero():
    assert selected(*weather(), kernel="auto", task="regression", cv=5).summary.metrics["validation"]["r2"] >= 0.85


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_a_novelty_model_of_products_keeps_its_origin(kernel):
    rows = (blobs(200, 3, distance=0)[0] + 10) * [1, 50, 1000]
    model = fit(rows, task="novelty", kernel=kernel, scale="auto")
    assert (predict(model, rows[:20] * 1.3), predict(model, rows[:20] * 0.7)) == ([1] * 20, [-1] * 20)


def tables():
    rows, labels = blobs(80, 4)
    flagged = np.c_[rows, np.arange(80) % 7 == 0]
    wide = np.c_[rows, sparse.random_array((80, 300), density=0.02, rng=0).toarray()]
    return {
        "alike": (rows, labels, np.asarray),
        "alike with a flag": (flagged, labels, np.asarray),
        "unlike with a flag": (flagged * [1, 1, 50, 1000, 1], labels, np.asarray),
        "beside a category": (flagged, labels, lambda part: [[*row, "ab"[row[1] > 0]] for row in part.tolist()]),
        "sparse and alike": (wide, labels, sparse.csr_array),
        "sparse and unlike": (wide * np.r_[1, 1, 1000, np.ones(301)], labels, sparse.csr_array),
    }


@pytest.mark.parametrize("name", tables())
@pytest.mark.parametrize(
    ("task", "kernel"),
    [
        *((task, kernel) for task in ("classification", "regression") for kernel in ("auto", "linear", "laplacian")),
        ("novelty", "auto"),
    ],
)
def test_shifting_a_column_changes_nothing(task, kernel, name):
    rows, labels, container = tables()[name]
    labels = {"classification": labels, "regression": rows[:, 0] + labels, "novelty": None}[task]
    shift = np.zeros(rows.shape[1])
    shift[[0, 2, -1]] = 1e4, -300.1, 0.7
    plain, moved = (
        decide(fit(container(part), labels, task=task, kernel=kernel, scale="auto", tol=1e-9), container(part))
        for part in (rows, rows + shift)
    )
    np.testing.assert_allclose(moved, plain, atol=1e-5)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    ("kernel", "name", "used"),
    [
        ("rbf", "alike", "none"),
        ("rbf", "unlike with a flag", "standard_except_flags"),
        ("rbf", "beside a category", "standard_except_flags"),
        ("rbf", "sparse and unlike", "minmax"),
        ("auto", "alike", "robust"),
        ("auto", "beside a category", "robust"),
        ("auto", "sparse and unlike", "minmax"),
    ],
)
def test_params_name_the_scaling_and_train_the_same_model(kernel, name, used, task):
    rows, labels, container = tables()[name]
    rows, labels = container(rows), labels if task == "classification" else 40 * rows[:, 0] + 900
    model = fit(rows, labels, task=task, kernel=kernel, scale="auto")
    assert model.summary.params["scale"] == used
    np.testing.assert_allclose(decide(fit(rows, labels, **model.summary.params), rows), decide(model, rows), atol=1e-9)


def test_unscaled_rows_and_the_library_keep_scikit_learns_gamma():
    rows, labels = oxides()
    expected = pytest.approx(svm.SVC().fit(rows, labels)._gamma)
    assert fit(rows, labels, scale="none").summary.params["gamma"] == expected
    assert SVC().fit(rows, labels).gamma_ == expected


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_spread_is_exact_far_from_zero_and_knows_a_flag_from_its_look_alikes(container):
    random = np.random.default_rng(0)
    noise, flag, weights = random.normal(size=50), np.arange(50) % 5 == 0, random.random(50)
    shares = np.r_[0, 1, random.random(48)]
    rows = np.c_[noise, noise * flag, shares, 2 * flag, flag, flag]
    spread = Spread.of(container(rows + np.array([1.7e9, 0, 0, 0, 0, -1])), np.arange(50), weights)
    np.testing.assert_allclose(spread.variances, np.cov(rows.T, aweights=weights, bias=True).diagonal(), rtol=1e-6)
    np.testing.assert_allclose(spread.flag_shares, [0, 0, 0, 0, *[np.average(flag, weights=weights)] * 2])
