"""The terms from which any piecewise linear curve of a column can be summed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, as_matrix
from svm_core.runtime.compiled.jit import inlined, jit

Knots = tuple[np.ndarray, np.ndarray, np.ndarray]  # The fields of `Curves`, as compiled code takes them.


@dataclass(frozen=True, eq=False)
class Curves:
    """Each listed column has a hat at each of its knots: 1 there, and falling to 0 at the knots on either side.

    So a column's hats sum to 1, at most two of them are not 0, and beyond the end knots they stay flat.
    """

    columns: np.ndarray
    starts: np.ndarray  # knots[starts[i]:starts[i + 1]] ascend, and belong to columns[i].
    knots: np.ndarray

    @classmethod
    def none(cls) -> "Curves":
        return cls(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty(0))

    @cached_property
    def compiled(self) -> Knots:
        return self.columns.astype(np.int64), self.starts.astype(np.int64), self.knots.astype(np.float64)

    def basis(self, rows: Matrix) -> sparse.csr_array:
        """[rows | hats], with a column for each knot."""
        if not len(self.columns):
            return sparse.csr_array(rows)
        columns, starts, knots = self.compiled
        cells = as_matrix(as_dense(rows[:, columns]))
        places, heights = np.empty(2 * cells.size, np.int64), np.empty(2 * cells.size)
        _list_hats(cells, starts, knots, places, heights)
        ends = np.arange(len(cells) + 1) * 2 * len(columns)
        hats = sparse.csr_array((heights, places, ends), (len(cells), len(knots)))
        hats.eliminate_zeros()
        return sparse.hstack([sparse.csr_array(rows), hats], format="csr")


@inlined
def locate(value: float, knots: np.ndarray, first: int, last: int) -> tuple[int, int, float]:
    """The two of the knots `first` to `last` that lie around a value, and the height of the upper one's hat."""
    if not value > knots[first]:
        return first, first, 0.0
    if value >= knots[last]:
        return last, last, 0.0
    lower, count = first, last - first
    while count > 1:  # A bisection without a branch to mispredict.
        half = count // 2
        lower += half * (knots[lower + half] <= value)
        count -= half
    return lower, lower + 1, (value - knots[lower]) / (knots[lower + 1] - knots[lower])


@jit
def _list_hats(
    cells: np.ndarray, starts: np.ndarray, knots: np.ndarray, places: np.ndarray, heights: np.ndarray
) -> None:
    at = 0
    for row in range(len(cells)):
        for curve in range(cells.shape[1]):
            places[at], places[at + 1], share = locate(cells[row, curve], knots, starts[curve], starts[curve + 1] - 1)
            heights[at], heights[at + 1] = 1 - share, share
            at += 2
