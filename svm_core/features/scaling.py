"""Numeric columns: the mean fills an empty cell, and then x becomes (x - offset) / spread."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, as_matrix, with_values
from svm_core.errors import InvalidData
from svm_core.kernels.spread import Spread
from svm_core.params import NON_NEGATIVE_KERNELS

# `auto` leaves the columns alone while the widest range is within this many times the lower quartile.
_SIMILAR_RANGES = 10
# Sparse rows that are wider and emptier than this keep their zeros: they are divided, but not shifted.
_WIDE, _LEAST_DENSITY = 200, 0.1
LEAST_SPREAD = 1e-150  # A column that varies less is constant.
_PRODUCT_KERNELS = ("linear", "poly", "sigmoid")


@dataclass(frozen=True)
class Scaling:
    kernel: str
    method: str  # The plainest value of `scale` that gives this scaling.
    offset: np.ndarray
    spread: np.ndarray
    mean: np.ndarray
    low: np.ndarray  # A value below `low` or above `high` is far outside the training range.
    high: np.ndarray

    @property
    def flagged(self) -> np.ndarray:
        """The columns that get a second feature, after all the numbers: 1 for an empty cell, and else 0."""
        return np.empty(0, np.int64)

    @cached_property
    def shifts(self) -> bool:
        return bool(self.offset.any())

    def is_ordinary(self, cells: Matrix) -> bool:
        """Whether no cell is empty or far out."""
        if isinstance(cells, np.ndarray):
            return bool(np.count_nonzero((cells >= self.low) & (cells <= self.high)) == cells.size)
        return bool(((cells.data >= self.low[cells.indices]) & (cells.data <= self.high[cells.indices])).all())

    def oddities(self, cells: Matrix) -> dict[str, np.ndarray]:
        """For each kind of warning, how many cells of each column earn it."""
        if isinstance(cells, np.ndarray):
            far = (cells < self.low) | (cells > self.high)
            return {"empty_cells": np.isnan(cells).sum(axis=0), "out_of_range": far.sum(axis=0)}
        values, columns = cells.data, cells.indices
        far = (values < self.low[columns]) | (values > self.high[columns])
        return {"empty_cells": np.bincount(columns[np.isnan(values)]), "out_of_range": np.bincount(columns[far])}

    def apply(self, cells: Matrix, *, has_gaps: bool = False) -> Matrix:
        if has_gaps:
            cells = filled(cells, self.mean)
        check_domain(cells, self.kernel)
        if self.method == "none":
            return cells
        if not isinstance(cells, np.ndarray) and not self.shifts:
            return with_values(cells, cells.data / self.spread[cells.indices])
        scaled = as_dense(cells) - self.offset
        scaled /= self.spread
        # A value below the training minimum must not leave the kernel's domain.
        return np.maximum(scaled, 0, out=scaled) if self.kernel in NON_NEGATIVE_KERNELS else scaled

    def scaled_means(self) -> np.ndarray:
        """The features of a row whose every number is what fills an empty cell."""
        return np.ravel(self.apply(self.mean[None]))

    def scaled(self, column: int, values: np.ndarray) -> np.ndarray:
        """One column's values, from the user's units."""
        return np.asarray((values - self.offset[column]) / self.spread[column])

    def unscaled(self, column: int, values: np.ndarray) -> np.ndarray:
        """One column's values, back in the user's units."""
        return np.asarray(values * self.spread[column] + self.offset[column])


def stays_sparse(cells: Matrix) -> bool:
    is_wide = sparse.issparse(cells) and cells.shape[1] > _WIDE
    return bool(is_wide and cells.nnz < _LEAST_DENSITY * math.prod(cells.shape))


def filled(cells: Matrix, mean: np.ndarray) -> Matrix:
    if isinstance(cells, np.ndarray):
        return np.where(np.isnan(cells), mean, cells)
    return with_values(cells, np.where(np.isnan(cells.data), mean[cells.indices], cells.data))


def fit_scaling(
    cells: Matrix, weights: np.ndarray, method: str, kernel: str, *, mixed: bool, novelty: bool = False
) -> Scaling:
    """`mixed`: other features, of about size 1, will stand beside these."""
    if not weights.all():
        cells, weights = cells[weights > 0], weights[weights > 0]
    if sparse.issparse(cells) and not stays_sparse(cells):
        cells = cells.toarray()
    mean = (weights / weights.sum()) @ cells
    if len(gappy := np.flatnonzero(np.isnan(mean))):
        for column, values in zip(gappy, as_dense(cells[:, gappy]).T, strict=True):
            known = ~np.isnan(values)
            mean[column] = mean_and_deviation(values[known], weights[known])[0] if known.any() else 0
        cells = filled(cells, mean)
    lowest, highest = as_dense(cells.min(axis=0)), as_dense(cells.max(axis=0))
    ranges = highest - lowest
    alike = are_alike(ranges)
    if method == "auto" and novelty and kernel in _PRODUCT_KERNELS:
        method = "none" if alike and not mixed else "maxabs"  # Centred rows cannot be parted from the origin.
    elif method == "auto":
        method = _choose_method(cells, weights, kernel, lowest, highest, alike=alike, mixed=mixed)
    offset, spread = _offset_and_spread(cells, weights, method, lowest, highest)
    if method == "standard_except_flags":  # A rare flag, standardised, would outweigh the other columns.
        flags = np.isclose(ranges, 1)
        if flags.any():
            flags &= _spread(cells, weights).flag_shares > 0
        offset, spread = np.where(flags, lowest * (not sparse.issparse(cells)), offset), np.where(flags, 1, spread)
        method = method if flags.any() else "standard"
    if not offset.any() and (spread == 1).all():
        method = "none"
    low, high = usual_values(lowest, highest, is_sparse=sparse.issparse(cells))
    return Scaling(kernel, method, offset, spread, mean, low, high)


def are_alike(ranges: np.ndarray) -> bool:
    # Not interpolated: a quarter of the way from 1 to a million would be "similar" to a million.
    return not ranges.any() or ranges.max() <= _SIMILAR_RANGES * np.quantile(ranges[ranges > 0], 0.25, method="lower")


def usual_values(lowest: np.ndarray, highest: np.ndarray, *, is_sparse: bool) -> tuple[np.ndarray, np.ndarray]:
    """From each column's range in training, the bounds beyond which a value is far out."""
    ranges = highest - lowest
    # Among pixels or counts, a column that happened to vary little may vary as much as the others.
    widest = ranges.max(initial=0) if is_sparse or are_alike(ranges) else 0
    margin = np.where(ranges > 0, np.maximum(ranges, widest), np.maximum(np.abs(lowest), max(widest, 1)))
    return lowest - margin, highest + margin


