"""The teaching docs are true: their examples run, their links lead to code, and their tables hold."""

import json
import re
from functools import reduce
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn import svm as libsvm
from sklearn.metrics import pairwise

import svm_core.estimators
from tests.svm_core.test_textbook_solvers import fit, values

DOCS = Path(__file__).parents[2] / "docs"
CLASSES = {name: getattr(svm_core, name) for name in svm_core.estimators.__all__}

X = np.random.default_rng(0).normal(size=(30, 2))
y = np.where(X[:, 0] + np.random.default_rng(1).normal(0, 0.7, len(X)) > 0.2, 1, -1)
SIGMA, GAMMA, KAPPA, DELTA, LAMBDA, C, N = 1.3, 0.7, 0.05, 0.2, 0.3, 2.0, len(X)
SYMBOLS = {"σ": SIGMA, "γ": GAMMA, "κ": KAPPA, "δ": DELTA, "λ": LAMBDA, "C": C, "n": N}


def table(page, heading):
    section = (DOCS / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    lines = [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| ")]
    assert lines[2:]
    return [[cell.strip("`") for cell in line] for line in lines[2:]]


def ours(call):
    model = eval(call, CLASSES | SYMBOLS)
    return model if "tol=" in call else model.set_params(tol=1e-8)


@pytest.mark.parametrize("page", ["choosing.md", "theory.md"])
def test_the_examples_hold(page):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    exec(compile("\n".join(examples), page, "exec"), {})


def test_the_theory_points_to_code_that_exists():
    text = (DOCS / "theory.md").read_text()
    links = re.findall(r"\[`([\w.]+)`\]\(\.\./([\w/]+)\.py\)", text)
    assert len(links) == text.count("](../") > 0
    for name, path in links:
        module = import_module(path.replace("/", "."))
        assert getattr(module, name.split(".")[0]).__module__ == module.__name__
        assert reduce(getattr, name.split("."), module)


@pytest.mark.parametrize(
    ("kernel", "gram"),
    [
        ("laplacian", pairwise.laplacian_kernel(abs(X), gamma=GAMMA)),
        ("chi2", pairwise.chi2_kernel(abs(X), gamma=GAMMA)),
        ("intersection", np.minimum(abs(X)[:, None], abs(X)).sum(axis=2)),
    ],
)
def test_the_kernels_that_libsvm_lacks_are_as_stated(kernel, gram):
    expected = libsvm.SVC(kernel="precomputed", tol=1e-8).fit(gram, y).decision_function(gram)
    model = svm_core.SVC(kernel=kernel, gamma=GAMMA, tol=1e-8).fit(abs(X), y)
    assert model.decision_function(abs(X)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("theirs", "call"), table("conventions.md", "Kernels"))
def test_kernels(theirs, call):
    squared, dot = cdist(X, X, "sqeuclidean"), X @ X.T
    gram = {
        "exp(−d² / 2σ²)": np.exp(-squared / (2 * SIGMA**2)),
        "exp(−d² / σ²)": np.exp(-squared / SIGMA**2),
        "exp(−γ d²)": np.exp(-GAMMA * squared),
        "(x·z + 1)²": (dot + 1) ** 2,
        "(x·z)²": dot**2,
        "tanh(κ x·z − δ)": np.tanh(KAPPA * dot - DELTA),
    }[theirs]
    expected = libsvm.SVC(kernel="precomputed", tol=1e-8).fit(gram, y).decision_function(gram)
    assert ours(call).fit(X, y).decision_function(X) == pytest.approx(expected, abs=1e-4)


def minimise_primal(cost, signs):
    """w and b, from a general optimiser over (w, b, slacks)."""
    result = minimize(
        lambda v: cost(v[:2] @ v[:2], v[3:]),
        np.r_[0, 0, 0, np.ones(N)],
        method="SLSQP",
        tol=1e-11,
        bounds=[(None, None)] * 3 + [(0, None)] * N,
        constraints={"type": "ineq", "fun": lambda v: signs * (X @ v[:2] + v[2]) - 1 + v[3:]},
    )
    assert result.success
    return result.x[:2], result.x[2]


@pytest.mark.parametrize(("theirs", "call"), table("conventions.md", "Costs"))
def test_costs(theirs, call):
    cost = {
        "½‖w‖² + (C / n) Σ ξ": lambda ww, slack: ww / 2 + C / N * slack.sum(),
        "(λ / 2) ‖w‖² + Σ ξ": lambda ww, slack: LAMBDA / 2 * ww + slack.sum(),
        "(λ / 2) ‖w‖² + (1 / n) Σ ξ": lambda ww, slack: LAMBDA / 2 * ww + slack.mean(),
        "λ ‖w‖² + (1 / n) Σ ξ": lambda ww, slack: LAMBDA * ww + slack.mean(),
        "½‖w‖² + (C / 2) Σ ξ²": lambda ww, slack: ww / 2 + C / 2 * slack @ slack,
    }[theirs]
    assert ours(call).fit(X, y).coef_[0] == pytest.approx(minimise_primal(cost, y)[0], abs=1e-4)


@pytest.mark.parametrize(("theirs", "call"), table("conventions.md", "scikit-learn's LinearSVC"))
def test_linear_svc_agrees_as_its_penalty_on_b_fades(theirs, call):
    rows, labels = X + 2, np.where(X[:, 1] > 0.5, 2, y)
    expected = ours(call).fit(rows, labels).decision_function(rows)

    def distance(scaling):
        peer = eval(theirs, {"LinearSVC": libsvm.LinearSVC, "C": C})
        peer.set_params(intercept_scaling=scaling, tol=1e-7, max_iter=10**7, random_state=0)
        return np.abs(peer.fit(rows, labels).decision_function(rows) - expected).max()

    assert distance(1) > 0.5
    assert distance(100) < 0.01


def libsvm_rho(model):
    """scikit-learn keeps LIBSVM's own -rho here, and gives it the labels in sorted order."""
    return -model._intercept_[0]


def signed_quantities():
    """For each row of the table: their number, and ours."""
    step = fit(X, y, kernel="linear", C=1000, solver="platt", tol=1).trace_steps(0, 1)[0]
    i, j = step.pair
    assert step.L < step.alphas[1] < step.H
    eta = y[j] * (y[j] - y[i]) / step.alphas[1]  # At first every alpha is 0, and E is -y.
    b = ours("SVC(kernel='linear')").fit(X, y).intercept_[0]
    peer = libsvm.SVC(kernel="linear", tol=1e-8)
    return {
        "η in αⱼ + yⱼ (Eᵢ − Eⱼ) / η, as in Platt's report": [(eta, {"eta": step.eta})],
        "η in αⱼ − yⱼ (Eᵢ − Eⱼ) / η, as in simplified SMO": [(-eta, {"eta": step.eta})],
        "Platt's threshold b, in u = w·x − b": [
            (-minimise_primal(lambda ww, slack: ww / 2 + slack.sum(), y)[1], {"b": b})
        ],
        "LIBSVM's rho, in regression and one-class": [
            (
                libsvm_rho(getattr(libsvm, name)(tol=1e-8).fit(X, y)),
                {"b": ours(f"{name}()").fit(X, y).intercept_[0]},
            )
            for name in ("SVR", "OneClassSVM")
        ],
        "LIBSVM's rho, when its first label is our positive class": [(libsvm_rho(peer.fit(X, -y)), {"b": b})],
        "LIBSVM's rho, when its first label is our negative class": [(libsvm_rho(peer.fit(X, y)), {"b": b})],
    }


def test_signs():
    quantities = signed_quantities()
    for theirs, expression in table("conventions.md", "Signs"):
        for expected, names in quantities[theirs]:
            assert abs(expected) > 0.01
            assert eval(expression, names) == pytest.approx(expected, abs=1e-4), theirs


def svm_train(command):
    """LIBSVM, as scikit-learn wraps it, set up by svm-train's flags and with its defaults."""
    flags = {flag: float(value) for flag, value in re.findall(r"-(\w+) (\S+)", command)}
    kind = [libsvm.SVC, libsvm.NuSVC, libsvm.OneClassSVM, libsvm.SVR, libsvm.NuSVR][int(flags.pop("s", 0))]
    settings = {"kernel": ["linear", "poly", "rbf", "sigmoid"][int(flags.pop("t", 2))]}
    settings |= {"degree": int(flags.pop("d", 3)), "gamma": "auto", "tol": 1e-8}
    if "w1" in flags:
        settings["class_weight"] = {1: flags.pop("w1")}
    names = {"c": "C", "n": "nu", "p": "epsilon", "r": "coef0", "g": "gamma", "e": "tol"}
    return kind(**settings | {names[flag]: value for flag, value in flags.items()})


@pytest.mark.parametrize(("flags", "call", "body"), table("conventions.md", "LIBSVM's flags"))
def test_libsvm_flags(flags, call, body):
    def scores(model):
        return getattr(model.fit(X, y), "decision_function", model.predict)(X)

    expected = pytest.approx(scores(svm_train(flags)), abs=1e-3)
    settings = {"gamma": "auto"} | json.loads(body)

    assert scores(ours(call) if "-g" in flags else ours(call).set_params(gamma="auto")) == expected
    assert values(fit(X, None if "novelty" in body else y, **settings), X) == expected
