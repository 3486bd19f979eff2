"""Seeded problems, a short way to train on them, and the check that a model is exact."""

import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from svm_core.data.json_rows import table_from_rows
from svm_core.data.matrix import as_matrix
from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.params import Params, TrainingSettings, parse_settings
from svm_core.selection import train
from tests.svm_core import oracles

SOLVERS = ["smo", "newton", "platt", "simplified"]
FORMULATIONS = {
    "C-SVC": {"C": 2.0},
    "nu-SVC": {"nu": 0.5},
    "squared-SVC": {"C": 2.0, "loss": "squared_hinge"},
    "hard-margin": {"C": "inf"},
    "one-vs-one": {"C": 2.0, "multiclass": "ovo"},
    "one-vs-rest": {"C": 2.0, "multiclass": "ovr"},
    "nu-one-vs-one": {"nu": 0.4, "multiclass": "ovo"},
    "epsilon-SVR": {"task": "regression", "C": 2.0, "epsilon": 0.2},
    "squared-SVR": {"task": "regression", "C": 2.0, "epsilon": 0.2, "loss": "squared_hinge"},
    "nu-SVR": {"task": "regression", "C": 2.0, "nu": 0.4},
    "one-class": {"task": "novelty", "nu": 0.3},
}
KERNELS = {
    "linear": {"kernel": "linear"},
    "rbf": {"kernel": "rbf", "gamma": 0.3},
    "matern": {"kernel": "matern", "gamma": 0.3},
    "poly": {"kernel": "poly", "gamma": 0.2, "degree": 3, "coef0": 1.0},
    "sigmoid": {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.3},
    "laplacian": {"kernel": "laplacian", "gamma": 0.3},
    "chi2": {"kernel": "chi2", "gamma": 0.3},
    "intersection": {"kernel": "intersection"},
    "spectrum": {"kernel": "spectrum", "degree": 3},
}


def solvers_for(settings):
    return [solver for solver in SOLVERS if Params(**settings).suits(solver)]


def every_combination():
    """The settings of each formulation, with each kernel, on each solver that takes them; by name."""
    return {
        f"{formulation}-{kernel}-{solver}": settings | {"solver": solver}
        for formulation, kernel in product(FORMULATIONS, KERNELS)
        for settings in [FORMULATIONS[formulation] | KERNELS[kernel]]
        for solver in solvers_for(settings)
    }


def cases(named):
    return [pytest.param(value, id=name) for name, value in named.items()]


def problem(settings, n_rows=36, n_columns=5, seed=0, density=0.7):
    """Rows and labels for `settings`: never negative, with zeros, and overlapping unless C is infinite."""
    random = np.random.default_rng(seed)
    classes = np.arange(n_rows) % (3 if "multiclass" in settings else 2)
    separable = settings.get("C") == "inf"
    if settings.get("kernel") == "spectrum":
        motifs = np.array(["aaca", "ggtg", "ctct"])[classes]
        rows = np.array(["".join(random.choice(list("acgt"), 14)) + m * (1 + separable) for m in motifs], object)
    else:
        shape = n_rows, n_columns
        rows = random.random(shape) * (random.random(shape) < density) * 3 / np.sqrt(n_columns * density)
        rows[np.arange(n_rows), classes] += max(2.5, 1.5 * rows.max()) if separable else 0.9
    targets = {"regression": classes + random.normal(0, 0.4, n_rows), "novelty": None}
    return rows, targets.get(settings.get("task"), classes)


def blobs(n_rows, n_columns=2, n_classes=2, seed=0, distance=1.5):
    random, labels = np.random.default_rng(seed), np.arange(n_rows) % n_classes
    centres = distance * np.eye(n_classes, n_columns)
    return random.normal(size=(n_rows, n_columns)) + centres[labels], labels


def column(*values):
    return np.array(values, float)[:, None]


def table(rows):
    if sparse.issparse(rows) or (isinstance(rows, np.ndarray) and rows.dtype != object):
        return Table(as_matrix(rows))
    return table_from_rows(as_json(rows))


def as_json(values):
    return values.tolist() if isinstance(values, np.ndarray) else values