def _choose_method(
    cells: Matrix,
    weights: np.ndarray,
    kernel: str,
    lowest: np.ndarray,
    highest: np.ndarray,
    *,
    alike: bool,
    mixed: bool,
) -> str:
    """What `auto` stands for. For the kernels that a shift of a column leaves alone, it leaves this alone too."""
    ranges, gaps = highest - lowest, np.maximum(lowest, -highest)  # A gap lies between 0 and a column's values.
    if sparse.issparse(cells):
        if alike or ranges.max() <= 2:
            return "none"
        return "minmax" if lowest.any() else "maxabs"
    if not alike or mixed:
        if kernel not in NON_NEGATIVE_KERNELS:
            return "standard_except_flags"
        return "minmax" if (gaps > ranges)[ranges > 0].any() else "maxabs"
    if kernel == "sigmoid":  # tanh is flat where the rows' products are mostly those of their means.
        mean, deviation = mean_and_deviation(cells, weights)
        return "standard_except_flags" if mean @ mean > deviation @ deviation else "none"
    # These measure from 0, so a far column drowns the others. Around the mean, an even power would lose the sign.
    return "minmax" if kernel in ("poly", "chi2") and (gaps > ranges.max(initial=0)).any() else "none"


def _offset_and_spread(
    cells: Matrix, weights: np.ndarray, method: str, lowest: np.ndarray, highest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    offset, spread = np.zeros(len(lowest)), np.ones(len(lowest))
    if method.startswith("standard") and sparse.issparse(cells):
        spread = np.sqrt(_spread(cells, weights).variances)
    elif method.startswith("standard"):
        offset, spread = mean_and_deviation(cells, weights)
    elif method == "minmax":
        offset, spread = offset if sparse.issparse(cells) else lowest, highest - lowest
    elif method == "maxabs":
        spread = np.maximum(-lowest, highest)
    return offset, np.where(spread > LEAST_SPREAD, spread, 1)


def _spread(cells: Matrix, weights: np.ndarray) -> Spread:
    return Spread.of(cells if sparse.issparse(cells) else as_matrix(cells), np.arange(len(weights)), weights)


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
    if kernel in NON_NEGATIVE_KERNELS and cells.size and cells.min() < 0:
        rows, columns, _ = sparse.find(cells < 0)
        raise InvalidData(
            f"Row {rows[0]}, column {columns[0]} is {cells[rows[0], columns[0]]:g}, "
            f"but the {kernel} kernel takes no negative values. "
            "Use it on counts or histograms, or choose another kernel."
        )
