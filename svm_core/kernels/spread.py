"""How the columns vary, wherever they lie. It sets the default width of a kernel of distances."""

from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import FlatRows, Matrix, as_dense, flat_rows
from svm_core.runtime.compiled.jit import jit


class Spread(NamedTuple):
    variances: np.ndarray
    # A flag is a column of just two values, 1 apart. This is the share of its higher one; 0 in any other column.
    flag_shares: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, rows: np.ndarray, weights: np.ndarray) -> "Spread":
        """Over `rows`, each counted by its weight."""
        # Measuring from one of the rows keeps the squares from cancelling.
        origin, sums = as_dense(matrix[rows[:1]])[0], np.zeros((5, matrix.shape[1]))
        total = _add_moments(flat_rows(matrix), rows, weights, origin, sums)
        listed, first, second, lowest, highest = sums
        zeros = total - listed
        zero = np.where(zeros > 0, -origin, 0)
        lowest, highest = np.minimum(lowest, zero), np.maximum(highest, zero)
        means = (first + zeros * zero) / total
        variances = np.maximum((second + zeros * zero**2) / total - means**2, 0)
        # For its mean and its range, no other column varies as much as one that lies wholly at its ends.
        most = (means - lowest) * (highest - means)
        flags = _are_close(highest - lowest, 1, 1e-5, 1e-8) & _are_close(variances, most, 1e-9, 1e-12)
        return cls(variances, np.where(flags, means - lowest, 0))

    def centred_variance(self, n_columns: int) -> float:
        """Of all cells together, once each flag is moved to 0 and 1, and each other column to a mean of 0."""
        mean_square = (self.variances.sum() + np.square(self.flag_shares).sum()) / n_columns
        return float(mean_square - (self.flag_shares.sum() / n_columns) ** 2)


def _are_close(values: np.ndarray, to: np.ndarray | float, relative: float, absolute: float) -> np.ndarray:
    """`np.isclose` takes longer than all the rest of a small table's spread."""
    return np.asarray(np.abs(values - to) <= absolute + relative * np.abs(to))


@jit
def _add_moments(flat: FlatRows, rows: np.ndarray, weights: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> float:
    """By column, over the listed cells: their weight, their first two moments and their extremes.

    Returns the rows' weight, summed in the same order as a full column's, so that the two are equal to the last bit.
    """
    total, listed, first, second, lowest, highest = 0.0, sums[0], sums[1], sums[2], sums[3], sums[4]
    for position in range(len(rows)):
        start, weight = flat.starts[rows[position]], weights[position]
        total += weight
        for entry in range(start, flat.starts[rows[position] + 1]):
            column = np.uint64(flat.columns[entry]) if len(flat.columns) else entry - start
            deviation = flat.values[entry] - origin[column]
            listed[column] += weight
            first[column] += weight * deviation
            second[column] += weight * deviation * deviation
            lowest[column], highest[column] = min(lowest[column], deviation), max(highest[column], deviation)
    return total
