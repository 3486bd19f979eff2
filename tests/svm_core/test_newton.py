"""The linear solver, judged from its alphas alone: by the optimality conditions in extended precision, and by
LIBSVM's objective where that is a fair oracle."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import SVC, SVR

from svm_core.data.matrix import as_dense, as_matrix
from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.kernels.precision import for_training
from svm_core.params import Params
from svm_core.runtime.threads import map_threads, serial_blas
from svm_core.selection import train
from svm_core.solvers import dual as problems
from svm_core.solvers import linear
from svm_core.solvers.certificate import Limits, Status
from svm_core.solvers.smo import blocks as smo

TOL = 1e-3


@pytest.fixture
def unaided(monkeypatch):
    """SMO would hide a fault by mending it."""
    monkeypatch.setattr(smo, "solve", lambda *_: pytest.fail("SMO had to finish the solve"))


def sample(n_rows, width, density=1.0, seed=0):
    """Rows, and a noisy linear function of them."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, width)) * (random.random((n_rows, width)) < density)
    values = X @ random.normal(size=width) / np.sqrt(width * density)
    return X, values + 0.5 * random.normal(size=n_rows) + 0.3


def classification(values, C=1.0):
    return problems.c_svc(np.arange(len(values)), np.where(values > 0, 1.0, -1.0), np.full(len(values), C))


def regression(values, C=1.0, epsilon=0.1):
    return problems.epsilon_svr(np.arange(len(values)), values, np.full(len(values), C), epsilon)


def matrices_of(X):
    matrix, kernel, rows = as_matrix(X), Kernel("linear"), np.arange(X.shape[0])
    return for_training(kernel, choose_centre(kernel, matrix, rows), matrix, rows, 0.0)


def solve(X, dual, tol=TOL, **limits):
    with serial_blas():
        return linear.solve(dual, matrices_of(X), Limits(tol, **limits))


def assert_feasible(dual, beta):
    assert ((dual.lower <= beta) & (beta <= dual.upper)).all()
    assert abs(beta.sum()) <= 1e-13 * np.abs(beta).sum()


def assert_optimal(X, dual, solution, tol=TOL):
    assert solution.status is Status.CONVERGED
    beta = solution.beta
    assert_feasible(dual, beta)
    rows = (as_dense(X) - np.median(as_dense(X), axis=0))[dual.rows].astype(np.longdouble)
    gradient = -dual.linear - dual.ridge * beta - rows @ (beta @ rows)
    rising, falling = gradient[beta < dual.upper], gradient[beta > dual.lower]
    assert rising.max(initial=-np.inf) - falling.min(initial=np.inf) <= tol


