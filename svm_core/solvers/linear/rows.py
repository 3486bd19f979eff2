"""Products with chosen rows of the data, dense or sparse, read in place.

Every row ends in an unlisted 1, so a `plane` holds w and then b.
"""

import numpy as np

from svm_core.data.matrix import FlatRows
from svm_core.runtime.compiled.blas import add_gram
from svm_core.runtime.compiled.jit import inlined, jit_reduction


@inlined
def output(flat: FlatRows, row: int, plane: np.ndarray) -> float:
    """w·x + b."""
    start, stop, total = flat.starts[row], flat.starts[row + 1], 0.0
    if len(flat.columns):
        for entry in range(start, stop):
            total += flat.values[entry] * plane[flat.columns[entry]]
    else:
        for column in range(stop - start):
            total += flat.values[start + column] * plane[column]
    return float(total + plane[-1])


@inlined
def add_row(flat: FlatRows, row: int, weight: float, plane: np.ndarray) -> None:
    """To w alone."""
    start, stop = flat.starts[row], flat.starts[row + 1]
    if len(flat.columns):
        for entry in range(start, stop):
            plane[flat.columns[entry]] += weight * flat.values[entry]
    else:
        for column in range(stop - start):
            plane[column] += weight * flat.values[start + column]


@jit_reduction
def outputs(flat: FlatRows, rows: np.ndarray, plane: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(rows)):
        out[k] = output(flat, rows[k], plane)


@jit_reduction
def add_rows(flat: FlatRows, rows: np.ndarray, weights: np.ndarray, plane: np.ndarray) -> None:
    for k in range(len(rows)):
        if weights[k]:
            add_row(flat, rows[k], weights[k], plane)
            plane[-1] += weights[k]


@jit_reduction
def add_squares(flat: FlatRows, rows: np.ndarray, weights: np.ndarray, space: np.ndarray, out: np.ndarray) -> None:
    """Add Σ weight × x xᵀ to the lower triangle of `out`. Dense rows gather in `space`, by sign."""
    added = removed = 0
    for k in range(len(rows)):
        weight = weights[k]
        if not weight:
            continue
        start, stop = flat.starts[rows[k]], flat.starts[rows[k] + 1]
        if len(flat.columns):
            for entry in range(start, stop):
                column, scaled = flat.columns[entry], weight * flat.values[entry]
                for other in range(start, entry + np.uint64(1)):
                    partner = flat.columns[other]
                    out[max(column, partner), min(column, partner)] += scaled * flat.values[other]
                out[-1, column] += scaled
            out[-1, -1] += weight
            continue
        slot, root = space[0, added] if weight > 0 else space[1, removed], np.sqrt(abs(weight))
        for column in range(stop - start):
            slot[column] = root * flat.values[start + column]
        slot[-1], added, removed = root, added + (weight > 0), removed + (weight < 0)
        if added + removed == space.shape[1]:
            add_gram(space[0], added, 1.0, out)
            add_gram(space[1], removed, -1.0, out)
            added = removed = 0
    add_gram(space[0], added, 1.0, out)
    add_gram(space[1], removed, -1.0, out)
