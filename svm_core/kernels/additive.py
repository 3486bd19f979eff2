"""The additive part of an embedding's kernel, A(x) · A(z), as basis(x) @ gram @ basis(z).

A column has several dimensions in A, but only two entries in the basis, so this form takes far less arithmetic.
"""

import copy
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.matrix import FlatRows, Matrix, flat_rows
from svm_core.kernels.embedding import Embedding, add_row
from svm_core.runtime.compiled.jit import inlined, jit
from svm_core.runtime.compiled.lanes import lane_count, load, store
from svm_core.runtime.compiled.scratch import scratch, whole_lanes


class AdditivePart:
    def __init__(self, embedding: Embedding, rows: Matrix) -> None:
        basis, weights = embedding.curves.basis(rows), sparse.csr_array(embedding.additive)
        occurs = np.bincount(basis.indices, minlength=basis.shape[1]) > 0
        used = np.flatnonzero(occurs & (np.diff(weights.indptr) > 0))
        basis, weights = basis[:, used], weights[used]
        gram = weights @ weights.T
        self._width, self._basis, self._gram = len(used), flat_rows(basis), flat_rows(gram)
        self._tile_values = self._basis.values
        self.terms = np.diff(basis.indptr)  # Of each row's products.
        # The terms of a value, without their signs, sum to at most sizes[i] × sizes[j].
        self.sizes = abs(basis) @ np.sqrt(gram.diagonal())

    def in_float32(self) -> "AdditivePart":
        """For tiles of float32. `multiply` stays in float64."""
        rounded = copy.copy(self)
        rounded._tile_values = self._basis.values.astype(np.float32)
        return rounded

    @cached_property
    def diagonal(self) -> np.ndarray:
        out = np.empty(len(self.terms))
        _diagonal(self._basis, self._gram, np.zeros(self._width), out)
        return out

    def add_to(self, tile: np.ndarray, targets: np.ndarray, sources: np.ndarray) -> None:
        """See `KernelMatrix.tile`."""
        panel = scratch("additive panel", self._width * whole_lanes(1, tile.dtype), tile.dtype)
        _add_to_tile(self._basis, self._gram, self._tile_values, targets, sources, np.zeros(self._width), panel, tile)

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        out = np.empty(len(targets))
        _multiply(self._basis, self._gram, targets, sources, weights, np.zeros((2, self._width)), out)
        return out


@inlined
def _dot(rows: FlatRows, row: int, dense: np.ndarray) -> float:
    total = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        total += rows.values[entry] * dense[rows.columns[entry]]
    return total


@inlined
def _add_image(basis: FlatRows, gram: FlatRows, row: int, image: np.ndarray) -> None:
    """The image of a row is gram @ basis[row]."""
    for entry in range(basis.starts[row], basis.starts[row + 1]):
        add_row(gram, np.intp(basis.columns[entry]), basis.values[entry], image)


@inlined
def _copy_image(basis: FlatRows, gram: FlatRows, row: int, image: np.ndarray, out: np.ndarray, stride: int) -> None:
    """Only the places that the image can fill, which in a wide basis are few. An empty `image` stands for zeros."""
    for entry in range(basis.starts[row], basis.starts[row + 1]):
        term = np.intp(basis.columns[entry])
        for at in range(gram.starts[term], gram.starts[term + 1]):
            out[np.uint64(gram.columns[at] * stride)] = image[gram.columns[at]] if len(image) else 0.0


@jit
def _diagonal(basis: FlatRows, gram: FlatRows, image: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        _add_image(basis, gram, row, image)
        out[row] = _dot(basis, row, image)
        _copy_image(basis, gram, row, image[:0], image, 1)


@jit
def _add_to_tile(
    basis: FlatRows,
    gram: FlatRows,
    values: np.ndarray,
    targets: np.ndarray,
    sources: np.ndarray,
    image: np.ndarray,
    panel: np.ndarray,
    tile: np.ndarray,
) -> None:
    """The images of a `Lanes` of targets lie in `panel`, which is all 0 between calls. The sources stream past."""
    width = lane_count(tile)
    for first in range(0, len(targets), width):
        rows = targets[first : first + width]
        for lane, row in enumerate(rows):
            _add_image(basis, gram, row, image)
            _copy_image(basis, gram, row, image, panel[lane:], width)
            _copy_image(basis, gram, row, image[:0], image, 1)
        for position, row in enumerate(sources):
            total = load(tile, position * tile.shape[1] + first)
            for entry in range(basis.starts[row], basis.starts[row + 1]):
                total += load(panel, basis.columns[entry] * width) * values[entry]
            store(tile, position * tile.shape[1] + first, total)
        for lane, row in enumerate(rows):
            _copy_image(basis, gram, row, image[:0], panel[lane:], width)


@jit
def _multiply(
    basis: FlatRows,
    gram: FlatRows,
    targets: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    zeros: np.ndarray,
    out: np.ndarray,
) -> None:
    summed, image = zeros[0], zeros[1]
    for position, row in enumerate(sources):
        add_row(basis, row, weights[position], summed)
    for term in range(len(image)):
        image[term] = _dot(gram, term, summed)
    for position, row in enumerate(targets):
        out[position] = _dot(basis, row, image)
