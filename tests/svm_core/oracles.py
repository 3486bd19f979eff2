"""Right answers from the definitions, in plain float64. Nothing here imports svm_core."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import optimize
from scipy.spatial.distance import cdist
from sklearn import svm


def kernel_matrix(rows, others, kernel="rbf", gamma=None, degree=3, coef0=0.0, **_):
    match kernel:
        case "linear":
            return rows @ others.T
        case "poly":
            return (gamma * (rows @ others.T) + coef0) ** degree
        case "sigmoid":
            return np.tanh(gamma * (rows @ others.T) + coef0)
        case "rbf":
            return np.exp(-gamma * cdist(rows, others, "sqeuclidean"))
        case "matern":
            r = np.sqrt(3 * gamma) * cdist(rows, others)
            return (1 + r) * np.exp(-r)
        case "laplacian":
            return np.exp(-gamma * cdist(rows, others, "cityblock"))
        case "chi2":
            terms = ((row - others) ** 2 / np.maximum(row + others, 1e-300) for row in rows)
            return np.exp(-gamma * np.array([term.sum(axis=1) for term in terms]))
        case "intersection":
            return np.array([np.minimum(row, others).sum(axis=1) for row in rows])
        case "spectrum":
            counts = [Counter(t[i : i + degree] for i in range(len(t) - degree + 1)) for t in (*rows, *others)]
            kmers = sorted(set().union(*counts))
            spectra = np.array([[count[kmer] for kmer in kmers] for count in counts])
            spectra = spectra / np.linalg.norm(spectra, axis=1, keepdims=True)
            return spectra[: len(rows)] @ spectra[len(rows) :].T


@dataclass
class Task:
    """One machine's part of the data: its rows, their targets (±1 for classes) and their weights."""

    rows: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def tasks(labels, weights, settings):
    """One for each machine, in the model's order."""
    rows, task = np.flatnonzero(weights), settings.get("task", "classification")
    if task != "classification":
        return [Task(rows, np.ones(len(rows)) if task == "novelty" else labels[rows], weights[rows])]
    classes, by_class = np.unique(labels[rows]), settings.get("class_weight") or {}
    if by_class == "balanced":
        by_class = {str(c): weights.sum() / len(classes) / weights[labels == c].sum() for c in classes}
    weights = weights * [by_class.get(str(label), 1) for label in labels]
    if settings.get("multiclass") == "ovr" and len(classes) > 2:
        parts = [(rows, positive) for positive in classes]
    else:
        parts = [(rows[np.isin(labels[rows], pair)], pair[1]) for pair in combinations(classes, 2)]
    return [Task(part, np.where(labels[part] == positive, 1.0, -1.0), weights[part]) for part, positive in parts]


@dataclass
class Dual:
    """Maximise gain·α − ½ Σ ridge α² − ½ βᵀKβ over 0 ≤ α ≤ upper, where β = signs × α sums to `total`."""

    rows: np.ndarray
    signs: np.ndarray
    gain: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray
    total: float = 0.0

    @classmethod
    def of(cls, task, settings, C, epsilon):
        rows, targets, costs = task.rows, task.targets, C * task.weights
        if settings.get("task") == "novelty":
            return cls(rows, targets, 0 * costs, costs, 0 * costs, settings["nu"] * costs.sum())
        signs, gain = targets, np.ones(len(rows))
        if settings.get("task") == "regression":
            signs, costs = np.repeat([1.0, -1.0], len(rows)), np.tile(costs, 2)
            rows, gain = np.tile(rows, 2), signs * np.tile(targets, 2) - epsilon
        if settings.get("loss") == "squared_hinge":
            return cls(rows, signs, gain, np.inf * costs, 0.5 / costs)
        return cls(rows, signs, gain, costs, np.zeros(len(rows)))

    def alphas(self, coefficients):
        return np.maximum(self.signs * coefficients[self.rows], 0)

    def objective(self, alphas, sums):
        """`sums` is Σ coefficient × K for every row of the data."""
        return alphas @ (self.gain - self.ridge * alphas / 2 - self.signs * sums[self.rows] / 2)

    def edges(self, alphas, sums, among=True):
        """LIBSVM's m and M: the least and the most that b may be. Their difference is the gap."""
        wanted_b = self.signs * (self.gain - self.ridge * alphas) - sums[self.rows]
        below_bound, above_zero = alphas < self.upper * (1 - 1e-10), alphas > 0
        can_rise = np.where(self.signs > 0, below_bound, above_zero) & among
        can_fall = np.where(self.signs > 0, above_zero, below_bound) & among
        return wanted_b[can_rise].max(initial=-np.inf), wanted_b[can_fall].min(initial=np.inf)

    def optimum(self, kernel):
        """By a general solver, which knows nothing of SVMs."""
        hessian = np.outer(self.signs, self.signs) * kernel[np.ix_(self.rows, self.rows)] + np.diag(self.ridge)
        result = optimize.minimize(
            lambda alphas: (alphas @ (hessian @ alphas / 2 - self.gain), hessian @ alphas - self.gain),
            np.zeros(len(self.rows)),
            jac=True,
            method="SLSQP",
            bounds=optimize.Bounds(0, self.upper),
            constraints=optimize.LinearConstraint(self.signs, self.total, self.total),
            options={"ftol": 1e-10, "maxiter": 2000},
        )
        assert result.success, result.message
        return -result.fun


def libsvm_sums(task, kernel, settings):
    """Σ coefficient × K for every row of `kernel`. Unlike the alphas and b, these are unique."""
    C, nu = min(float(settings.get("C", 1)), 1e7), settings.get("nu")
    match settings.get("task"):
        case "novelty":
            estimator = svm.OneClassSVM(nu=nu)
        case "regression":
            estimator = svm.NuSVR(C=C, nu=nu) if nu else svm.SVR(C=C, epsilon=settings["epsilon"])
        case _:
            estimator = svm.NuSVC(nu=nu) if nu else svm.SVC(C=C)
    estimator.set_params(kernel="precomputed", tol=1e-8)
    estimator.fit(kernel[np.ix_(task.rows, task.rows)], task.targets, sample_weight=task.weights)
    return kernel[:, task.rows[estimator.support_]] @ estimator.dual_coef_[0]
