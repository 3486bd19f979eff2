"""Each formulation, stated as data for one dual problem.

    minimise ½ βᵀ(K + ridge)β + linearᵀβ   with lower ≤ β ≤ upper, and the sum of each group fixed.

For a classifier β = y·alpha. The gradient that solvers keep is that of the *maximised* form,
g = -linear - (K + ridge)β, so a variable wants to rise where g is high and to fall where it is low.
"""

import math
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Dual:
    rows: np.ndarray  # The kernel's row for each variable.
    linear: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    ridge: np.ndarray
    start: np.ndarray  # Feasible; it fixes each group's sum.
    split: int = 0  # If not 0, the variables from here on are a second group.
    unit: float = 1.0  # tol is in this unit.
    # If set, the solution is to be divided by its `margin`, which is then the unit of tol; and the classes
    # count as inseparable once ‖w‖ has fallen to this.
    least_norm: float | None = None
    # If set, the second half of the variables are the first half's twins, across a tube of this half-width.
    tube: float | None = None

    @property
    def own_rows(self) -> np.ndarray:
        """`rows`, without those of twins."""
        return self.rows if self.tube is None else self.rows[: len(self.rows) // 2]


def margin(levels: list[float]) -> float:
    """Half the distance between two groups' gradients: rho for nu-SVC, epsilon for nu-SVR."""
    return (levels[0] - levels[-1]) / 2


# Classes count as inseparable when their hulls lie closer than this share of the data's radius.
LEAST_SEPARATION = 1e-4


def c_svc(rows: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> Dual:
    """½‖w‖² + Σ cost × slack."""
    bounds, zeros = signs * costs, np.zeros(len(rows))
    return Dual(rows, -signs, np.minimum(bounds, 0), np.maximum(bounds, 0), ridge=zeros, start=zeros)


def epsilon_svr(rows: np.ndarray, targets: np.ndarray, costs: np.ndarray, epsilon: float) -> Dual:
    """Two variables for each row: one pulls f up to the tube's floor, the other down to its ceiling."""
    sides = c_svc(np.tile(rows, 2), np.repeat([1.0, -1.0], len(rows)), np.tile(costs, 2))
    return replace(sides, linear=np.concatenate([epsilon - targets, -epsilon - targets]), tube=float(epsilon))


def with_squared_slack(dual: Dual) -> Dual:
    """Σ cost × slack² in place of Σ cost × slack: the bounds become a ridge."""
    lower, upper = np.where(dual.lower < 0, -np.inf, 0), np.where(dual.upper > 0, np.inf, 0)
    return replace(dual, lower=lower, upper=upper, ridge=0.5 / (dual.upper - dual.lower))


def with_loss(dual: Dual, loss: str) -> Dual:
    return with_squared_slack(dual) if loss == "squared_hinge" else dual


def with_offsets(dual: Dual, offsets: np.ndarray | None) -> Dual:
    """For an f that adds a given number at each row. A regression's two variables for a row both get it."""
    return dual if offsets is None else replace(dual, linear=dual.linear + np.resize(offsets, len(dual.linear)))


def nu_svc(rows: np.ndarray, signs: np.ndarray, costs: np.ndarray, nu: float, radius: float) -> Dual:
    """The nearest points of the two classes' reduced hulls. Negative rows come first."""
    return _nearest_points(rows, signs, costs, nu * costs.sum() / 2, radius)


def hard_margin(rows: np.ndarray, signs: np.ndarray, radius: float) -> Dual:
    """The nearest points of the two classes' hulls. Unlike C = ∞, this has a solution even if they overlap."""
    return _nearest_points(rows, signs, np.full(len(rows), np.inf), 1.0, radius)


def nu_svr(rows: np.ndarray, targets: np.ndarray, costs: np.ndarray, nu: float) -> Dual:
    """epsilon-SVR with each side's sum fixed; epsilon is then the multiplier of that constraint."""
    filled = _fill(costs, nu * costs.sum() / 2)
    start = np.concatenate([filled, -filled])
    return replace(epsilon_svr(rows, targets, costs, 0.0), start=start, split=len(rows), tube=None)


def one_class(rows: np.ndarray, costs: np.ndarray, nu: float) -> Dual:
    """The point of the reduced hull nearest the origin. A small sum makes every gradient small, so tol too."""
    total, zeros = nu * float(costs.sum()), np.zeros(len(rows))
    return Dual(rows, zeros, zeros, costs, zeros, start=_fill(costs, total), unit=min(total, 1.0))


def started_from(dual: Dual, earlier: Dual, beta: np.ndarray) -> Dual:
    """`dual`, starting at the solution of the same problem with a smaller C."""
    at_bound = (beta != 0) & ((beta == earlier.lower) | (beta == earlier.upper))
    if 2 * np.count_nonzero(at_bound) <= np.count_nonzero(beta):
        start = beta  # Mostly free: the solution has all but stopped growing with C.
    else:
        bounds = dual.lower + dual.upper  # One of the two is 0.
        start = np.where(at_bound, bounds, beta * (bounds / (earlier.lower + earlier.upper)))
    return replace(dual, start=np.clip(start, dual.lower, dual.upper))


def _nearest_points(rows: np.ndarray, signs: np.ndarray, costs: np.ndarray, total: float, radius: float) -> Dual:
    split = int(np.count_nonzero(signs < 0))
    start = np.concatenate([-_fill(costs[:split], total), _fill(costs[split:], total)])
    least_norm = LEAST_SEPARATION * radius * math.sqrt(total * min(total, float(np.median(costs))))
    return replace(
        c_svc(rows, signs, costs), linear=np.zeros(len(rows)), start=start, split=split, least_norm=least_norm
    )


def _fill(bounds: np.ndarray, total: float) -> np.ndarray:
    """The first variables at their bounds, up to a sum of `total`."""
    before = np.concatenate([[0.0], np.cumsum(bounds[:-1])])
    return np.asarray(np.clip(total - before, 0, bounds))
