"""The learned part of a kernel: K(x, z) = named(J(x), J(z)) + A(x) · A(z), where J and A are sums of curves."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_matrix
from svm_core.kernels.curves import Curves, Knots, locate
from svm_core.runtime.compiled.jit import inlined, jit

SparseRows = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR: starts, columns and values.


@dataclass(frozen=True, eq=False)
class Embedding:
    curves: Curves
    joint: sparse.csr_array  # basis × dimensions. The named kernel sees basis(x) @ joint.
    additive: sparse.csr_array  # basis × dimensions, perhaps none. Adds the linear kernel of basis(x) @ additive.

    def joint_points(self, rows: Matrix) -> Matrix:
        return BasisMap(self.curves, self.joint)(rows)

    def additive_points(self, rows: Matrix) -> Matrix:
        return BasisMap(self.curves, self.additive)(rows)


class BasisMap:
    """rows → basis(rows) @ weights, which is as dense or sparse as the rows. No row's result depends on another."""

    def __init__(self, curves: Curves, weights: sparse.csr_array) -> None:
        self._curves, self._weights = curves, sparse.csr_array(weights, dtype=np.float64)
        starts, columns, values = self._weights.indptr, self._weights.indices, self._weights.data
        self._flat = starts.astype(np.uint64), columns.astype(np.uint32), values.copy()

    def __call__(self, rows: Matrix) -> Matrix:
        if not isinstance(rows, np.ndarray):
            return as_matrix(self._curves.basis(rows) @ self._weights)
        out = np.zeros((len(rows), self._weights.shape[1]))
        _map_dense(as_matrix(rows), self._curves.compiled, self._flat, out)
        return out


@inlined
def add_row(weights: SparseRows, row: int, factor: float, out: np.ndarray) -> None:
    starts, columns, values = weights
    for entry in range(starts[row], starts[row + 1]):
        out[columns[entry]] += factor * values[entry]


@jit
def _map_dense(rows: np.ndarray, curves: Knots, weights: SparseRows, out: np.ndarray) -> None:
    (columns, starts, knots), width = curves, rows.shape[1]
    for row in range(len(rows)):
        cells, sums = rows[row], out[row]
        for column in range(width):
            if cells[column]:
                add_row(weights, column, cells[column], sums)
        for curve in range(len(columns)):
            lower, upper, share = locate(cells[columns[curve]], knots, starts[curve], starts[curve + 1] - 1)
            add_row(weights, width + lower, 1 - share, sums)
            add_row(weights, width + upper, share, sums)
