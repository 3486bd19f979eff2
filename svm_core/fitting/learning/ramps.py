"""Each number as ramps between its quantiles, so that a weighted sum of them is a curve."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.kernels.curves import Curves

_FOR_A_COLUMN, _IN_ALL = 8, 1000


@dataclass(frozen=True)
class Ramps:
    """Ramp k climbs from 0 to 1 as `columns[k]` goes from `feet[k]` up by `widths[k]`."""

    curves: Curves

    @classmethod
    def of(cls, matrix: Matrix, candidates: np.ndarray) -> "Ramps":
        """For those of the `candidates` columns that have more than two values."""
        count = min(_FOR_A_COLUMN, _IN_ALL // max(len(candidates), 1))
        found = [_knots(cells, count) for cells in as_dense(matrix[:, candidates]).T] if count > 1 else []
        curved = [at for at, knots in enumerate(found) if len(knots) > 2]
        return cls(Curves.of(candidates[curved], [found[at] for at in curved]))

    @cached_property
    def _first_knots(self) -> np.ndarray:
        return np.delete(np.arange(len(self.curves.knots)), self.curves.starts[1:] - 1)

    @cached_property
    def columns(self) -> np.ndarray:
        return np.repeat(self.curves.columns, np.diff(self.curves.starts) - 1)

    @cached_property
    def feet(self) -> np.ndarray:
        return np.asarray(self.curves.knots[self._first_knots])

    @cached_property
    def widths(self) -> np.ndarray:
        return np.asarray(self.curves.knots[self._first_knots + 1] - self.feet)

    def heights(self, cells: np.ndarray) -> np.ndarray:
        """`cells` has a column for each ramp."""
        return np.asarray(np.clip((cells - self.feet) / self.widths, 0, 1).astype(np.float32))

    def from_hats(self, *, centred: bool) -> sparse.csr_array:
        """knots × ramps: each ramp as a sum of hats. If `centred`, it is 0 at its column's middle knot."""
        starts = self.curves.starts
        curves = np.repeat(np.arange(len(starts) - 1), np.diff(starts) - 1)[:, None]
        knots, feet = starts[curves] + np.arange(_FOR_A_COLUMN + 1), self._first_knots[:, None]
        values = 1.0 * (knots > feet) - centred * ((starts[curves] + starts[curves + 1]) // 2 > feet)
        ramps, places = np.nonzero(values * (knots < starts[curves + 1]))
        return sparse.csr_array((values[ramps, places], (knots[ramps, places], ramps)), (starts[-1], len(curves)))


def _knots(cells: np.ndarray, count: int) -> np.ndarray:
    def quantiles(ordered: np.ndarray, count: int) -> np.ndarray:
        return np.asarray(ordered[np.linspace(0, len(ordered) - 1, count + 1).round().astype(np.intp)])

    levels = np.unique(ordered := np.sort(cells))
    if len(levels) <= count + 1:
        return levels
    knots = np.unique(quantiles(ordered, count))
    # Where one value fills most rows, the others would otherwise share one ramp.
    return knots if len(knots) > count // 2 + 1 else np.union1d(knots, quantiles(levels, count // 2))