def fit(rows, labels=None, weights=None, *, n_threads=1, on_progress=None, **settings):
    """With the RBF kernel and unscaled, unless told otherwise; and never for long."""
    params, options = parse_settings(
        TrainingSettings, {"kernel": "rbf", "scale": "none", "time_limit": 30} | settings
    ).split()
    dataset = make_dataset(table(rows), as_json(labels), as_json(weights), params, options)
    return train(dataset, params, on_progress=on_progress, n_threads=n_threads)


def predict(model, rows):
    return model.predict(table(rows))["predictions"]


def evaluate(model, dataset, threshold=None):
    return model.task.report(dataset.targets, model.outcome(dataset.table, threshold=threshold))


def decide(model, rows):
    return model.predict(table(rows), ["decision_values"])["decision_values"]


def probabilities(model, rows):
    return model.predict(table(rows), ["probabilities"])["probabilities"]


def judge(model, rows, labels, weights, settings):
    """Assert that an unscaled model's stored alphas are exact. Returns the working for each machine."""
    summary, tol, task = model.summary, settings.get("tol", 1e-3), settings.get("task")
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, float)
    stored, points = model.machines.coefficients.toarray(), rows
    if settings.get("kernel") == "linear" and task != "novelty":
        points = rows - np.median(rows, axis=0)  # The alphas sum to zero, so this moves only b.
    kernel = oracles.kernel_matrix(points, points[model.support.rows], **settings)
    all_sums, rounding = kernel @ stored, 1e-14 * (np.abs(kernel) @ np.abs(stored)).max()
    values, judged, objective = model.machines.values(model.features.apply(table(rows))), [], 0.0

    for machine, part in enumerate(oracles.tasks(labels, weights, settings)):
        coefficients, sums = np.zeros(len(rows)), all_sums[:, machine]
        coefficients[model.support.rows] = stored[:, machine]
        size, C, nu = np.abs(coefficients).sum(), float(settings.get("C", 1)), settings.get("nu")
        if nu and task is None:
            C = size / (nu * part.weights.sum())  # nu-SVC is the C-SVC whose alphas have this sum.
        dual = oracles.Dual.of(part, settings, C, summary.epsilon)
        alphas, b = dual.alphas(coefficients), np.median(values[:, machine] - sums)
        allowed = tol * min(dual.total or 1, 1)

        assert alphas.sum() == pytest.approx(size, rel=1e-12), "an alpha has the wrong sign or row"
        assert (alphas <= dual.upper * (1 + 1e-10)).all()
        assert coefficients.sum() == pytest.approx(dual.total, abs=1e-11 * size)
        if nu and task == "regression" and summary.epsilon > tol:
            assert size == pytest.approx(C * nu * part.weights.sum())
        for group in [dual.signs > 0, dual.signs < 0] if nu and task != "novelty" else [True]:
            least_b, most_b = dual.edges(alphas, sums, group)
            assert least_b - most_b <= allowed, "the KKT gap is above tol"
            assert least_b - 1.001 * allowed <= b <= most_b + 1.001 * allowed
        np.testing.assert_allclose(values[:, machine], sums + b, rtol=1e-8, atol=1e-8 + rounding)
        # nu-SVR's dual has no term for the tube: its width is a multiplier.
        objective += dual.objective(alphas, sums) + (summary.epsilon * size if nu and task == "regression" else 0)
        judged.append((part, dual, alphas, sums))

    assert len(judged) == len(summary.b)
    assert summary.fit.converged
    assert summary.fit.kkt_gap <= tol
    assert summary.fit.objective == pytest.approx(objective, rel=1e-5, abs=1e-9)
    return judged


def fit_exactly(rows, labels=None, weights=None, *, container=np.asarray, n_threads=1, **settings):
    model = fit(container(rows), labels, weights, n_threads=n_threads, **settings)
    judge(model, rows, labels, weights, settings)
    return model


def in_new_process(function, *arguments, cwd=None, env=None):
    """Call a module's function in a fresh interpreter; it fails by raising."""
    code = f"from {function.__module__} import {function.__name__} as call; call(*{arguments!r})"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=cwd or Path(__file__).parents[2],
        env=env,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
