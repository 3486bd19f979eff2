"""The terms from which any piecewise linear curve of a column can be summed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.matrix import FlatRows, Matrix, as_dense, as_matrix, flat_rows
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
        (n_rows, width), (columns, starts, knots) = rows.shape, self.compiled
        cells, most = as_matrix(as_dense(rows[:, columns])), rows.size + 2 * n_rows * len(columns)
        # Pages that are never written take no memory.
        ends, places, values = np.zeros(n_rows + 1, np.int64), np.empty(most, np.int64), np.empty(most)
        _list_basis(flat_rows(rows), cells, starts, knots, width, ends, places, values)
        return sparse.csr_array((values[: ends[-1]], places[: ends[-1]], ends), (n_rows, width + len(knots)))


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
def _list_basis(
    rows: FlatRows,
    cells: np.ndarray,
    starts: np.ndarray,
    knots: np.ndarray,
    width: int,
    ends: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
) -> None:
    """Every entry is written, and only those that are not 0 are kept."""
    end = 0
    for row in range(len(cells)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            places[end] = rows.columns[entry] if len(rows.columns) else entry - rows.starts[row]
            values[end] = rows.values[entry]
            end += rows.values[entry] != 0
        for curve in range(cells.shape[1]):
            lower, upper, share = locate(cells[row, curve], knots, starts[curve], starts[curve + 1] - 1)
            places[end], values[end] = width + lower, 1 - share
            end += share != 1
            places[end], values[end] = width + upper, share
            end += share != 0
        ends[row + 1] = end
