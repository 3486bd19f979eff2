"""Newton steps on the free variables: the cure when pair steps crawl along a narrow valley, as at large C."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

from svm_core.solvers.smo.variables import Variables

# Of the Hessian's largest entry. It starts at some dozens of roundings, and grows fast, as each try factorises.
_FIRST_DAMPING, _DAMPING_GROWTH = 1e-14, 100


@np.errstate(over="ignore", invalid="ignore")  # A step that overflows fails the test of its slope.
def settle(hessian: np.ndarray, free: Variables, check: Callable[[], None]) -> int:
    """Move `free.beta` to the optimum, pinning each variable that meets a bound. Returns the steps taken."""
    beta, gradient = free.beta, free.gradient.copy()
    # root @ root.T is the inverse Hessian, restricted to the directions that are still allowed.
    root = _inverse_root(hessian)
    moving = np.ones(len(beta), np.bool_)
    for group in free.groups:
        root = _forbid(root, root[group].sum(axis=0))
    for steps in range(1, len(beta)):
        check()
        _remove_means(gradient, moving, free.groups)
        direction = root @ (gradient @ root) * moving
        _remove_means(direction, moving, free.groups)  # Rounding must not break the sums.
        bend = hessian @ direction
        slope, curvature = gradient @ direction, direction @ bend
        if not (slope > 0 and np.isfinite(curvature)):
            return steps
        ahead = np.where(direction > 0, free.upper, free.lower)
        room = np.divide(ahead - beta, direction, out=np.full(len(beta), np.inf), where=direction != 0)
        first = int(room.argmin())
        length = min(room[first], slope / curvature if curvature > 0 else np.inf)
        if length == np.inf:
            return steps
        np.clip(beta + length * direction, free.lower, free.upper, out=beta)
        if length < room[first]:
            return steps
        gradient -= length * bend
        beta[first], moving[first] = ahead[first], False
        root = _forbid(root, root[first].copy())
    return len(beta)


def _inverse_root(hessian: np.ndarray) -> np.ndarray:
    """Of the Hessian plus the least damping that lets it factorise: it is often singular, or indefinite."""
    damping = _FIRST_DAMPING * len(hessian) ** 0.5 * (np.abs(hessian).max() or 1.0)
    while True:
        factor, failed = lapack.dpotrf(hessian + damping * np.eye(len(hessian)), overwrite_a=True)
        if not failed:
            return np.asarray(lapack.dtrtri(factor, overwrite_c=True)[0])
        damping *= _DAMPING_GROWTH


def _forbid(root: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Project out one constraint, given as its normal times `root`."""
    if not (squared_norm := normal @ normal) > 0:
        return root
    return np.asarray(blas.dger(-1 / squared_norm, root @ normal, normal, a=root, overwrite_a=True))


def _remove_means(values: np.ndarray, moving: np.ndarray, groups: list[slice]) -> None:
    for group in groups:
        part, mask = values[group], moving[group]
        part -= mask * (part @ mask / max(np.count_nonzero(mask), 1))
