"""The compiled loop of robust scaling."""

import math

import numpy as np

from svm_core.runtime.compiled.jit import inlined, jit

N_KNOTS = 64  # A power of two, for a binary search of fixed length.
_LARGEST_SQUARED = 1e150


@inlined
def _asinh(value: float) -> float:
    """To an absolute error of one rounding. The library's, whose error is relative, takes five times as long."""
    if abs(value) > _LARGEST_SQUARED:
        return math.asinh(value)
    return math.copysign(math.log(abs(value) + math.sqrt(value * value + 1)), value)


@jit
def warp(
    cells: np.ndarray,
    knots: np.ndarray,
    rises: np.ndarray,
    medians: np.ndarray,
    widths: np.ndarray,
    offsets: np.ndarray,
    spreads: np.ndarray,
    out: np.ndarray,
) -> None:
    """(rise × a cell's place among its column's knots + asinh((cell - median) / width) - offset) / spread."""
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cell = medians[column] if math.isnan(cells[row, column]) else cells[row, column]
            knot, stride = 0, N_KNOTS // 2
            while stride:
                knot += stride * (knots[column, knot + stride] <= cell)
                stride //= 2
            place, below = float(knot), knots[column, knot]
            if knot < N_KNOTS - 1 and cell > below:
                place += (cell - below) / (knots[column, knot + 1] - below)
            clipped = _asinh((cell - medians[column]) / widths[column])
            out[row, column] = (rises[column] * place + clipped - offsets[column]) / spreads[column]
