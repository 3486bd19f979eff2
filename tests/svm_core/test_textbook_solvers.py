"""Simplified SMO and Platt's SMO reach the optimum, say how, and stop when they cannot."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_svmlight_file
from sklearn.svm import SVC as Libsvm

from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.errors import InvalidData, NotConverged, NotSeparable
from svm_core.model.support_vectors import support_page
from svm_core.params import Params
from svm_core.selection import train
from svm_core.solvers.textbook import steps as textbook

pytestmark = pytest.mark.parametrize("solver", ["platt", "simplified"])


def fit(X, y, weights=None, on_progress=None, **settings):
    params = Params(**{"scale": "none", "tol": 1e-8} | settings)
    labels, weights = (None if column is None else np.asarray(column).tolist() for column in (y, weights))
    dataset = make_dataset(Table(np.array(X, float, order="C")), labels, weights, params)
    return train(dataset, params, on_progress=on_progress)


def values(model, X):
    return model.predict(Table(np.array(X, float, order="C")), ["decision_values"])["decision_values"]


def accuracy(model, X, y):
    return np.mean(model.predict(Table(np.array(X, float, order="C")))["predictions"] == y)


def overlapping(n, seed=0):
    random = np.random.default_rng(seed)
    y = np.resize([-1, 1], n)
    return random.normal(size=(n, 2)) + 0.7 * y[:, None] + 3, y


def gram(X, kernel, gamma):
    return {
        "linear": X @ X.T,
        "rbf": np.exp(-gamma * cdist(X, X, "sqeuclidean")),
        "laplacian": np.exp(-gamma * cdist(X, X, "cityblock")),
        "sigmoid": np.tanh(gamma * X @ X.T),
    }[kernel]


def assert_optimal(model, K, y, bounds, tol):
    """The KKT conditions, from the stored alphas and a kernel computed here."""
    alpha = np.zeros(len(y))
    alpha[model.summary.support.rows] = model.summary.support.alphas
    gradient = y - K @ (alpha * y)
    below, above = alpha < bounds * (1 - 1e-14), alpha > 0
    rising, falling = np.where(y > 0, below, above), np.where(y > 0, above, below)
    assert (alpha <= bounds).all()
    assert abs(alpha @ y) <= 1e-12 * alpha.sum()
    assert gradient[rising].max(initial=-np.inf) - gradient[falling].min(initial=np.inf) <= tol
    assert model.summary.fit.objective == pytest.approx(alpha.sum() - (alpha * y) @ K @ (alpha * y) / 2)


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(2, 25),
    kernel=st.sampled_from(["linear", "rbf", "laplacian", "sigmoid"]),
    C=st.sampled_from([1e-4, 0.03, 1.0, 20.0]),
    gamma=st.sampled_from([0.1, 1.0, 10.0]),
    on_a_grid=st.booleans(),
    least_weight=st.sampled_from([1, 0.1, 1e-18]),
)
def test_the_kkt_conditions_hold(solver, seed, n, kernel, C, gamma, on_a_grid, least_weight):
    X, y = overlapping(n, seed)
    X = (X.round() if on_a_grid else X) - 3  # A grid repeats rows, some with both labels.
    weights = least_weight ** np.random.default_rng(seed).random(n)
    model = fit(X, y, weights, solver=solver, kernel=kernel, C=C, gamma=gamma)
    assert_optimal(model, gram(X, kernel, gamma), y, C * weights, 1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_many_weighted_classes_match_libsvm(solver, kernel):
    X, y = load_iris(return_X_y=True)
    X, weights = X - X.mean(axis=0), np.resize([1, 2, 0.5], len(y))
    peer = Libsvm(kernel=kernel, gamma=0.3, tol=1e-8, class_weight={1: 3}).fit(X, y, weights)
    model = fit(X, y, weights, solver=solver, kernel=kernel, gamma=0.3, class_weight={"1": 3})
    assert values(model, X) == pytest.approx(peer.decision_function(X), abs=1e-4)
    assert {step.machine for step in model.trace_steps(0, 10_000)} == {0, 1, 2}


@pytest.mark.parametrize(
    "settings", [{"multiclass": "ovr"}, {"probability": True}, {"kernel": "chi2"}, {"kernel": "intersection"}]
)
def test_the_fast_solver_agrees(solver, settings):
    X, y = (part[::3] for part in load_iris(return_X_y=True))
    slow, fast = (fit(X, y, solver=name, **{"kernel": "rbf"} | settings) for name in (solver, "smo"))
    assert slow.summary.fit.solver == solver
    assert values(slow, X) == pytest.approx(values(fast, X), abs=1e-5)


def test_b_is_right_when_no_alpha_is_free(solver):
    X, y = overlapping(40)
    model, peer = fit(X, y, solver=solver, kernel="linear", C=1e-3), Libsvm(kernel="linear", C=1e-3).fit(X, y)
    assert model.summary.support.alphas == [1e-3] * 40
    assert model.summary.b == pytest.approx(peer.intercept_, abs=1e-6)


def test_a_step_without_a_peak_goes_to_an_end(solver):
    equal = fit([[1], [1]], [0, 1], solver=solver, C=3).trace_steps(0, 10)
    bent_up = fit([[1], [3]], [0, 1], solver=solver, C=3, kernel="sigmoid", gamma=1).trace_steps(0, 10)
    assert [(step.eta, step.alphas) for step in equal] == [(0, (3, 3))]
    assert [(step.eta < 0, step.alphas) for step in bent_up] == [(True, (3, 3))]


def test_the_hard_margin(solver):
    X, y = load_iris(return_X_y=True)
    X, y, settings = X[:100, 2:], y[:100], {"solver": solver, "kernel": "linear", "C": "inf"}
    plain, squeezed = (
        fit(X, y, **settings).summary,
        fit([*X, [3.2, 0.8]], [*y, 0], **settings).summary,
    )
    assert [*plain.w[0], *plain.b, plain.n_support] == pytest.approx([1.2941, 0.8235, -3.788, 2], abs=5e-4)
    assert [*squeezed.w[0], *squeezed.b] == pytest.approx([2.857, 8.571, -17.0], abs=5e-4)
    with pytest.raises(NotSeparable):
        fit([*X, [3.4, 1.3]], [*y, 0], **settings)


def test_four_points(solver):
    summary = fit([[1, 50], [5, 20], [3, 80], [5, 60]], [0, 0, 1, 1], solver=solver, kernel="linear", C=100).summary
    assert [*summary.w[0], *summary.b] == pytest.approx([0.06897, 0.17241, -9.690], rel=1e-4)


def test_the_trace_replays_by_the_textbook_formulas(solver):
    (X, y), C = overlapping(20), 0.8
    model = fit(X, y, solver=solver, kernel="linear", C=C, tol=1e-3)
    K, alpha, steps = X @ X.T, np.zeros(len(y)), model.trace_steps(0, 10_000)
    assert [step.step for step in steps] == list(range(model.summary.fit.iterations))
    for step in steps:
        (i, j), E = step.pair, K @ (alpha * y) - y
        if y[i] != y[j]:
            L, H = max(0, alpha[j] - alpha[i]), min(C, C + alpha[j] - alpha[i])
        else:
            L, H = max(0, alpha[i] + alpha[j] - C), min(C, alpha[i] + alpha[j])
        eta = K[i, i] + K[j, j] - 2 * K[i, j]
        new = np.clip(alpha[j] + y[j] * (E[i] - E[j]) / eta, L, H)
        expected = L, H, eta, alpha[i] + y[i] * y[j] * (alpha[j] - new), new
        assert (step.L, step.H, step.eta, *step.alphas) == pytest.approx(expected, abs=1e-9)

        alpha[[i, j]] = step.alphas
        assert step.objective == pytest.approx(alpha.sum() - (alpha * y) @ K @ (alpha * y) / 2)
        for row in (i, j):
            if 0 < alpha[row] < C:
                assert K[row] @ (alpha * y) + step.b == pytest.approx(y[row])
    assert alpha[model.summary.support.rows].tolist() == model.summary.support.alphas


def test_only_platt_prefers_the_largest_difference_of_errors(solver):
    X, y = overlapping(60)
    K, alpha, largest = gram(X, "rbf", 1), np.zeros(len(y)), []
    for step in fit(X, y, solver=solver, C=5, gamma=1).trace_steps(0, 300):
        (i, j), E, free = step.pair, K @ (alpha * y) - y, (alpha > 0) & (alpha < 5)
        largest.append(free[j] and abs(E[i] - E[j]) >= np.abs(E[i] - E[free]).max() - 1e-12)
        alpha[[i, j]] = step.alphas
    assert np.mean(largest) > 0.9 if solver == "platt" else np.mean(largest) < 0.5


def test_a_long_trace_is_thinned_evenly(solver):
    model = fit(*overlapping(150), solver=solver, C=30, gamma=1, tol=1e-6)
    steps, report = model.trace_steps(0, 10_000), model.summary.fit
    numbers = [step.step for step in steps]
    assert len(steps) <= 2000 < report.iterations
    assert numbers[:501] == list(range(501))
    assert len(set(np.diff(numbers[500:-1]))) == 1
    assert numbers[-2] < numbers[-1] == report.iterations - 1
    assert steps[-1].objective == pytest.approx(report.objective)


def test_the_seed_decides_the_path_but_not_the_end(solver):
    first, again, other = (fit(*overlapping(40), solver=solver, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.trace, again.trace)
    assert not np.array_equal(first.trace, other.trace)
    assert first.summary.fit.objective == pytest.approx(other.summary.fit.objective, rel=1e-10)


def test_too_many_rows_are_refused_before_any_step(solver):
    X, _ = overlapping(5001)
    with pytest.raises(InvalidData, match=r"at most 5,000 distinct rows.* 5,001\. Set solver to 'auto'"):
        fit(X, np.arange(len(X)) % 3, solver=solver, max_iter=1)


def test_it_stops_at_max_iter(solver):
    steps = fit(*overlapping(40), solver=solver).summary.fit.iterations
    with pytest.raises(NotConverged, match="max_iter"):
        fit(*overlapping(40), solver=solver, max_iter=steps // 2)


def test_a_hopeless_crawl_ends_without_max_iter(solver, monkeypatch):
    monkeypatch.setattr(textbook, "MOST_STEPS", 2000)
    with pytest.raises(NotConverged, match="lower C"):
        fit(*overlapping(40), solver=solver, kernel="linear", C=1e100)


def test_a_tol_below_rounding_stalls(solver):
    with pytest.raises(NotConverged, match="raise tol"):
        fit(*overlapping(40), solver=solver, kernel="laplacian", C=1000, gamma=0.1, tol=1e-15)


def test_every_step_is_a_chance_to_cancel(solver):
    fractions = []
    steps = fit(*overlapping(60), solver=solver, on_progress=fractions.append).summary.fit.iterations
    assert len(fractions) > steps
    assert any(0 < fraction < 1 for fraction in fractions)

    def cancel_once_under_way(fraction):
        if 0 < fraction < 1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(*overlapping(60), solver=solver, on_progress=cancel_once_under_way)


@pytest.fixture
def tutorial(shared_data):
    def load(name):
        path = shared_data / "tutorial" / name
        if name.startswith("svmguide"):
            X, y = load_svmlight_file(path)
            return X.toarray(), y
        cells = np.loadtxt(path, delimiter=",", skiprows=1) if name.endswith(".csv") else np.loadtxt(path)
        return cells[:, :-1], cells[:, -1]

    return load


def test_the_small_tutorial_sets(solver, tutorial):
    summary = fit(*tutorial("testSet.txt"), solver=solver, kernel="linear", C=0.6).summary
    assert [*summary.w[0], *summary.b] == pytest.approx([0.8144, -0.2725, -3.838], rel=2e-4)
    assert summary.support.rows == [17, 29, 55]
    assert summary.support.alphas == pytest.approx([0.1274, 0.2414, 0.3687], abs=1e-4)

    model = fit(*tutorial("platt48.txt"), solver=solver, kernel="linear", C=0.8)
    assert [*model.summary.w[0], *model.summary.b] == pytest.approx([0.9308, -0.8226, 5.392], rel=2e-4)
    roles = {vector.row: vector.role[0] for vector in support_page(model, 0, 48)}
    assert roles == dict.fromkeys([3, 5, 23], "bound") | dict.fromkeys([27, 28, 46], "margin")

    model = fit(*tutorial("testSetRBF.txt"), solver=solver, C=200, gamma=1 / 1.69)
    assert [model.summary.n_support, *model.summary.b] == pytest.approx([7, -11.07], abs=5e-3)
    assert [accuracy(model, *tutorial(name)) for name in ("testSetRBF.txt", "testSetRBF2.txt")] == [1, 0.95]

    X, y = tutorial("ex6data1.csv")
    scores = [accuracy(fit(X, y, solver=solver, kernel="linear", C=C), X, y) for C in (1, 100)]
    assert scores == pytest.approx([0.98039, 1], abs=1e-5)


@pytest.mark.slow
def test_ex6data2(solver, tutorial):
    X, y = tutorial("ex6data2.csv")
    model = fit(X, y, solver=solver, C=100, gamma=10)
    assert accuracy(model, X, y) == pytest.approx(0.96987, abs=1e-5)
    assert_optimal(model, gram(X, "rbf", 10), 2 * y - 1, 100, 1e-8)


@pytest.mark.slow
def test_the_grid_on_ex6data3(solver, tutorial):
    rows, held_out = tutorial("ex6data3.csv"), tutorial("ex6data3_val.csv")
    scores = {
        (C, gamma): accuracy(fit(*rows, solver=solver, C=C, gamma=gamma, tol=1e-6), *held_out)
        for C, gamma in product([0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], repeat=2)
    }
    assert max(scores.items(), key=lambda item: item[1]) == ((0.3, 100), 0.965)


@pytest.mark.slow
def test_svmguide1(solver, tutorial):
    (X, y), (X_test, y_test) = tutorial("svmguide1"), tutorial("svmguide1.t")
    unscaled = fit(X, y, solver=solver, C=1, gamma=0.25)
    assert accuracy(unscaled, X_test, y_test) == pytest.approx(0.669, abs=5e-4)
    X, X_test = (2 * (part - X.min(axis=0)) / np.ptp(X, axis=0) - 1 for part in (X, X_test))
    assert accuracy(fit(X, y, solver=solver, C=2, gamma=2), X_test, y_test) == 0.96875


@pytest.mark.slow
def test_spam(solver, shared_data):
    with np.load(shared_data / "tutorial" / "spam.npz") as data:
        model = fit(data["X_train"], data["y_train"], solver=solver, kernel="linear", C=0.1, tol=1e-6)
        assert accuracy(model, data["X_train"], data["y_train"]) == 0.99825
        assert accuracy(model, data["X_test"], data["y_test"]) == 0.989
