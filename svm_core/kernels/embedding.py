"""The learned part of a kernel: K(x, z) = named(J(x), J(z)) + A(x) · A(z), where J and A are sums of curves."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_matrix
from svm_core.kernels.curves import Curves, Knots, list_hats
from svm_core.runtime.compiled.jit import inlined, jit
from svm_core.runtime.compiled.lanes import filled, load, store
from svm_core.runtime.compiled.scratch import aligned, whole_lanes

SparseRows = tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR: starts, columns and values.
_RUN = 64  # Rows whose basis is held at once.
_FEW_COLUMNS, _NO_STRIPS = 3, np.empty((0, 0, 1))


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
        self._width = weights.shape[1]

    def __call__(self, rows: Matrix) -> Matrix:
        if isinstance(rows, np.ndarray):
            return self.with_sums(rows, _NO_STRIPS)[0]
        return as_matrix(self._curves.basis(rows) @ self._weights)

    def with_sums(self, rows: np.ndarray, strips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """And, in the same pass, basis(rows) @ the matrix that `in_strips` has cut up, with its padding."""
        out, sums = np.zeros((len(rows), self._width)), np.empty((len(rows), len(strips) * strips.shape[2]))
        _map_dense(as_matrix(rows), self._curves.compiled, self._flat, strips, out, sums)
        return out, sums


def in_strips(weights: sparse.csr_array) -> np.ndarray:
    """strips × basis × columns. A strip has a `Lanes` of columns or, if there are few in all, just one."""
    width = whole_lanes(1, weights.dtype) if weights.shape[1] > _FEW_COLUMNS else 1
    entries, shape = weights.tocoo(), (-(-weights.shape[1] // width), weights.shape[0], width)
    strips = aligned(math.prod(shape) * weights.dtype.itemsize).view(weights.dtype).reshape(shape)
    strips[entries.col // width, entries.row, entries.col % width] = entries.data
    return np.asarray(strips)


@inlined
def add_row(weights: SparseRows, row: int | np.integer, factor: float, out: np.ndarray) -> None:
    starts, columns, values = weights
    for entry in range(starts[row], starts[row + 1]):
        out[columns[entry]] += factor * values[entry]


@partial(jit, _nrt=True)
def _map_dense(
    rows: np.ndarray, curves: Knots, weights: SparseRows, strips: np.ndarray, out: np.ndarray, sums: np.ndarray
) -> None:
    most = min(len(rows), _RUN) * (rows.shape[1] + 2 * len(curves[0]))
    basis = np.zeros(_RUN + 1, np.uint64), np.empty(most, np.uint32), np.empty(most)
    for first in range(0, len(rows), _RUN):
        run = slice(first, first + _RUN)
        _map_run(rows[run], curves, weights, basis, out[run])
        _sum_run(basis, strips, sums[run])


@jit
def _map_run(rows: np.ndarray, curves: Knots, weights: SparseRows, basis: SparseRows, out: np.ndarray) -> None:
    """It leaves the rows' basis in `basis`."""
    ends, places, values = basis
    for row in range(len(rows)):
        cells, point, end = rows[row], out[row], ends[row]
        for column in range(len(cells)):
            places[end], values[end] = column, cells[column]
            end += np.uint64(cells[column] != 0)
        ends[row + 1] = list_hats(cells, curves, len(cells), places, values, end)
        for term in range(ends[row], ends[row + 1]):
            add_row(weights, places[term], values[term], point)


@jit
def _sum_run(basis: SparseRows, strips: np.ndarray, sums: np.ndarray) -> None:
    """A strip stays in cache while the rows pass, and each sum in registers."""
    (ends, places, values), width = basis, strips.shape[2]
    for number, strip in enumerate(strips):
        for row in range(len(sums)):
            if width == 1:
                lone = 0.0
                for term in range(ends[row], ends[row + 1]):
                    lone += values[term] * strip[places[term], 0]
                sums[row, number] = lone
            else:
                total = filled(strip, 0.0)
                for term in range(ends[row], ends[row + 1]):
                    total += load(strip, places[term] * width) * values[term]
                store(sums[row], number * width, total)
