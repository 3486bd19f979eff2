"""Rows prepared for a kernel: centred, scaled by gamma and stripped of zeros.

Centring on the median keeps inner products from cancelling, and turns each column's commonest value into a
zero, which costs nothing. One-hot columns so stay cheap however they were scaled or stored.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, flat_rows, sample_of, shifted
from svm_core.kernels.formulas import PRODUCT, SQUARED_DIFFERENCE, Formula, Kernel
from svm_core.runtime.compiled.jit import jit, jit_reduction

_MEDIAN_SAMPLE, _WIDE = 101, 1024


class Points(NamedTuple):
    """Sparse rows. In the product form, the argument of K(i, j) is their product plus both offsets."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    offsets: np.ndarray

    def longest_row(self) -> int:
        return int((self.starts[1:] - self.starts[:-1]).max(initial=0))

    def astype(self, dtype: type) -> "Points":
        return Points(self.starts, self.columns, self.values.astype(dtype), self.offsets.astype(dtype))


@dataclass(frozen=True)
class Lift:
    """How rows become points, and the formula that then gives the kernel."""

    formula: Formula
    centre: np.ndarray
    factor: float = 1.0
    norm_weight: float = 0.0

    @classmethod
    def direct(cls, kernel: Kernel, n_columns: int) -> "Lift":
        """Term by term on the rows as they are: slower, but nothing cancels."""
        return cls(kernel.formula, np.zeros(n_columns))

    @classmethod
    def product(cls, kernel: Kernel, centre: np.ndarray) -> "Lift":
        formula = kernel.formula
        if formula.term == PRODUCT:
            return cls(formula, centre, math.sqrt(formula.scale))
        assert formula.term == SQUARED_DIFFERENCE
        # -‖x - z‖² / 2 = x·z - ‖x‖² / 2 - ‖z‖² / 2
        return cls(formula._replace(term=PRODUCT), centre, math.sqrt(-2 * formula.scale), -0.5)

    def offsets(self, squared_norms: np.ndarray) -> np.ndarray:
        if not self.norm_weight:
            return np.full(len(squared_norms), self.formula.constant / 2)
        return np.asarray(self.norm_weight * squared_norms)

    def points(self, matrix: Matrix, rows: np.ndarray) -> tuple[Points, np.ndarray]:
        """The points of those rows, and their squared norms."""
        if sparse.issparse(matrix):
            starts, columns, values = flat_rows(shifted(matrix[rows], self.centre) * self.factor)
        else:
            # Pages that are never written take no memory.
            most = len(rows) * matrix.shape[1]
            starts, columns, values = (np.zeros(len(rows) + 1, np.uint64), np.empty(most, np.uint32), np.empty(most))
            compress(matrix, rows, self.centre, self.factor, starts, columns, values)
            columns, values = columns[: starts[-1]], values[: starts[-1]]
        return self._finish(starts, columns, values)

    def dense_points(self, matrix: Matrix, rows: np.ndarray) -> tuple[Points, np.ndarray]:
        """As `points`, but with every column kept, in order and unlisted."""
        dense = as_dense(matrix[rows])
        dense -= self.centre
        dense *= self.factor
        return self._finish(*flat_rows(dense))

    def _finish(self, starts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> tuple[Points, np.ndarray]:
        squared_norms = np.empty(len(starts) - 1)
        sum_squares(starts, values, squared_norms)
        return Points(starts, columns, values, self.offsets(squared_norms)), squared_norms


def choose_centre(kernel: Kernel, matrix: Matrix, rows: np.ndarray) -> np.ndarray:
    """Each column's median over a sample of `rows`, if the kernel allows a shift. No outlier drags it."""
    centre = np.zeros(matrix.shape[1])
    if kernel.name in ("linear", "rbf", "matern") and kernel.embedding is None:
        sample = matrix[sample_of(rows, _MEDIAN_SAMPLE)]
        middle = sample.shape[0] // 2
        filled = np.flatnonzero((sample != 0).sum(axis=0) >= max(middle, 1))
        centre[filled] = np.sort(as_dense(sample[:, filled]), axis=0)[middle]
        # Shifting wide sparse rows is costly, and gains nothing if they lie about the origin anyway, as text does.
        if sparse.issparse(matrix) and len(centre) > _WIDE:
            centre *= centre @ centre > 0.9 * np.median(sample.power(2).sum(axis=1))
    return centre


@jit
def compress(
    matrix: np.ndarray,
    rows: np.ndarray,
    centre: np.ndarray,
    factor: float,
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    end = np.uint64(0)
    for position in range(len(rows)):
        row = matrix[rows[position]]
        for column in range(len(row)):
            # Writing every value and keeping some spares a branch that cannot be predicted.
            value = row[column] - centre[column]
            columns[end], values[end] = column, value * factor
            end += np.uint64(value != 0)
        starts[position + 1] = end


@jit_reduction
def sum_squares(starts: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry] * values[entry]
        sums[row] = total
