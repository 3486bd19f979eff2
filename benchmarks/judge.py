"""Judges a fitted SVM from its coefficients alone, in float64, with no code from any contender's solver.

Every formulation is read as: maximise gain·β − ½ βᵀKβ, with lower ≤ β ≤ upper and a fixed sum in each group.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from joblib import cpu_count
from sklearn.metrics import log_loss, r2_score
from sklearn.metrics.pairwise import pairwise_distances, pairwise_kernels
from threadpoolctl import threadpool_limits

from benchmarks.cases import TOL, Case
from benchmarks.data import Array, Matrix, Split

ROUNDING = 1e-10
TILE = 1024


@dataclass(frozen=True)
class Answer:
    """scikit-learn's `support_`, `dual_coef_` and `intercept_`."""

    support: Array
    coefficients: Array
    intercepts: Array


@dataclass(frozen=True)
class Verdict:
    gap: float  # LIBSVM's stopping measure.
    infeasibility: float  # The worst breach of a bound or a sum, relative to its size.
    intercept_error: float  # How far b lies outside the range that the KKT conditions leave it.
    objective: float

    @property
    def exact(self) -> bool:
        return self.gap <= TOL and self.intercept_error <= TOL and self.infeasibility <= ROUNDING


@dataclass(frozen=True)
class Group:
    """Variables whose sum is fixed. `outputs` holds their rows of Kβ."""

    beta: Array
    outputs: Array
    gain: Array | float
    lower: Array | float
    upper: Array | float
    total: float = 0

    def infeasibility(self) -> float:
        outside = np.maximum(self.lower - self.beta, self.beta - self.upper) / (self.upper - self.lower)
        drift = abs(self.beta.sum() - self.total) / (np.abs(self.beta).sum() or 1)
        return float(np.max(outside, initial=drift))

    def extreme_slopes(self) -> tuple[float, float]:
        """The steepest slope of a variable that can rise, and the flattest of one that can fall."""
        slope = self.gain - self.outputs
        return (
            np.max(slope, where=self.beta < self.upper, initial=-np.inf),
            np.min(slope, where=self.beta > self.lower, initial=np.inf),
        )


def judge(case: Case, split: Split, answer: Answer) -> Verdict:
    """The worst of each measure over the model's machines, and the sum of their objectives."""
    with threadpool_limits(1):  # The tiles run side by side instead.
        machines = list(MACHINES[case.estimator](case.settings, split, answer))
    # np.max keeps a NaN, which then fails every comparison.
    return Verdict(
        gap=float(np.max([machine.gap for machine in machines])),
        infeasibility=float(np.max([machine.infeasibility for machine in machines])),
        intercept_error=float(np.max([machine.intercept_error for machine in machines])),
        objective=sum(machine.objective for machine in machines),
    )


def score(case: Case, split: Split, predictions: Array) -> float:
    """Log loss, R², the share called normal, or accuracy."""
    if case.probability:
        return float(log_loss(split.y_test, y_proba=predictions))
    if case.estimator in ("SVR", "NuSVR"):
        return float(r2_score(split.y_test, predictions))
    if case.estimator == "OneClassSVM":
        return float(np.mean(predictions == 1))
    return float(np.mean(predictions == split.y_test))


def primal(C: float, split: Split, w: Array, b: Array) -> float:
    """½‖w‖² + C Σ hinge, summed over one-vs-rest machines."""
    positives = np.unique(split.y_train)[-len(b) :]
    signs = np.where(split.y_train[:, None] == positives, 1.0, -1.0)
    return float(np.square(w).sum() / 2 + C * np.maximum(0, 1 - signs * (split.X_train @ w.T + b)).sum())


def kernel_matrix(settings: dict[str, Any], X: Matrix, Z: Matrix, n_jobs: int = 1) -> Any:
    name = settings.get("kernel", "rbf")
    if name == "intersection":  # min(x, z) = (x + z − |x − z|) / 2
        distances = pairwise_distances(X, Z, "manhattan", n_jobs=n_jobs)
        return (X.sum(axis=1)[:, None] + Z.sum(axis=1) - distances) / 2
    shape = {key: settings[key] for key in ("gamma", "degree", "coef0") if key in settings}
    return pairwise_kernels(X, Z, name, n_jobs=n_jobs, **shape)


def _verdict(groups: list[Group], intercept: float) -> Verdict:
    rising, falling = np.array([group.extreme_slopes() for group in groups]).T
    least, most = sorted([rising.mean(), falling.mean()])
    return Verdict(
        gap=np.max(rising - falling, initial=0),
        infeasibility=np.max([group.infeasibility() for group in groups]),
        intercept_error=np.max([least - intercept, intercept - most, 0]),
        objective=sum(float(group.beta @ (group.gain - group.outputs / 2)) for group in groups),
    )


def _outputs(settings: dict[str, Any], X: Matrix, beta: Array) -> Array:
    """Kβ, a tile of K at a time."""
    if settings.get("kernel") == "linear":
        return np.asarray(X @ (X.T @ beta))
    support = np.flatnonzero(beta)
    tiles = [(X[part], beta[part]) for part in np.split(support, range(TILE, len(support), TILE))]

    def outputs(start: int) -> Any:
        rows = X[start : start + TILE]
        return sum(kernel_matrix(settings, rows, vectors) @ weights for vectors, weights in tiles)

    with ThreadPoolExecutor(cpu_count()) as threads:
        return np.concatenate(list(threads.map(outputs, range(0, len(beta), TILE))))


