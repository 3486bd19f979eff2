"""Inputs on which SVM software is known to go wrong, crawl or hang."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from svm_core.errors import InvalidSetting, NotSeparable, SvmError
from tests.svm_core.helpers import (
    KERNELS,
    SOLVERS,
    blobs,
    column,
    decide,
    fit,
    fit_exactly,
    judge,
    predict,
    solvers_for,
)


@pytest.mark.parametrize("solver", SOLVERS)
class TestLinearOnEverySolver:
    def test_two_points_far_from_the_origin(self, solver):
        summary = fit(column(10000, 10001), [0, 1], kernel="linear", C=10, solver=solver, tol=1e-8).summary
        assert (summary.w[0][0], summary.b[0]) == pytest.approx((2, -20001), rel=1e-6)

    def test_b_is_never_penalised(self, solver):
        summary = fit(column(100, 101, 103, 104), [0, 0, 1, 1], kernel="linear", solver=solver).summary
        assert -summary.b[0] / summary.w[0][0] == pytest.approx(102, abs=1e-3)

    def test_a_class_of_weight_zero_is_left_out(self, solver):
        rows = column(0, 1, 5, 6, 10, 11)
        model = fit(rows, [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1], kernel="linear", solver=solver)
        assert predict(model, rows) == [1, 1, 1, 1, 2, 2]

    def test_identical_rows_with_both_labels(self, solver):
        fit_exactly(np.full((7, 3), 2.5), np.arange(7) % 2, kernel="linear", solver=solver)

    def test_overlapping_classes_have_no_hard_margin(self, solver):
        with pytest.raises(NotSeparable, match=r"not separable.*finite C"):
            fit(*blobs(200), kernel="linear", C="inf", solver=solver)

    def test_one_stray_point_ends_the_hard_margin(self, solver):
        rows, labels = load_iris(return_X_y=True)
        with pytest.raises(NotSeparable):
            fit(
                np.r_[rows[:100, 2:], [[3.4, 1.3]]],
                np.r_[labels[:100], 0],
                kernel="linear",
                C="inf",
                solver=solver,
            )


def test_timestamps_keep_their_last_digits():
    rows = 1.7e9 + column(*range(6))
    model = fit(rows, [0, 0, 0, 1, 1, 1], gamma=0.5, C=10, tol=1e-6)
    np.testing.assert_allclose(decide(model, rows), [-1, -1.523, -1, 1, 1.523, 1], atol=1e-3)


@pytest.mark.parametrize("shift", [1e4, -1.7e9])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_a_shift_changes_no_decision_value(kernel, shift):
    rows, labels = blobs(100, 3)
    rows, settings = np.round(rows * 1024) / 1024, KERNELS[kernel] | {"tol": 1e-8}  # So the shift is exact.
    moved, still = fit(rows + shift, labels, **settings), fit(rows, labels, **settings)
    np.testing.assert_allclose(decide(moved, rows + shift), decide(still, rows), atol=1e-6)


@pytest.mark.parametrize("shape", [(300, 3), (2200, 3), (200, 170)], ids=str)
class TestWhereProductsCancel:
    @pytest.mark.parametrize("distance", [100, 1e5])
    def test_two_clusters_far_apart(self, shape, distance):
        rows, labels = blobs(*shape)
        rows[: len(rows) // 2] += distance
        fit_exactly(rows, labels, gamma=3 / shape[1], C=10)

    @pytest.mark.parametrize("value", [1e9, 1e20, -1e100])
    def test_one_gross_outlier(self, shape, value):
        rows, labels = blobs(*shape)
        rows[7, 1] = value
        fit_exactly(rows, labels, gamma=1 / shape[1])

    def test_a_large_gamma(self, shape):
        fit_exactly(*blobs(*shape), gamma=1000, C=10)


@pytest.mark.parametrize("solver", ["smo", "newton"])
def test_one_gross_outlier_with_the_linear_kernel(solver):
    rows, labels = blobs(200)
    rows[7, 1] = 1e9  # On its own class's side, so the answer is that of the other rows.
    others = np.arange(200) != 7
    model = fit(rows, labels, kernel="linear", solver=solver, tol=1e-6)
    expected = fit_exactly(rows[others], labels[others], kernel="linear", tol=1e-6)
    np.testing.assert_allclose(model.summary.w, expected.summary.w, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_a_query_far_outside_the_data_gets_b(kernel):
    model = fit(*blobs(100), **KERNELS[kernel])
    far = np.array([[1e9, 0], [-1e20, 1e20], [1e100, 1e100]])
    np.testing.assert_allclose(decide(model, far), model.summary.b[0], atol=1e-12)


@pytest.mark.parametrize("gamma", [1e-6, 1e-3, 1, 1e3])
@pytest.mark.parametrize("C", [1e-4, 1e-2, 1, 1e2, 1e4])
def test_any_C_and_gamma_at_a_tight_tol(C, gamma):
    for seed in range(3):
        fit_exactly(*blobs(80, 3, seed=seed), C=C, gamma=gamma, tol=1e-6)


@pytest.mark.parametrize(
    ("n_rows", "settings"),
    [
        (2000, {"gamma": 0.5, "C": 1e4}),
        (500, {"gamma": 0.5, "C": 1e6}),
        (500, {"kernel": "linear", "C": 1e6}),
        (500, {"kernel": "linear", "C": 1e6, "solver": "newton"}),
        (2200, {"gamma": 0.5, "tol": 1e-10}),
        pytest.param(2000, {"gamma": 0.5, "C": 1e6}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_large_C_or_a_small_tol_on_overlapping_classes(n_rows, settings):
    fit_exactly(*blobs(n_rows), **settings)


@pytest.mark.parametrize("solver", ["smo", "newton"])
def test_unscaled_columns_with_the_linear_kernel(solver):
    rows, labels = blobs(200, 3)
    fit_exactly(rows * [1, 1000, 0.01], labels, kernel="linear", C=10, solver=solver)


def test_unscaled_public_data_at_a_large_C(shared_data):
    with np.load(shared_data / "bench" / "cod_rna.npz") as data:
        fit_exactly(data["X_train"][:3000].astype(float), data["y_train"][:3000], gamma=0.125, C=1000)


@pytest.mark.parametrize("gamma", ["scale", 1.0])
@pytest.mark.parametrize("spread", [1, 1e5])
def test_a_huge_polynomial_is_right_or_refused_as_overflow(spread, gamma):
    rows, labels = blobs(60)
    rows, settings = 1e6 + spread * rows, {"kernel": "poly", "degree": 9}
    try:
        model = fit(rows, labels, gamma=gamma, time_limit=5, **settings)
    except SvmError as error:
        refusal = str(error)
    else:
        judge(model, rows, labels, None, settings | {"gamma": model.summary.params["gamma"]})
        return
    assert "overflow" in refusal


@pytest.mark.parametrize(
    "kernel", [KERNELS["linear"], KERNELS["rbf"], {"kernel": "sigmoid", "gamma": 2.0, "coef0": 1.0}], ids=str
)
def test_contradictions_a_constant_column_and_negative_curvature(kernel):
    rows, labels = blobs(40, 3)
    rows[:, 2], rows[1] = 1, [*rows[0, :2], 1]
    for solver in solvers_for(kernel):
        fit_exactly(rows, labels, solver=solver, **kernel)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian"])
def test_hulls_that_all_but_touch_have_no_hard_margin(kernel):
    rows = column(-2, -1, 0, 1e-12, 1, 2)
    with pytest.raises(NotSeparable, match="of the data's radius"):
        fit(rows, [0, 0, 0, 1, 1, 1], C="inf", **KERNELS[kernel])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_hard_margins_gap_holds_across_both_classes(kernel):
    for seed in range(40):
        fit_exactly(*blobs(60, 40, seed=seed, distance=3), kernel=kernel, gamma=0.02, C="inf")


def test_a_narrow_hard_margin_is_found():
    model = fit_exactly(column(-2, -1, 0, 0.01, 1, 2), np.repeat([0, 1], 3), kernel="linear", C="inf")
    assert model.summary.margin_width == pytest.approx([0.01], rel=1e-3)


def test_refusing_a_hard_margin_takes_about_the_work_of_a_fit():
    rows, labels, normal, refused = *blobs(3000, 5), [], []
    fit(rows, labels, kernel="linear", solver="smo", on_progress=normal.append)
    with pytest.raises(NotSeparable):
        fit(rows, labels, kernel="linear", C="inf", on_progress=refused.append)
    assert len(refused) <= 3 * len(normal)


@pytest.mark.parametrize("seed", range(5))
def test_a_tiny_nu_flags_at_most_one_training_row(seed):
    rows = np.random.default_rng(seed).normal(size=(500, 2))
    model = fit_exactly(rows, task="novelty", nu=1e-5, gamma=0.5)
    assert predict(model, rows).count(-1) <= 1
    assert predict(model, [[9, 9]]) == [-1]


@pytest.mark.parametrize("nu", [0.05, 0.5, 1.0])
def test_nu_bounds_the_novel_rows_and_the_support_vectors(nu):
    summary = fit_exactly(blobs(400)[0], task="novelty", nu=nu, gamma=0.5).summary
    assert summary.metrics["train"]["novel_share"] <= nu <= summary.n_support / 400


def test_nu_is_feasible_up_to_twice_the_smaller_share():
    rows, labels = blobs(100)[0], np.repeat([0, 1], [80, 20])
    with pytest.raises(InvalidSetting, match=r"nu 0\.5 is infeasible.*0\.4\. Lower nu"):
        fit(rows, labels, nu=0.5)
    fit_exactly(rows, labels, nu=0.4, gamma=1)
    fit_exactly(rows, labels, nu=0.9, gamma=1, class_weight="balanced")


@pytest.mark.parametrize("n_rows", [60, 2500])
def test_a_nu_that_leaves_no_margin_is_refused(n_rows):
    with pytest.raises(NotSeparable, match=r"nu 0\.01 is too small.*Raise nu"):
        fit(*blobs(n_rows, distance=0.5), kernel="linear", nu=0.01)


@pytest.mark.parametrize("names", ["abcd", "dcba", "cadb"])
def test_a_tied_vote_goes_to_the_decision_values_whatever_the_names(names):
    (rows, labels), queries = blobs(60, 4, 4, distance=0.5), blobs(500, 4, seed=1)[0]
    model = fit(rows, [names[label] for label in labels], kernel="linear", tol=1e-9)

    values = decide(model, queries)
    votes = np.sort(np.round(values), axis=1)
    assert (votes[:, -1] == votes[:, -2]).sum() > 10
    assert predict(model, queries) == [sorted(names)[top] for top in values.argmax(axis=1)]
    numbered = predict(fit(rows, labels, kernel="linear", tol=1e-9), queries)
    assert predict(model, queries) == [names[label] for label in numbered]
