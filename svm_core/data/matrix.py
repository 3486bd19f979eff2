"""Rows of numbers, dense or sparse, and the one view through which compiled loops read both."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

# A C-contiguous float64 array, or a float64 `csr_array` with sorted columns and no stored zeros.
Matrix = Any


class FlatRows(NamedTuple):
    """Row r is `values[starts[r]:starts[r + 1]]`. A dense matrix lists no `columns`."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def as_matrix(rows: Any) -> Matrix:
    if type(rows) is np.ndarray and rows.dtype == np.float64 and rows.flags.carray:
        return rows  # As below, but soon enough for a single row.
    if not sparse.issparse(rows):
        return np.require(rows, np.float64, ["C", "W", "E"])
    matrix = sparse.csr_array(rows, dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def as_dense(matrix: Matrix) -> np.ndarray:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def with_values(matrix: Matrix, values: np.ndarray) -> Matrix:
    """A sparse matrix with other values in the same cells."""
    changed = sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
    changed.eliminate_zeros()
    return changed


def sample_of(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many, evenly spaced."""
    return rows[:: max(1, -(-len(rows) // most))].copy()


def column_variances(matrix: Matrix) -> np.ndarray:
    """For scaled columns: on those far from 0, the squares would cancel."""
    return np.asarray(np.maximum((matrix * matrix).mean(axis=0) - matrix.mean(axis=0) ** 2, 0))


def flat_rows(matrix: Matrix) -> FlatRows:
    if sparse.issparse(matrix):
        return FlatRows(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data)
    starts = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.uint64)
    return FlatRows(starts, np.empty(0, np.uint32), matrix.reshape(-1))


def shifted(matrix: Matrix, centre: np.ndarray, *, in_place: bool = False) -> Matrix:
    """`matrix - centre`; a sparse matrix fills in only the columns that move."""
    if not centre.any():
        return matrix
    if not sparse.issparse(matrix):
        return np.subtract(matrix, centre, out=matrix if in_place else None)
    moved = matrix - sparse.csr_array(np.ones((matrix.shape[0], 1))) @ sparse.csr_array(centre[None])
    moved.sort_indices()
    return moved