def _pairs(split: Split, answer: Answer) -> Iterator[tuple[Matrix, Array, Array, float]]:
    """The rows, signs, β and b of each one-vs-one machine, unpacked from scikit-learn's layout."""
    classes, labels = np.unique(split.y_train, return_inverse=True)
    coefficients = np.zeros((len(classes) - 1, len(labels)))
    coefficients[:, answer.support] = answer.coefficients
    for (i, j), intercept in zip(combinations(range(len(classes)), 2), answer.intercepts, strict=True):
        rows = np.flatnonzero((labels == i) | (labels == j))
        beta = coefficients[np.where(labels[rows] == i, j - 1, i), rows]
        positive = j if len(classes) == 2 else i
        yield split.X_train[rows], np.where(labels[rows] == positive, 1.0, -1.0), beta, intercept


def _against_the_rest(split: Split, answer: Answer) -> Iterator[tuple[Matrix, Array, Array, float]]:
    positives = np.unique(split.y_train)[-len(answer.intercepts) :]
    for positive, coefficients, intercept in zip(positives, answer.coefficients, answer.intercepts, strict=True):
        beta = np.zeros(len(split.y_train))
        beta[answer.support] = coefficients
        yield split.X_train, np.where(split.y_train == positive, 1.0, -1.0), beta, intercept


def _svc(settings: dict[str, Any], split: Split, answer: Answer) -> Iterator[Verdict]:
    machines = _against_the_rest if settings.get("multiclass") == "ovr" else _pairs
    for X, signs, beta, intercept in machines(split, answer):
        bound = settings["C"] * signs
        group = Group(beta, _outputs(settings, X, beta), signs, np.minimum(bound, 0), np.maximum(bound, 0))
        yield _verdict([group], intercept)


def _nu_svc(settings: dict[str, Any], split: Split, answer: Answer) -> Iterator[Verdict]:
    """Judged as LIBSVM solves it, with alphas in [0, 1], before it rescales them to a margin of 1."""
    for X, signs, beta, intercept in _pairs(split, answer):
        total = settings["nu"] * len(beta)
        scale, largest = np.abs(beta).sum() / total, np.abs(beta).max()
        if np.isclose(largest, scale, rtol=1e-5, atol=0):  # Alphas at the bound must come out as exactly 1.
            scale = largest
        beta = beta / scale
        outputs = _outputs(settings, X, beta)
        positive = Group(beta[signs > 0], outputs[signs > 0], 0, 0, 1, total / 2)
        negative = Group(beta[signs < 0], outputs[signs < 0], 0, -1, 0, -total / 2)
        yield _verdict([positive, negative], intercept / scale)


def _only_machine(settings: dict[str, Any], split: Split, answer: Answer) -> tuple[Array, Array, float]:
    """The β, Kβ and b of a model that has no classes."""
    beta = np.zeros(len(split.y_train))
    beta[answer.support] = answer.coefficients[0]
    return beta, _outputs(settings, split.X_train, beta), answer.intercepts[0]


def _svr(settings: dict[str, Any], split: Split, answer: Answer) -> Iterator[Verdict]:
    """Each row has two variables: one for lying above the tube, one for below."""
    beta, outputs, intercept = _only_machine(settings, split, answer)
    sides = np.repeat([1.0, -1.0], len(beta))
    lower, upper = np.minimum(settings["C"] * sides, 0), np.maximum(settings["C"] * sides, 0)
    variables = np.concatenate([np.maximum(beta, 0), np.minimum(beta, 0)])
    gain = np.tile(split.y_train, 2) - settings["epsilon"] * sides
    yield _verdict([Group(variables, np.tile(outputs, 2), gain, lower, upper)], intercept)


def _nu_svr(settings: dict[str, Any], split: Split, answer: Answer) -> Iterator[Verdict]:
    beta, outputs, intercept = _only_machine(settings, split, answer)
    C = settings["C"]
    total = C * settings["nu"] * len(beta)
    above = Group(np.maximum(beta, 0), outputs, split.y_train, 0, C, total / 2)
    below = Group(np.minimum(beta, 0), outputs, split.y_train, -C, 0, -total / 2)
    yield _verdict([above, below], intercept)


def _one_class(settings: dict[str, Any], split: Split, answer: Answer) -> Iterator[Verdict]:
    """Alphas that sum to less than 1 are scaled up to it, so tol is never looser than LIBSVM's."""
    beta, outputs, intercept = _only_machine(settings, split, answer)
    total = settings["nu"] * len(beta)
    scale = min(total, 1)
    yield _verdict([Group(beta / scale, outputs / scale, 0, 0, 1 / scale, total / scale)], intercept / scale)


MACHINES: dict[str, Callable[[dict[str, Any], Split, Answer], Iterator[Verdict]]] = {
    "SVC": _svc,
    "NuSVC": _nu_svc,
    "SVR": _svr,
    "NuSVR": _nu_svr,
    "OneClassSVM": _one_class,
}
