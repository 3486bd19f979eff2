"""Scaling is fitted on the training rows, and applied to every query."""

import numpy as np
import pytest
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from tests.svm_core.helpers import blobs, decide, fit, predict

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
