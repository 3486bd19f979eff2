"""The optimality (KKT) conditions of the dual, and the `Solution` that they certify.

β is optimal when, in each group, no variable that can rise has a higher gradient than one that can fall.
The gap is the largest such difference.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import partial

import numpy as np

from svm_core.runtime.compiled.jit import jit_reduction
from svm_core.runtime.progress import Report
from svm_core.solvers.dual import Dual

# These loops end sooner than another thread could take the GIL and hand it back.
_brief = partial(jit_reduction, nogil=False)

CERTAIN = 0.999  # Of tol: the rest is room for the rounding of whoever checks the gap.
FIRST_GAP = 2.0  # Of a classifier whose alphas are 0: its gradients are the labels, ±1.
NO_LIMIT = 2**62  # Of steps, for compiled loops, which count in int64.
# One step of a textbook solver; `summary.TraceStep` explains it. i and j are rows of the kernel matrix.
TRACE = np.dtype(
    [(name, np.int64) for name in ("step", "i", "j")]
    + [(name, np.float64) for name in ("L", "H", "eta", "alpha_i", "alpha_j", "b", "objective")]
)
_NO_TRACE = np.empty(0, TRACE)
_LONGEST_HISTORY = 512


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
    trace: np.ndarray = field(default_factory=lambda: _NO_TRACE)  # The textbook solvers' steps.
    history: Sequence[tuple[int, float]] = ()
    sums: np.ndarray | None = None  # Block SMO's Kβ for each variable, and below it bounds on the errors.


class History(list[tuple[int, float]]):
    """The steps so far and the gap, in the units of tol, at evenly spaced times that a solver measured it."""

    _seen, _stride = 0, 1

    def note(self, steps: int, gap: float) -> None:
        if self._seen % self._stride == 0 and math.isfinite(gap):
            self.append((steps, gap))
        self._seen += 1
        if len(self) > _LONGEST_HISTORY:
            del self[1::2]
            self._stride *= 2


def groups(count: int, split: int) -> list[slice]:
    return [slice(0, split), slice(split, count)] if 0 < split < count else [slice(0, count)]


@_brief
def extremes(gradient: np.ndarray, beta: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[float, float]:
    """The highest gradient among the variables that can rise, and the lowest among those that can fall."""
    high, low = -np.inf, np.inf
    for k in range(len(gradient)):
        g = gradient[k]
        rising, falling = g if beta[k] < upper[k] else -np.inf, g if beta[k] > lower[k] else np.inf
        high, low = rising if rising > high else high, falling if falling < low else low
    return high, low


@_brief
def level(
    gradient: np.ndarray, beta: np.ndarray, lower: np.ndarray, upper: np.ndarray, high: float, low: float
) -> float:
    """A group's multiplier: the gradient that its free variables share, or else the middle of its `extremes`."""
    total = count = 0.0
    for k in range(len(gradient)):
        free = (beta[k] > lower[k]) & (beta[k] < upper[k])
        total, count = total + (gradient[k] if free else 0.0), count + free
    if count:
        return min(max(total / count, min(low, high)), max(low, high))
    return low if high == -np.inf else high if low == np.inf else (high + low) / 2


def conclude(
    dual: Dual,
    beta: np.ndarray,
    gradient: np.ndarray,
    status: Status,
    steps: int,
    history: Sequence[tuple[int, float]] = (),
) -> Solution:
    levels, gap = [], 0.0
    for group in groups(len(beta), dual.split):
        state = gradient[group], beta[group], dual.lower[group], dual.upper[group]
        high, low = extremes(*state)
        gap = max(gap, high - low)
        # Two groups merge into one model, whose gap is the wider of theirs only if both are centred.
        centred = dual.split and math.isfinite(high - low)
        levels.append((high + low) / 2 if centred else level(*state, high, low))
    return Solution(status, beta, levels, high, gap, float(beta @ (gradient - dual.linear)) / 2, steps, history=history)


def progress(first_gap: float, gap: float, tol: float) -> float:
    """The share of the way from the first gap to tol, on a log scale."""
    if not tol < gap < first_gap:
        return float(gap <= tol)
    return math.log(first_gap / gap) / math.log(first_gap / tol)
