"""The terms from which any piecewise linear curve of a column can be summed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.matrix import FlatRows, Matrix, as_dense, as_matrix, flat_rows
from svm_core.runtime.compiled.jit import inlined, jit

Knots = tuple[np.ndarray, np.ndarray, np.ndarray]  # The fields of `Curves`, as compiled code takes them.
_TINY = float(np.finfo(np.float64).tiny)


@dataclass(frozen=True, eq=False)
class Curves:
    """Each listed column has a hat at each of its knots: 1 there, and falling to 0 at the knots on either side.

    So a column's hats sum to 1, at most two of them are not 0, and beyond the end knots they stay flat.
    """

    columns: np.ndarray
    starts: np.ndarray  # knots[starts[i]:starts[i + 1]] ascend, and belong to columns[i].
    knots: np.ndarray

    @classmethod
    def of(cls, columns: np.ndarray, knots: Sequence[np.ndarray]) -> "Curves":
        """From each column's own knots."""
        return cls(columns, np.cumsum([0, *map(len, knots)]), np.concatenate([np.empty(0), *knots]))

    @classmethod
    def none(cls) -> "Curves":
        return cls.of(np.empty(0, np.int64), [])

    @cached_property
    def compiled(self) -> Knots:
        return self.columns.astype(np.int64), self.starts.astype(np.int64), self.knots.astype(np.float64)

    def basis(self, rows: Matrix) -> sparse.csr_array:
        """[rows | hats], with a column for each knot."""
        (n_rows, width), (columns, starts, knots) = rows.shape, self.compiled
        cells, most = as_matrix(as_dense(rows[:, columns])), rows.size + 2 * n_rows * len(columns)
        # Pages that are never written take no memory.
        ends, places, values = np.zeros(n_rows + 1, np.int64), np.empty(most, np.int64), np.empty(most)
        _list_basis(flat_rows(rows), cells, (np.arange(len(columns)), starts, knots), width, ends, places, values)
        return sparse.csr_array((values[: ends[-1]], places[: ends[-1]], ends), (n_rows, width + len(knots)))


@inlined
def list_hats(
    cells: np.ndarray, curves: Knots, width: int, places: np.ndarray, values: np.ndarray, end: np.uint64
) -> np.uint64:
    """Append the hats of one row that are not 0, at `end`, and return the new end. No branch depends on a cell."""
    columns, starts, knots = curves
    for curve in range(len(columns)):
        first, last = np.uint64(starts[curve]), np.uint64(starts[curve + 1] - 1)
        value, lower = min(max(cells[columns[curve]], knots[first]), knots[last]), first
        for knot in range(first + np.uint64(1), last):  # Counting beats a bisection, whose turns are mispredicted.
            lower += np.uint64(knots[knot] <= value)
        upper = min(lower + np.uint64(1), last)
        share = (value - knots[lower]) / max(knots[upper] - knots[lower], _TINY)
        places[end], values[end] = np.uint64(width) + lower, 1 - share
        end += np.uint64(share != 1)
        places[end], values[end] = np.uint64(width) + upper, share
        end += np.uint64(share != 0)
    return end


@jit
def _list_basis(
    rows: FlatRows,
    cells: np.ndarray,
    curves: Knots,
    width: int,
    ends: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
) -> None:
    """`curves` are on the columns of `cells`. Every entry is written, and only those that are not 0 are kept."""
    end = np.uint64(0)
    for row in range(len(cells)):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            places[end] = rows.columns[entry] if len(rows.columns) else entry - rows.starts[row]
            values[end] = rows.values[entry]
            end += np.uint64(rows.values[entry] != 0)
        ends[row + 1] = end = list_hats(cells[row], curves, width, places, values, end)
