"""Every formulation, kernel and solver reaches the optimum that independent solvers find."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from tests.svm_core import oracles
from tests.svm_core.helpers import (
    FORMULATIONS,
    KERNELS,
    blobs,
    cases,
    decide,
    every_combination,
    fit,
    fit_exactly,
    judge,
    predict,
    problem,
    solvers_for,
)

NUMERIC_KERNELS = {name: kernel for name, kernel in KERNELS.items() if name != "spectrum"}
CONTAINERS = {"dense": np.asarray, "sparse": sparse.csr_array}


@pytest.fixture(scope="module", autouse=True)
def _serial_oracles():
    """On matrices this small, BLAS's threads only slow the QP solver down."""
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize("settings", cases(every_combination()))
def test_every_combination_reaches_the_optimum(settings, weighted):
    settings = settings | {"tol": 1e-6}
    rows, labels = problem(settings, seed=int(weighted))
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 1.5, 2], len(rows)) if weighted else None
    if weighted and "task" not in settings:
        settings["class_weight"] = "balanced" if "multiclass" in settings else {"1": 1.5}

    if rows.dtype != object:
        fit_exactly(rows, labels, weights, container=sparse.csr_array, **settings)
    model = fit(rows, labels, weights, **settings)

    machines = judge(model, rows, labels, weights, settings)
    assert model.summary.fit.solver == settings["solver"]
    if settings["kernel"] == "sigmoid":
        return  # Not convex: other solvers may stop at other points that meet the same conditions.
    kernel = oracles.kernel_matrix(rows, rows, **settings)
    for task, dual, alphas, sums in machines:
        assert dual.objective(alphas, sums) == pytest.approx(dual.optimum(kernel), rel=1e-5)
        if "loss" not in settings:
            difference = sums - oracles.libsvm_sums(task, kernel, settings)
            assert np.ptp(difference) < 1e-3 * max(1, np.ptp(sums))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "sigmoid"])
def test_settings_mean_what_they_do_in_scikit_learn(kernel, gamma, n_classes):
    (rows, labels), (queries, _) = blobs(120, 30, n_classes), blobs(200, 30, n_classes, seed=1)
    settings = {"kernel": kernel, "gamma": gamma, "C": 0.5, "degree": 2, "coef0": 0.1, "tol": 1e-7}

    model = fit(rows * 0.7, labels, **settings)

    reference = SVC(**settings, break_ties=True).fit(rows * 0.7, labels)
    np.testing.assert_allclose(decide(model, queries), reference.decision_function(queries), atol=1e-4)
    assert predict(model, queries) == reference.predict(queries).tolist()


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("formulation", cases(FORMULATIONS))
def test_thousands_of_rows_are_solved_exactly(formulation, n_threads):
    settings = formulation | KERNELS["rbf"]
    fit_exactly(*problem(settings, 3300, seed=n_threads), n_threads=n_threads, **settings)


# Rows, columns, the share of cells that are not zero, and the container.
SHAPES = {
    "long": (2200, 6, 0.7, "dense"),
    "wide": (600, 170, 1.0, "dense"),
    "wide-and-mostly-zero": (600, 170, 0.05, "dense"),
    "full-but-stored-sparse": (150, 170, 1.0, "sparse"),
    "very-wide-and-sparse": (540, 1100, 0.01, "sparse"),
}


@pytest.mark.parametrize("shape", cases(SHAPES))
@pytest.mark.parametrize("kernel", cases(NUMERIC_KERNELS))
def test_every_shape_of_data_is_solved_exactly(kernel, shape):
    n_rows, n_columns, density, container = shape
    rows, labels = problem(kernel, n_rows, n_columns, density=density)
    fit_exactly(rows, labels, container=CONTAINERS[container], n_threads=2, **kernel)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(4200, 6, 0.7), (2200, 170, 1.0), (2200, 1100, 0.01)], ids=str)
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("formulation", cases(FORMULATIONS))
def test_large_weighted_problems_are_solved_exactly(formulation, kernel, shape):
    settings, (n_rows, n_columns, density) = formulation | KERNELS[kernel], shape
    rows, labels = problem(settings, n_rows, n_columns, density=density)
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2], n_rows)
    container = CONTAINERS["sparse" if density < 0.1 else "dense"]
    for solver in sorted({"smo", "newton"} & {*solvers_for(settings)}):
        fit_exactly(rows, labels, weights, container=container, n_threads=2, solver=solver, **settings)


