"""Scaling of numeric columns: (x - offset) / spread."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.errors import InvalidData
from svm_core.matrix import Matrix
from svm_core.params import NON_NEGATIVE_KERNELS
from svm_core.table import Table

# `auto` leaves the columns alone while the widest range is within this many times the lower quartile.
_SIMILAR_RANGES = 10


@dataclass(frozen=True)
class Scaling:
    kernel: str
    offset: np.ndarray
    spread: np.ndarray

    @cached_property
    def is_identity(self) -> bool:
        return not self.offset.any() and bool((self.spread == 1).all())

    def apply(self, table: Table) -> Matrix:
        cells = _numbers(table, self.kernel)
        if cells.shape[1] != len(self.offset):
            raise InvalidData(
                f"features row 0 has {cells.shape[1]} columns, but the model was trained on {len(self.offset)}. "
                "Send the same columns, in the same order."
            )
        if self.is_identity:
            return cells
        scaled = cells - self.offset
        scaled /= self.spread
        # A value below the training minimum must not leave the kernel's domain.
        return np.maximum(scaled, 0, out=scaled) if self.kernel in NON_NEGATIVE_KERNELS else scaled


def fit_scaling(table: Table, weights: np.ndarray, method: str, kernel: str) -> Scaling:
    cells = _numbers(table, kernel)
    offset, spread = np.zeros(cells.shape[1]), np.ones(cells.shape[1])
    if method == "none":
        return Scaling(kernel, offset, spread)
    if not weights.all():
        cells, weights = cells[weights > 0], weights[weights > 0]
    lowest, highest = cells.min(axis=0), cells.max(axis=0)
    ranges, chosen = highest - lowest, np.ones(len(offset), np.bool_)
    if method == "auto":
        if not ranges.any() or ranges.max() <= _SIMILAR_RANGES * np.quantile(ranges[ranges > 0], 0.25):
            return Scaling(kernel, offset, spread)
        method = "maxabs" if kernel in NON_NEGATIVE_KERNELS else "standard"
        chosen = ~((cells == 0) | (cells == 1)).all(axis=0)
    if method == "standard":
        offset, spread = mean_and_deviation(cells, weights)
    elif method == "minmax":
        offset, spread = lowest, ranges
    else:
        spread = np.maximum(-lowest, highest)
    return Scaling(kernel, np.where(chosen, offset, 0), np.where(chosen & (spread > 1e-150), spread, 1))


def mean_and_deviation(cells: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By column. Measured from the first row that counts, so a constant column's deviation is exactly 0."""
    shares, origin = weights / weights.sum(), cells[np.argmax(weights > 0)]
    deviations = cells - origin
    mean = np.einsum("i,i...", shares, deviations)
    deviations -= mean
    deviation = np.sqrt(np.einsum("i,i...,i...", shares, deviations, deviations))
    # The last bits depend on the order of the rows, and would change the model's folds. Drop them.
    grain = np.ldexp(1.0, np.frexp(deviation + 1e-150)[1] - 34)
    rounded_mean, rounded_deviation = np.round(np.array([origin + mean, deviation]) / grain) * grain
    return np.where(deviation > 0, rounded_mean, origin), rounded_deviation


def check_domain(cells: Matrix, kernel: str) -> None:
    if kernel in NON_NEGATIVE_KERNELS and cells.shape[0] and cells.min() < 0:
        rows, columns, _ = sparse.find(cells < 0)
        raise InvalidData(
            f"Row {rows[0]}, column {columns[0]} is {cells[rows[0], columns[0]]:g}, but the {kernel} kernel takes "
            "no negative values. Use it on counts or histograms, or choose another kernel."
        )


def _numbers(table: Table, kernel: str) -> Matrix:
    if isinstance(table.cells, tuple):
        raise InvalidData(
            f"features row 0 is a string, but the {kernel} kernel takes rows of numbers. "
            "Send numbers, or train on strings with kernel 'spectrum'."
        )
    check_domain(table.cells, kernel)
    return table.cells
