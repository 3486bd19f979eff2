"""The optimality (KKT) conditions of the dual, and the `Solution` that they certify.

β is optimal when, in each group, no variable that can rise has a higher gradient than one that can fall.
The gap is the largest such difference.
"""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from svm_core.compiled.jit import jit_reduction
from svm_core.monitor import Report
from svm_core.problems import Dual

# One step of a textbook solver; `summary.TraceStep` explains it. i and j are rows of the kernel matrix.
TRACE = np.dtype(
    [(name, np.int64) for name in ("step", "i", "j")]
    + [(name, np.float64) for name in ("L", "H", "eta", "alpha_i", "alpha_j", "b", "objective")]
)


class Status(Enum):
    CONVERGED = "it converged"
    STEP_LIMIT = "it reached its limit of steps. Raise max_iter, scale the columns, or lower C"
    NO_MARGIN = "the classes leave no margin"
    STALLED = (
        "its sums overflow the digits of float64, so no step helps. "
        "Scale the columns, lower C, gamma or degree, or raise tol"
    )


@dataclass(frozen=True)
class Limits:
    tol: float
    max_steps: int | None = None
    n_threads: int = 1
    seed: int = 0
    report: Report = lambda fraction: None  # Call it often: it raises to cancel.


@dataclass(frozen=True)
class Solution:
    status: Status
    beta: np.ndarray
    levels: list[float]  # The multiplier of each group's sum: the gradient that its free variables share.
    high: float  # The highest gradient of a variable that can rise, in the last group.
    gap: float
    objective: float  # Of the maximised dual.
    steps: int
    trace: np.ndarray = field(default_factory=lambda: np.empty(0, TRACE))  # The textbook solvers' steps.


def groups(count: int, split: int) -> list[slice]:
    return [slice(0, split), slice(split, count)] if 0 < split < count else [slice(0, count)]


@jit_reduction
def extremes(
    gradient: np.ndarray, beta: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[float, float]:
    """The highest gradient among the variables that can rise, and the lowest among those that can fall."""
    high, low = -np.inf, np.inf
    for k in range(len(gradient)):
        g = gradient[k]
        rising, falling = g if beta[k] < upper[k] else -np.inf, g if beta[k] > lower[k] else np.inf
        high, low = rising if rising > high else high, falling if falling < low else low
    return high, low


def level(gradient: np.ndarray, free: np.ndarray, high: float, low: float) -> float:
    """A group's multiplier: the gradient that its free variables share, or else the middle of what is allowed."""
    witnesses = gradient[free]
    if not len(witnesses):
        witnesses = np.array([edge for edge in (high, low) if np.isfinite(edge)] or [0.0])
    return min(max(float(witnesses.sum() / len(witnesses)), min(low, high)), max(low, high))


def conclude(dual: Dual, beta: np.ndarray, gradient: np.ndarray, status: Status, steps: int) -> Solution:
    free = (beta > dual.lower) & (beta < dual.upper)
    levels, gap = [], 0.0
    for group in groups(len(beta), dual.split):
        high, low = extremes(gradient[group], beta[group], dual.lower[group], dual.upper[group])
        gap = max(gap, high - low)
        # Two groups merge into one model, whose gap is the wider of theirs only if both are centred.
        levels.append(level(gradient[group], free[group] & (not dual.split), high, low))
    return Solution(status, beta, levels, high, gap, float(beta @ (gradient - dual.linear)) / 2, steps)
