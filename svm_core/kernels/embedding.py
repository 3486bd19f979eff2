"""The learned part of a kernel: K(x, z) = named(J(x), J(z)) + A(x) · A(z), where J and A are sums of curves."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_matrix
from svm_core.kernels.curves import Curves, Knots, list_hats
from svm_core.runtime.compiled.jit import inlined, jit

SparseRows = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR: starts, columns and values.


@dataclass(frozen=True, eq=False)
class Embedding:
    curves: Curves
    joint: sparse.csr_array  # basis × dimensions. The named kernel sees basis(x) @ joint.
    additive: sparse.csr_array  # basis × dimensions, perhaps none. Adds the linear kernel of basis(x) @ additive.
    # If given, part p is the joint dimensions from part_starts[p] to part_starts[p + 1]. The named kernel then sees
    # each part alone, and their values are averaged by `shares`, which sum to 1.
    part_starts: np.ndarray | None = None
    shares: np.ndarray = field(default_factory=partial(np.ones, 1))

    @property
    def bounds(self) -> np.ndarray:
        """`part_starts`, for a lone part too."""
        return np.array([0, self.joint.shape[1]] if self.part_starts is None else self.part_starts, np.int64)

    @property
    def parts(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bounds.tolist())]

    def joint_points(self, rows: Matrix) -> Matrix:
        return BasisMap(self.curves, self.joint)(rows)

    def additive_points(self, rows: Matrix) -> Matrix:
        return BasisMap(self.curves, self.additive)(rows)

    def collapsed(self, vectors: Matrix, coefficients: Matrix) -> sparse.csr_array:
        """basis × machines: w, such that the additive part of each machine's value is basis(x) @ w."""
        return sparse.csr_array(self.additive @ (self.additive.T @ (self.curves.basis(vectors).T @ coefficients)))

    def narrowed(self, kept: np.ndarray) -> "Embedding":
        """For rows of only the `kept` columns, which ascend and include those with curves."""
        size, curves = self.joint.shape[0], self.curves
        terms = np.append(kept, np.arange(size - len(curves.knots), size))
        joint, additive = self.joint[terms], self.additive[terms]
        dimensions = np.union1d(joint.indices, self.bounds[:-1])  # No part is left empty.
        curves = replace(curves, columns=np.searchsorted(kept, curves.columns))
        part_starts = np.searchsorted(dimensions, self.bounds)
        return Embedding(
            curves, joint[:, dimensions], additive[:, np.unique(additive.indices)], part_starts, self.shares
        )


class BasisMap:
    """rows → basis(rows) @ weights, which is as dense or sparse as the rows. No row's result depends on another."""

    def __init__(self, curves: Curves, weights: sparse.csr_array) -> None:
        self._curves, self._weights = curves, sparse.csr_array(weights, dtype=np.float64)
        starts, columns, values = self._weights.indptr, self._weights.indices, self._weights.data
        self._flat = starts.astype(np.uint64), columns.astype(np.uint32), values.copy()
        self._size, self._width = weights.shape

    def __call__(self, rows: Matrix) -> Matrix:
        return self.with_sums(rows, np.empty((self._size, 0)))[0]

    def with_sums(self, rows: Matrix, more: Matrix) -> tuple[Matrix, Matrix]:
        """And basis(rows) @ more, in the same pass. `more` must be dense if the rows are."""
        if not isinstance(rows, np.ndarray):
            basis = self._curves.basis(rows)
            return as_matrix(basis @ self._weights), basis @ more
        out, sums = np.zeros((len(rows), self._width)), np.zeros((len(rows), more.shape[1]))
        _map_dense(as_matrix(rows), self._curves.compiled, self._flat, more, out, sums)
        return out, sums


@inlined
def add_row(weights: SparseRows, row: int, factor: float, out: np.ndarray) -> None:
    starts, columns, values = weights
    for entry in range(starts[row], starts[row + 1]):
        out[columns[entry]] += factor * values[entry]


@partial(jit, _nrt=True)
def _map_dense(
    rows: np.ndarray, curves: Knots, weights: SparseRows, more: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    most = rows.shape[1] + 2 * len(curves[0])
    _map_rows(rows, curves, weights, more, np.empty(most, np.uint32), np.empty(most), out, sums)


@jit
def _map_rows(
    rows: np.ndarray,
    curves: Knots,
    weights: SparseRows,
    more: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`places` and `values` have room for the basis of one row."""
    for row in range(len(rows)):
        cells, point, own, count = rows[row], out[row], sums[row], np.uint64(0)
        for column in range(len(cells)):
            places[count], values[count] = column, cells[column]
            count += np.uint64(cells[column] != 0)
        count = list_hats(cells, curves, len(cells), places, values, count)
        for term in range(count):
            add_row(weights, places[term], values[term], point)
        if len(own) == 1:  # The sum stays in a register.
            total = 0.0
            for term in range(count):
                total += values[term] * more[places[term], 0]
            own[0] = total
        elif len(own):
            for term in range(count):
                value, factors = values[term], more[places[term]]
                for machine in range(len(own)):
                    own[machine] += value * factors[machine]
