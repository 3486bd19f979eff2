"""The state of a dual's variables during a solve, and the choice of which to work on."""

from dataclasses import dataclass

import numpy as np

from svm_core.runtime.compiled.jit import jit
from svm_core.solvers.certificate import extremes, groups, level
from svm_core.solvers.dual import Dual

Edges = list[tuple[float, float]]  # For each group, its `extremes`.

# A histogram ranks the violators in linear time. It spans a little more than the gap, to fill a block with near ones.
_BINS, _SPAN_OF_GAP = 1024, 1.5


@dataclass
class Variables:
    rows: np.ndarray
    # One array, so that a subset is one gather. `error` bounds what float32 has lost of the gradient.
    state: np.ndarray
    split: int

    def __post_init__(self) -> None:
        self.gradient, self.error, self.beta, self.lower, self.upper, self.ridge, self.linear = self.state
        self.groups = groups(len(self.rows), self.split)

    @classmethod
    def at_zero(cls, dual: Dual) -> "Variables":
        zeros = np.zeros(len(dual.rows))
        state = np.array([-dual.linear, zeros, zeros, dual.lower, dual.upper, dual.ridge, dual.linear])
        return cls(dual.rows, state, dual.split)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: np.ndarray) -> "Variables":
        """A copy of some variables; `indices` ascend."""
        split = int(np.searchsorted(indices, self.split)) if self.split else 0
        return Variables(self.rows[indices], self.state.take(indices, axis=1), split)

    def put(self, indices: np.ndarray, part: "Variables") -> None:
        self.state[:3, indices] = part.state[:3]

    def is_free(self, indices: np.ndarray | slice = slice(None)) -> np.ndarray:
        beta = self.beta[indices]
        return np.asarray((beta > self.lower[indices]) & (beta < self.upper[indices]))

    def levels(self, edges: Edges) -> list[float]:
        return [
            level(self.gradient[g], self.beta[g], self.lower[g], self.upper[g], *edge)
            for g, edge in zip(self.groups, edges, strict=True)
        ]

    def edges(self, shift: np.ndarray | None = None) -> Edges:
        gradient = self.gradient if shift is None else self.gradient + shift
        return [extremes(gradient[g], self.beta[g], self.lower[g], self.upper[g]) for g in self.groups]

    def reaching(self, edges: Edges, margin: np.ndarray | float) -> np.ndarray:
        """Which variables lie within `margin` of being in a violating pair."""
        rising, falling = self.gradient + margin, self.gradient - margin
        can_rise, can_fall = self.beta < self.upper, self.beta > self.lower
        for group, (high, low) in zip(self.groups, edges, strict=True):
            can_rise[group] &= rising[group] >= low
            can_fall[group] &= falling[group] <= high
        return np.asarray(can_rise | can_fall)

    def most_violating(self, edges: Edges, count: int, kept: np.ndarray) -> np.ndarray:
        """Up to `count` variables that are not `kept`, half wanting most to rise and half to fall."""
        taken = np.zeros(len(self), np.bool_)
        taken[kept] = True
        for g, (high, low) in zip(self.groups, edges, strict=True):
            if high > low:
                each, tally = count // (2 * len(edges)), np.empty(_BINS + 1, np.int64)
                bins = np.empty(g.stop - g.start, np.uint16)
                gradient, beta = self.gradient[g], self.beta[g]
                for bound, direction, top in ((self.upper, 1.0, high), (self.lower, -1.0, low)):
                    _take_top(gradient, beta, bound[g], direction, top, high - low, each, bins, tally, taken[g])
        taken[kept] = False
        return np.flatnonzero(taken)


@jit
def _take_top(
    gradient: np.ndarray,
    beta: np.ndarray,
    bound: np.ndarray,
    direction: float,
    top: float,
    gap: float,
    count: int,
    bins: np.ndarray,
    tally: np.ndarray,
    taken: np.ndarray,
) -> None:
    """Mark the `count` variables off their bound whose gradients lie nearest `top`, found by a histogram."""
    scale = direction * _BINS / (_SPAN_OF_GAP * gap)
    for k in range(len(gradient)):
        # Rounding up leaves bin 0 to the extreme itself, which must be taken for a round to make progress.
        distance = min(np.ceil((top - gradient[k]) * scale), _BINS)
        bins[k] = _BINS if (beta[k] == bound[k]) | taken[k] else np.int32(max(distance, 0))
    for number in range(_BINS):
        tally[number] = 0
    for number in bins:
        if number < _BINS:
            tally[number] += 1
    last = 0
    while last < _BINS - 1 and tally[last] < count:
        count -= tally[last]
        last += 1
    for k in range(len(bins)):
        if bins[k] <= last and (bins[k] < last or count > 0):
            count -= bins[k] == last
            taken[k] = True
