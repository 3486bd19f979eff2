"""The textbooks' examples, through /train, on every solver that takes them. Values are LIBSVM's."""

import numpy as np
import pytest
from sklearn.datasets import load_iris, load_svmlight_file

from tests.integration.helpers import post, predict, problem_detail, train

KERNEL_SOLVERS = ["smo", "platt", "simplified"]
TIGHT = {"kernel": "rbf", "scale": "none", "tol": 1e-6, "time_limit": 150}
SLOW_SOLVERS = [pytest.param(solver, marks=pytest.mark.slow) for solver in ("platt", "simplified")]


@pytest.fixture
def read(shared_data):
    def read(name):
        path = shared_data / "tutorial" / name
        cells = np.loadtxt(path, delimiter=",", skiprows=1) if name.endswith(".csv") else np.loadtxt(path)
        return cells[:, :-1].tolist(), cells[:, -1].astype(int).tolist()

    return read


@pytest.fixture
def solve(client, solver):
    def solve(rows, labels, **settings):
        model = train(client, {"features": rows, "labels": labels, "solver": solver} | TIGHT | settings)
        assert (model["fit"]["solver"], model["fit"]["converged"]) == (solver, True)
        return model

    return solve


def accuracy(client, model, rows, labels):
    return np.mean(np.equal(predict(client, model["id"], rows)["predictions"], labels))


def line(model):
    return [*model["w"][0], *model["b"]]


def petals(*more_setosas):
    rows, labels = load_iris(return_X_y=True)
    return [*rows[:100, 2:].tolist(), *more_setosas], labels[:100].tolist() + [0] * len(more_setosas)


@pytest.mark.parametrize("solver", [*KERNEL_SOLVERS, "newton"])
class TestLinear:
    def test_harringtons_three_support_vectors(self, solve, read):
        model = solve(*read("testSet.txt"), kernel="linear", C=0.6)
        assert line(model) == pytest.approx([0.8144, -0.2725, -3.838], rel=2e-4)
        assert model["support"]["rows"] == [17, 29, 55]
        assert model["support"]["alphas"] == pytest.approx([0.1274, 0.2414, 0.3687], abs=1e-4)

    def test_rows_at_the_bound_and_on_the_margin(self, client, solve, read):
        model = solve(*read("platt48.txt"), kernel="linear", C=0.8)
        assert line(model) == pytest.approx([0.9308, -0.8226, 5.392], rel=2e-4)
        vectors = client.get(f"/models/{model['id']}/support-vectors").json()["items"]
        roles = {vector["row"]: vector["role"] for vector in vectors}
        assert roles == {row: ["bound"] for row in (3, 5, 23)} | {row: ["margin"] for row in (27, 28, 46)}

    @pytest.mark.parametrize(("C", "expected"), [(1, 0.98039), (100, 1.0)])
    def test_a_larger_C_fits_the_outlier(self, solve, read, C, expected):
        model = solve(*read("ex6data1.csv"), kernel="linear", C=C)
        assert model["metrics"]["train"]["accuracy"] == pytest.approx(expected, abs=1e-5)

    def test_the_hard_margin_on_iris(self, solve):
        model = solve(*petals(), kernel="linear", C="inf")
        assert line(model) == pytest.approx([1.2941, 0.8235, -3.788], rel=2e-4)
        assert model["n_support"] == 2

    def test_an_outlier_narrows_the_hard_margin(self, solve):
        model = solve(*petals([3.2, 0.8]), kernel="linear", C="inf")
        assert line(model) == pytest.approx([2.857, 8.571, -17.0], rel=2e-4)

    def test_an_outlier_among_the_other_class_is_refused(self, client, solver):
        rows, labels = petals([3.4, 1.3])
        request = {"features": rows, "labels": labels, "kernel": "linear", "C": "inf", "solver": solver}
        response = post(client, "/train", TIGHT | request | {"wait": 200})
        assert "finite C" in problem_detail(response, 422, "not_separable")

    def test_unscaled_columns(self, solve):
        model = solve([[1, 50], [5, 20], [3, 80], [5, 60]], [0, 0, 1, 1], kernel="linear", C=100)
        assert line(model) == pytest.approx([0.06897, 0.17241, -9.690], rel=2e-4)


@pytest.mark.parametrize("solver", KERNEL_SOLVERS)
class TestRbf:
    def test_harringtons_ring(self, client, solve, read):
        model = solve(*read("testSetRBF.txt"), C=200, gamma=1 / 1.69)
        assert (model["n_support"], model["metrics"]["train"]["accuracy"]) == (7, 1.0)
        assert model["b"] == pytest.approx([-11.07], abs=0.005)
        assert accuracy(client, model, *read("testSetRBF2.txt")) == 0.95

    def test_one_kernel_value(self, client, solve):
        # With two rows f is (K(x, second) - K(x, first)) × C when C is small, and the first is out of reach.
        model = solve([[99, 99, 99], [1, 2, 1]], [0, 1], sigma=2, C=0.5)
        [value] = predict(client, model["id"], [[0, 4, -1]], include=["decision_values"])["decision_values"]
        assert (value - model["b"][0]) / 0.5 == pytest.approx(0.32465246735834974, rel=1e-12)

    def test_the_best_point_of_ngs_grid(self, client, solve, read):
        model = solve(*read("ex6data3.csv"), C=0.3, gamma=100)
        assert accuracy(client, model, *read("ex6data3_val.csv")) == 0.965


@pytest.mark.parametrize("solver", ["smo", *SLOW_SOLVERS])
class TestLargerRbf:
    def test_a_winding_boundary(self, solve, read):
        model = solve(*read("ex6data2.csv"), C=100, gamma=10)
        assert model["metrics"]["train"]["accuracy"] == pytest.approx(0.96987, abs=1e-5)

    def test_the_practical_guides_case_for_scaling(self, client, solve, shared_data):
        (rows, labels), (queries, truth) = (
            load_svmlight_file(shared_data / "tutorial" / name) for name in ("svmguide1", "svmguide1.t")
        )
        rows, queries, labels = rows.toarray(), queries.toarray(), labels.tolist()
        unscaled = solve(rows, labels, C=1, gamma=0.25)
        assert accuracy(client, unscaled, queries, truth) == pytest.approx(0.669, abs=5e-4)

        rows, queries = (2 * (part - rows.min(axis=0)) / np.ptp(rows, axis=0) - 1 for part in (rows, queries))
        assert accuracy(client, solve(rows, labels, C=2, gamma=2), queries, truth) == 0.96875


@pytest.mark.parametrize("solver", ["smo", "newton", *SLOW_SOLVERS])
def test_the_spam_filter(client, solve, shared_data):
    with np.load(shared_data / "tutorial" / "spam.npz") as data:
        model = solve(data["X_train"].tolist(), data["y_train"].tolist(), kernel="linear", C=0.1)
        assert model["metrics"]["train"]["accuracy"] == 0.99825
        assert accuracy(client, model, data["X_test"].tolist(), data["y_test"]) == 0.989
