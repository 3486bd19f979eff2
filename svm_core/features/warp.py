"""The compiled loop of robust scaling."""

import math

import numpy as np

from svm_core.runtime.compiled.jit import jit

N_KNOTS = 64  # A power of two, for a binary search of fixed length.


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
            clipped = math.asinh((cell - medians[column]) / widths[column])
            out[row, column] = (rises[column] * place + clipped - offsets[column]) / spreads[column]
