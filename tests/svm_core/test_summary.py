"""What a fit tells its user is true."""

import json

import numpy as np
import pytest
from sklearn import metrics

from svm_core.errors import InvalidData
from svm_core.model.support_vectors import support_page
from tests.svm_core.helpers import (
    FORMULATIONS,
    KERNELS,
    SOLVERS,
    blobs,
    cases,
    column,
    decide,
    fit,
    predict,
    problem,
)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_problem_solved_by_hand(solver):
    summary = fit(
        [[0, 0], [1, 0], [3, 0], [4, 1]], list("aabb"), kernel="linear", C=0.6, solver=solver, tol=1e-9
    ).summary

    assert (summary.n_rows, summary.n_support, summary.support.rows) == (4, 2, [1, 2])
    assert [(sides.negative, sides.positive) for sides in summary.machines] == [("a", "b")]
    found = [*summary.support.alphas, *summary.w[0], *summary.b, *summary.margin_width, summary.fit.objective]
    assert found == pytest.approx([0.5, 0.5, 1, 0, -2, 2, 0.5], abs=1e-7)


@pytest.mark.parametrize("scale", ["none", "standard", "minmax"])
@pytest.mark.parametrize("formulation", cases(FORMULATIONS))
def test_w_and_b_are_in_the_users_units(formulation, scale):
    rows, labels = problem(formulation)
    rows = rows * [1, 2, 3, 4, 5] + 3
    model = fit(rows, labels, kernel="linear", scale=scale, **formulation)
    values = model.machines.values(model.features.apply(model.support.table))
    by_hand = rows[model.support.rows] @ np.transpose(model.summary.w) + model.summary.b
    np.testing.assert_allclose(by_hand, values, atol=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "spectrum"])
@pytest.mark.parametrize("name", [name for name, settings in FORMULATIONS.items() if "multiclass" not in settings])
def test_the_listed_support_vectors_explain_the_model(name, kernel):
    settings = FORMULATIONS[name] | KERNELS[kernel] | {"tol": 1e-8}
    rows, labels = problem(settings)
    model = fit(rows, labels, **settings)
    values = decide(model, rows)
    if "SVR" in name:
        signs, shortfalls = np.sign(labels - values), np.abs(labels - values) - model.summary.epsilon
    else:
        signs = np.ones(len(rows)) if labels is None else 2 * labels - 1
        shortfalls = (labels is not None) - signs * values

    listed = support_page(model, 0, 1) + support_page(model, 1, 1000)

    assert [vector.row for vector in listed] == model.summary.support.rows
    assert {*np.flatnonzero(shortfalls > 1e-6)} <= {vector.row for vector in listed}
    for vector, alpha in zip(listed, model.summary.support.alphas, strict=True):
        assert np.array_equal(vector.vector, rows[vector.row])
        assert vector.label == (1 if labels is None else labels[vector.row])
        assert (vector.alpha, vector.sign) == ([alpha], [signs[vector.row]])
        assert vector.slack == pytest.approx([shortfalls[vector.row]], abs=1e-6)
        assert vector.role == ["bound" if shortfalls[vector.row] > 1e-6 else "margin"]


@pytest.mark.parametrize(("loss", "power"), [("hinge", 1), ("squared_hinge", 2)])
@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
def test_margins_and_slacks_add_up_to_the_objective(multiclass, loss, power):
    model = fit(*blobs(90, 3, 3), kernel="linear", C=3, multiclass=multiclass, loss=loss, tol=1e-8)
    slacks = np.array([slack or 0 for vector in support_page(model, 0, 90) for slack in vector.slack])
    primal = np.sum(2 / np.square(model.summary.margin_width)) + 3 * np.sum(slacks**power)
    assert model.summary.fit.objective == pytest.approx(primal, rel=1e-6)


@pytest.mark.parametrize(
    ("multiclass", "sides"), [("ovo", ["ab", "ac", "bc"]), ("ovr", [(None, "a"), (None, "b"), (None, "c")])]
)
def test_machines_are_named_by_their_sides(multiclass, sides):
    summary = fit(column(0, 1, 2), list("cab"), multiclass=multiclass).summary
    assert [(machine.negative, machine.positive) for machine in summary.machines] == list(map(tuple, sides))


