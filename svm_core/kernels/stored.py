"""The kernel matrix of a small problem, computed once for a search's run of Cs."""

from functools import cached_property

import numpy as np

from svm_core.kernels.matrices import Block, KernelMatrix, places_of, stored_block
from svm_core.runtime.compiled.scratch import aligned, whole_lanes

MOST_ROWS = 4096


class StoredMatrix(KernelMatrix):
    """`source`, with its values among `rows` kept. It serves the dual that has just those rows."""

    work_per_entry = 0.0

    def __init__(self, source: KernelMatrix, rows: np.ndarray) -> None:
        self._source, self._rows, self.dtype, self.n_rows = source, rows, source.dtype, source.n_rows
        self.stored_rows, width = len(rows), whole_lanes(len(rows), self.dtype)
        self._values = aligned(len(rows) * width * self.dtype.itemsize).view(self.dtype).reshape(len(rows), width)
        source.tile(rows, rows, self._values)
        self._position_of = np.empty(self.n_rows, np.intp)
        self._position_of[rows] = np.arange(len(rows))

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self._source.diagonal

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self._source.tile(targets, sources, out)

    def block(self, rows: np.ndarray, *, eager: bool = False) -> Block:
        if len(rows) == self.stored_rows:
            return stored_block(self._values, rows)
        return self._source.block(rows, eager=eager)

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        places = places_of(self._values)[self._position_of[sources]]
        every_row = self.multiply_stored(self._values.reshape(-1), places, self._rows, sources, weights)
        return np.asarray(every_row.take(self._position_of[targets], axis=1))

    def multiply_stored(
        self, cache: np.ndarray, places: np.ndarray, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        return self._source.multiply_stored(cache, places, targets, sources, weights)