@pytest.mark.parametrize("formulation", cases(FORMULATIONS))
class TestTheSameProblemInAnotherForm:
    @pytest.fixture
    def settings(self, formulation):
        """Columns of unlike sizes are scaled and gamma is fitted, so both must count the weights too."""
        return formulation | {"scale": "standard", "tol": 1e-8}

    def test_weights_are_copies_and_zero_is_a_row_left_out(self, settings):
        rows, labels = problem(settings, 60)
        weights = np.random.default_rng(0).integers(4, size=60)
        rows[weights == 0] *= 1000
        copies = np.repeat(np.arange(60), weights)

        weighted = fit(rows, labels, weights, **settings)
        copied = fit(rows[copies], None if labels is None else labels[copies], **settings)

        np.testing.assert_allclose(decide(weighted, rows), decide(copied, rows), atol=1e-6)

    def test_the_order_of_the_rows_does_not_matter(self, settings):
        rows, labels = problem(settings, 60)
        order = np.random.default_rng(0).permutation(60)

        shuffled = fit(rows[order], None if labels is None else labels[order], **settings)

        np.testing.assert_allclose(decide(shuffled, rows), decide(fit(rows, labels, **settings), rows), atol=1e-6)

    @pytest.mark.parametrize("container", cases(CONTAINERS))
    def test_repeated_rows_each_keep_their_own_bound(self, formulation, container):
        settings, random = formulation | KERNELS["rbf"], np.random.default_rng(0)
        rows, labels = problem(settings, 40)
        picks, weights = random.integers(40, size=200), random.choice([0.1, 0.3, 1, 2], 200)
        labels = None if labels is None else labels[picks]
        fit_exactly(rows[picks], labels, weights, container=container, **settings)


@given(
    formulation=st.sampled_from([name for name, settings in FORMULATIONS.items() if "C" in settings]),
    kernel=st.sampled_from(list(KERNELS)),
    n_rows=st.integers(3, 130),
    n_columns=st.integers(3, 40),
    density=st.sampled_from([0.1, 0.5, 1.0]),
    tol=st.sampled_from([1e-2, 1e-3, 1e-6]),
    seed=st.integers(0, 1000),
)
def test_random_problems_are_solved_exactly(formulation, kernel, n_rows, n_columns, density, tol, seed):
    settings = FORMULATIONS[formulation] | KERNELS[kernel] | {"tol": tol}
    rows, labels = problem(settings, n_rows, n_columns, seed, density)
    fit_exactly(rows, labels, np.random.default_rng(seed).lognormal(size=n_rows), **settings)


@given(
    points=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.integers(0, 1)), max_size=12),
    formulation=st.sampled_from(["C-SVC", "squared-SVC", "epsilon-SVR", "squared-SVR", "nu-SVR"]),
    kernel=st.sampled_from(list(NUMERIC_KERNELS)),
)
def test_ties_repeats_and_contradictions_are_solved_exactly(points, formulation, kernel):
    points = np.array([(0, 0, 0), (0, 0, 1), *points])
    settings = FORMULATIONS[formulation] | KERNELS[kernel]
    for solver in solvers_for(settings):
        fit_exactly(points[:, :2].astype(float), points[:, 2], solver=solver, **settings)


@pytest.mark.parametrize("settings", [{"C": 3.0}, {"C": 3.0, "loss": "squared_hinge"}, {"C": 1e5}], ids=str)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
def test_many_small_classes_beside_a_large_one_are_solved_exactly(kernel, settings):
    random = np.random.default_rng(0)
    labels = np.append(np.arange(140) % 7, np.full(260, 3))
    rows = random.normal(size=(400, 3)) + labels[:, None] / 3
    fit_exactly(rows, labels, n_threads=2, solver="smo", **KERNELS[kernel], **settings)
