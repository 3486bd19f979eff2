"""Numbers as half rank and half softly clipped value: outliers lose their pull, and distances in the tails survive."""

import math
from dataclasses import dataclass

import numpy as np

from svm_core.data.matrix import Matrix, as_dense, as_matrix
from svm_core.errors import InvalidSetting
from svm_core.features.scaling import LEAST_SPREAD, Scaling, stays_sparse, usual_values
from svm_core.features.warp import N_KNOTS, warp

_UNCLIPPED_DEVIATIONS = 1.5  # Within this many of the median, the soft clip is nearly straight.
_RANK_DEVIATION = 12**-0.5  # Of ranks from 0 to 1.
_MOST_FILLED = 50_000_000  # Cells of wide sparse rows: 400 MB.
_MOST_COLUMNS = 100_000  # Their knots take 50 MB.


@dataclass(frozen=True)
class RobustScaling(Scaling):
    """`mean` holds the medians. `offset` and `spread` apply to the sum of the two halves: see `warp`."""

    knots: np.ndarray  # For each column, values whose ranks are evenly spaced.
    rises: np.ndarray  # Of the rank's half, from one knot to the next.
    widths: np.ndarray  # Of the soft clip.
    gappy: np.ndarray  # The columns that had empty cells in training.

    @property
    def flagged(self) -> np.ndarray:
        return self.gappy

    @property
    def shifts(self) -> bool:
        return True

    def apply(self, cells: Matrix, *, has_gaps: bool = False) -> Matrix:
        cells = as_matrix(cells if isinstance(cells, np.ndarray) else cells.toarray())
        scaled = np.zeros((len(cells), len(self.mean) + len(self.gappy)))
        warp(cells, self.knots, self.rises, self.mean, self.widths, self.offset, self.spread, scaled)
        if has_gaps:
            scaled[:, len(self.mean) :] = np.isnan(cells)[:, self.gappy]
        return scaled

    def scaled(self, column: int, values: np.ndarray) -> np.ndarray:
        parts = self.knots, self.rises, self.mean, self.widths, self.offset, self.spread
        return _warped(values, *(part[column] for part in parts))

    def unscaled(self, column: int, values: np.ndarray) -> np.ndarray:
        """By bisection on the clipped half, which the rank's half exceeds by a bounded amount."""
        high = np.asarray(values * self.spread[column] + self.offset[column])
        low = high - self.rises[column] * (N_KNOTS - 1)

        def unclipped(clipped: np.ndarray) -> np.ndarray:
            return np.asarray(self.mean[column] + self.widths[column] * np.sinh(np.clip(clipped, -400, 400)))

        for _ in range(100):
            middle = (low + high) / 2
            is_below = self.scaled(column, unclipped(middle)) < values
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return unclipped(high)


def can_be_robust(cells: Matrix) -> bool:
    """Ranks leave no zeros, and each column stores its knots."""
    return cells.shape[1] <= _MOST_COLUMNS and not (stays_sparse(cells) and math.prod(cells.shape) > _MOST_FILLED)


def fit_robust(cells: Matrix, weights: np.ndarray, kernel: str) -> RobustScaling:
    n_rows, width = cells.shape
    if not can_be_robust(cells):
        raise InvalidSetting(
            f"scale 'robust' takes at most {_MOST_COLUMNS:,} columns and, as it fills in every zero, {_MOST_FILLED:,} "
            f"cells of wide sparse rows. These are {n_rows:,} rows of {width:,} columns. Use 'maxabs'."
        )
    is_sparse, counted = stays_sparse(cells), slice(None) if weights.all() else np.flatnonzero(weights)
    cells, weights = as_dense(cells), _exactly_summable(weights[counted])
    knots, numbers, gappy = np.empty((width, N_KNOTS)), np.empty((5, width)), []
    for column in range(width):
        levels, masses, empty = _levels(cells[counted, column], weights)
        knots[column], *numbers[:, column] = _fit_column(levels, masses, empty)
        gappy += [column] * bool(empty)
    rises, medians, widths, offsets, spreads = numbers
    low, high = usual_values(knots[:, 0], knots[:, -1], is_sparse=is_sparse)
    return RobustScaling(
        kernel, "robust", offsets, spreads, medians, low, high, knots, rises, widths, np.array(gappy, np.int64)
    )


def _exactly_summable(weights: np.ndarray) -> np.ndarray:
    """As whole numbers in the same proportions, whose sums cannot depend on the order of the rows."""
    return np.asarray(np.ceil(np.ldexp(weights, 52 - np.frexp(weights.max() * len(weights))[1])))


def _levels(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """A column's different values in order, the weight of each, and the weight of its empty cells."""
    if weights.min() == weights.max():  # Sorting alone is several times faster.
        values = np.sort(values)
    else:
        order = np.argsort(values := values.copy())
        values, weights = values[order], weights[order]
    n_known = int(np.searchsorted(values, np.nan))
    if not n_known:
        return np.zeros(1), np.ones(1), float(weights.sum())
    firsts = np.flatnonzero(np.append(True, values[1:n_known] != values[: n_known - 1]))
    return values[firsts] + 0.0, np.add.reduceat(weights[:n_known], firsts), float(weights[n_known:].sum())


def _fit_column(
    levels: np.ndarray, masses: np.ndarray, empty: float
) -> tuple[np.ndarray, float, float, float, float, float]:
    """Its knots, rise, median, width, offset and spread."""
    span, running = levels[-1] - levels[0], np.cumsum(masses)
    if span <= LEAST_SPREAD:
        return np.full(N_KNOTS, levels[0]), 0.0, levels[0], max(abs(levels[0]), 1.0), 0.0, 1.0
    lower, upper = (levels[np.searchsorted(running, running[-1] / 2, side)] for side in ("left", "right"))
    if len(levels) == 2:
        knots = np.linspace(levels[0], levels[1], N_KNOTS)
        first, second = _warped(levels, knots, 0.0, lower, span)
        return knots, 0.0, lower, span, first, second - first
    median, ranks = (lower + upper) / 2, (running - masses / 2) / running[-1]
    knots = np.maximum.accumulate(np.interp(np.linspace(ranks[0], ranks[-1], N_KNOTS), ranks, levels))
    width = _UNCLIPPED_DEVIATIONS * span * _moments((levels - median) / span, masses)[1]
    levels, masses = np.append(levels, median), np.append(masses, empty)
    clipped_deviation = _moments(np.arcsinh((levels - median) / width), masses)[1]
    rise = (ranks[-1] - ranks[0]) / (N_KNOTS - 1) * clipped_deviation / _RANK_DEVIATION
    return knots, rise, median, width, *_moments(_warped(levels, knots, rise, median, width), masses)


def _moments(values: np.ndarray, masses: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation."""
    total = masses.sum()
    mean = (masses * values).sum() / total
    return mean, math.sqrt((masses * (values - mean) ** 2).sum() / total)


def _warped(
    values: np.ndarray,
    knots: np.ndarray,
    rise: float,
    median: float,
    width: float,
    offset: float = 0,
    spread: float = 1,
) -> np.ndarray:
    """Of one column."""
    cells, out = as_matrix(np.reshape(values, (-1, 1))), np.empty((np.size(values), 1))
    rises, medians, widths, offsets, spreads = np.array([[rise], [median], [width], [offset], [spread]], np.float64)
    warp(cells, knots[None], rises, medians, widths, offsets, spreads, out)
    return out.reshape(np.shape(values))