@pytest.mark.parametrize(
    ("task", "measures"),
    [
        ("classification", {"accuracy": "accuracy_score", "balanced_accuracy": "balanced_accuracy_score"}),
        ("regression", {"rmse": "root_mean_squared_error", "mae": "mean_absolute_error", "r2": "r2_score"}),
    ],
)
def test_training_metrics_count_rows_by_weight(task, measures):
    (rows, labels), weights = blobs(90, 2, 3), np.random.default_rng(0).integers(4, size=90)
    model = fit(rows, labels, weights, task=task, scale="standard")
    expected = {
        name: getattr(metrics, measure)(labels, predict(model, rows), sample_weight=weights)
        for name, measure in measures.items()
    }
    assert model.summary.metrics["train"] == pytest.approx(expected)


def test_novelty_flags_about_one_row_in_twenty():
    rows = blobs(400)[0]
    model = fit(rows, task="novelty")
    share = predict(model, rows).count(-1) / 400
    assert model.summary.metrics["train"] == {"novel_share": pytest.approx(share)}
    assert 0.02 < share <= 0.05


@pytest.mark.parametrize("units", [[1, 1, 1, 1, 1], [1, 1, 1, 1, 1e4]], ids=["alike", "unlike"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "chi2"])
@pytest.mark.parametrize(
    "settings", cases(FORMULATIONS | {"SVR": {"task": "regression"}, "calibrated": {"probability": True}})
)
def test_the_resolved_params_train_the_same_model(settings, kernel, units):
    rows, labels = problem(settings)
    rows *= units
    model = fit(rows, labels, kernel=kernel, scale="auto", **settings)

    again = fit(rows, labels, **json.loads(json.dumps(model.summary.params, allow_nan=False)))

    assert again.summary.params == model.summary.params
    np.testing.assert_allclose(decide(again, rows), decide(model, rows), atol=1e-9)


@pytest.mark.parametrize(
    "classes",
    [[False, True], ["01", "1"], [2**60, 2**60 + 1], ["Z", "a", "猫"], [-1, 2, 10], [0.5, 1.5]],
    ids=str,
)
def test_labels_are_sorted_and_come_back_exactly(classes):
    rows, labels = column(*range(len(classes))), classes[::-1]
    model = fit(rows, labels, C=10, gamma=1)
    assert repr(model.summary.classes) == repr(classes)
    assert repr(predict(model, rows)) == repr(labels)
    assert repr([vector.label for vector in support_page(model, 0, 9)]) == repr(labels)


def test_long_lists_are_left_out():
    assert fit(*blobs(1200, distance=0)).summary.support is None
    assert fit(*blobs(10, 1001), kernel="linear").summary.w is None
    assert len(fit(*blobs(10, 1000), kernel="linear").summary.w[0]) == 1000


def test_predictions_do_not_depend_on_the_batch_or_the_threads():
    rows, labels = blobs(3000, 8, 3)
    model = fit(rows[:900], labels[:900])
    together = model.machines.predict(rows, model.task, n_threads=2).decision_values
    np.testing.assert_allclose(together, decide(model, rows), atol=1e-12)
    np.testing.assert_allclose(together[::500], [decide(model, row[None])[0] for row in rows[::500]], atol=1e-12)
    with pytest.raises(InvalidData, match="has 7 columns, but the model was trained on 8"):
        predict(model, rows[:, :7])


@pytest.mark.parametrize(
    "settings",
    [{}, {"C": 0.01}, {"C": 300}, {"class_weight": "balanced"}, {"positive_class": 0}, {"kernel": "poly"}, {"nu": 0.9}],
    ids=str,
)
@pytest.mark.parametrize("n_rows", [60, 5000])
def test_training_accuracy_is_that_of_predicting_the_training_rows(n_rows, settings):
    rows, labels = blobs(n_rows, distance=0.5)
    rows = rows.round(1)  # Some repeat, with either label.
    model = fit(rows, labels, **settings)

    assert model.summary.metrics["train"]["accuracy"] == pytest.approx(
        np.mean(predict(model, rows) == labels), abs=1e-9
    )
