"""The kernel matrix of a small problem, computed once: for a search's run of Cs, or because it is costly."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from svm_core.kernels.matrices import Block, KernelMatrix, places_of, stored_block
from svm_core.runtime.compiled.jit import jit
from svm_core.runtime.compiled.scratch import aligned, whole_lanes
from svm_core.runtime.threads import map_threads

MOST_ROWS = 4096
_STRIP = 128  # Columns that are computed together: whole `Lanes`.
_TURNED = 16  # Rows that are mirrored together: a cache line of float32.


class StoredMatrix(KernelMatrix):
    """`source`, with its values among `rows` kept. It serves the dual that has just those rows."""

    work_per_entry = 0.0

    def __init__(
        self, source: KernelMatrix, rows: np.ndarray, n_threads: int = 1, check: Callable[[], None] = lambda: None
    ) -> None:
        self._source, self._rows, self.dtype, self.n_rows = source, rows, source.dtype, source.n_rows
        self.stored_rows, width = len(rows), whole_lanes(len(rows), self.dtype)
        self._values = aligned(len(rows) * width * self.dtype.itemsize).view(self.dtype).reshape(len(rows), width)

        def fill_strip(first: int) -> None:
            check()
            _place_and_mirror(source.tile(rows[first : first + _STRIP], rows[first:]), first, self._values)

        if source.worth_storing:
            map_threads(fill_strip, range(0, len(rows), _STRIP), n_threads if len(rows) > 4 * _STRIP else 1)
        else:
            source.tile(rows, rows, self._values)
        self.worth_storing, self._position_of = source.worth_storing, np.empty(self.n_rows, np.intp)
        self._position_of[rows] = np.arange(len(rows))

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self._source.diagonal

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if not self.worth_storing:
            return self._source.tile(targets, sources, out)
        tile = self._new_tile(targets, sources, out)
        _gather(self._values, self._position_of[targets], self._position_of[sources], tile)
        return tile

    def block(self, rows: np.ndarray, *, eager: bool = False) -> Block:
        if np.array_equal(rows, self._rows):
            return stored_block(self._values, rows)
        return super().block(rows) if self.worth_storing else self._source.block(rows, eager=eager)

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        places = places_of(self._values)[self._position_of[sources]]
        every_row = self.multiply_stored(self._values.reshape(-1), places, self._rows, sources, weights)
        return np.asarray(every_row.take(self._position_of[targets], axis=1))

    def multiply_stored(
        self, cache: np.ndarray, places: np.ndarray, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        return self._source.multiply_stored(cache, places, targets, sources, weights)


@jit
def _place_and_mirror(strip: np.ndarray, first: int, values: np.ndarray) -> None:
    """`strip` holds some columns of `values` from `first` on, from the diagonal down."""
    for row in range(len(strip)):
        own = values[first + row, first:]
        for column in range(strip.shape[1]):
            own[column] = strip[row, column]
    for start in range(_STRIP, len(strip), _TURNED):
        run = strip[start : start + _TURNED]
        for column in range(_STRIP):
            own = values[first + column, first + start :]
            for row in range(len(run)):
                own[row] = run[row, column]


@jit
def _gather(values: np.ndarray, columns: np.ndarray, rows: np.ndarray, tile: np.ndarray) -> None:
    for row in range(len(rows)):
        own, stored = tile[row], values[rows[row]]
        for column in range(len(columns)):
            own[column] = stored[np.uint64(columns[column])]
        for column in range(len(columns), len(own)):
            own[column] = 0