SHAPES = {
    "narrow": lambda: sample(400, 6),
    "mostly zeros": lambda: sample(400, 40, 0.1),
    "more columns than rows": lambda: sample(40, 90),
    "far more columns than rows": lambda: sample(60, 700),
    "too wide to factorise": lambda: sample(200, 3000, 0.01),
}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("formulate", [classification, regression])
@pytest.mark.parametrize("shape", SHAPES)
def test_solves_every_formulation_with_its_own_bounds_on_some_rows(unaided, shape, formulate, squared, container):
    X, values = SHAPES[shape]()
    random = np.random.default_rng(1)
    chosen = random.permutation(len(X))[: 3 * len(X) // 4]
    dual, weights = formulate(values[chosen]), random.uniform(0.1, 5, len(chosen))
    dual = replace(
        dual,
        rows=chosen[dual.rows],
        lower=dual.lower * weights[dual.rows],
        upper=dual.upper * weights[dual.rows],
    )
    dual = problems.with_squared_slack(dual) if squared else dual
    assert_optimal(X, dual, solve(container(X), dual, 1e-7), 1e-7)


@pytest.mark.parametrize("shape", SHAPES)
def test_agrees_with_libsvm(unaided, shape):
    X, values = SHAPES[shape]()
    for dual, oracle in (
        (classification(values, 0.1), SVC(kernel="linear", C=0.1, tol=1e-6).fit(X, values > 0)),
        (regression(values, 0.1), SVR(kernel="linear", C=0.1, tol=1e-6).fit(X, values)),
    ):
        solution = solve(X, dual, 1e-6)
        assert solution.beta @ X[dual.rows] == pytest.approx(oracle.coef_[0], abs=1e-4)


@pytest.mark.parametrize("C", [1e-6, 1e2, 1e4, 1e6])
@pytest.mark.parametrize("formulate", [classification, regression])
@pytest.mark.parametrize("size", [(2000, 2), (500, 30), (60, 50), (200, 3000, 0.01)])
def test_any_cost(unaided, size, formulate, C):
    X, values = sample(*size)
    dual = formulate(values, C)
    assert_optimal(X, dual, solve(X, dual))


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("formulate", [classification, regression])
def test_unscaled_columns(unaided, formulate, squared):
    X, values = sample(1000, 6)
    X = X * [1e-3, 1, 1, 100, 1e3, 1e4] + [0, 0, 1e6, 0, 0, 1e4]
    dual = problems.with_squared_slack(formulate(values)) if squared else formulate(values)
    assert_optimal(X, dual, solve(X, dual))


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("outlier", [1e9, -1e9])
@pytest.mark.parametrize("size", [(300, 4), (100, 2500, 0.02)])
def test_one_gross_outlier_on_either_side(request, size, outlier, squared):
    if size[1] < size[0]:  # Coordinate steps may leave this to SMO.
        request.getfixturevalue("unaided")
    X, values = sample(*size)
    X[7, 1] = outlier
    dual = problems.with_squared_slack(classification(values)) if squared else classification(values)
    assert_optimal(X, dual, solve(X, dual))


@pytest.mark.parametrize("width", [3, 2500])
@pytest.mark.parametrize("n_different", [1, 5])
def test_identical_rows_with_both_labels(unaided, n_different, width):
    X = np.tile(sample(n_different, width)[0], (40, 1))
    dual = classification(sample(len(X), 1)[1])
    assert_optimal(X, dual, solve(X, dual))


@pytest.mark.parametrize("tol", [TOL, 1e-7])
def test_keeps_few_support_vectors_when_w_is_zero(unaided, tol):
    X, _ = sample(3000, 5)
    dual = classification(np.where(np.arange(len(X)) < 60, 1.0, -1.0))
    solution = solve(X, dual, tol)
    assert_optimal(X, dual, solution, tol)
    # The 60 rare rows are at their bound, and it takes as many of the others to balance them.
    assert solution.objective == pytest.approx(120, abs=120 * tol)
    assert np.count_nonzero(solution.beta) < 220


def test_a_tube_that_holds_every_target_needs_no_support_vector(unaided):
    X, values = sample(200, 3)
    assert not solve(X, regression(values, epsilon=10)).beta.any()


@pytest.mark.parametrize("width", [1000, 3000])
def test_another_method_finishes_where_coordinate_steps_crawl(width):
    X, values = sample(150, 8)
    X, dual = sparse.hstack([X, sparse.csr_array((150, width))]), classification(values, 1e5)
    assert_optimal(X, dual, solve(X, dual))


@given(
    st.integers(2, 60),
    st.integers(1, 12),
    st.integers(-4, 4),
    st.booleans(),
    st.booleans(),
    st.integers(0, 999),
)
def test_small_problems_full_of_ties(n_rows, width, log_cost, regress, squared, seed):
    X, values = map(np.round, sample(n_rows, width, seed=seed))
    values[:2] = -1, 1
    dual = (regression if regress else classification)(values, 10.0**log_cost)
    dual = problems.with_squared_slack(dual) if squared else dual
    assert_optimal(X, dual, solve(X, dual, 1e-6), 1e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("max_steps", [1, 3])
def test_stops_at_max_steps_with_feasible_alphas(shape, max_steps):
    X, values = SHAPES[shape]()
    dual = classification(values)
    solution = solve(X, dual, 1e-9, max_steps=max_steps)
    assert (solution.status, solution.steps) == (Status.STEP_LIMIT, max_steps)
    assert_feasible(dual, solution.beta)


@pytest.mark.parametrize("shape", SHAPES)
def test_reports_progress_and_can_be_cancelled(shape):
    X, values = SHAPES[shape]()
    reports = []

    def report(fraction):
        reports.append(fraction)
        if len(reports) == 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        solve(X, classification(values), report=report)
    assert all(0 <= fraction <= 1 for fraction in reports)


def test_threads_that_share_a_matrix_get_the_same_answers():
    X, values = sample(3000, 20)
    matrices, duals = matrices_of(X), [classification(values - shift) for shift in np.linspace(-1, 1, 8)]
    with serial_blas():
        alone, together = (
            map_threads(lambda dual: linear.solve(dual, matrices, Limits(TOL)).beta, duals, n) for n in (1, 4)
        )
    np.testing.assert_allclose(alone, together, atol=1e-9)


def fit(X, labels, **settings):
    params = Params(**{"kernel": "linear", "scale": "none"} | settings)
    return train(make_dataset(Table(np.array(X, float)), list(labels), None, params), params).summary


def test_b_is_not_penalised():
    summary = fit([[100], [101], [103], [104]], [0, 0, 1, 1], solver="newton", C=10, tol=1e-9)
    assert (summary.w[0][0], summary.b[0]) == pytest.approx((1, -102))


@pytest.mark.parametrize(
    ("size", "settings", "solver"),
    [
        ((2000, 5), {}, "newton"),
        ((2000, 5), {"kernel": "rbf"}, "smo"),
        ((2000, 5), {"nu": 0.5}, "smo"),
        ((2000, 5), {"C": "inf"}, "smo"),
        ((100, 400), {}, "smo"),
    ],
)
def test_auto_picks_newton_where_it_is_faster(size, settings, solver):
    X, _ = sample(*size)
    X[:, 0] += np.sign(X[:, 0])
    assert fit(X, (X[:, 0] > 0).tolist(), **settings).fit.solver == solver
