"""Products with the kernel matrix during one solve: on all threads, and from kept rows where that is cheaper."""

from collections.abc import Callable

import numpy as np

from svm_core.kernels.matrices import TILE_SIDE, KernelMatrix
from svm_core.runtime.compiled.scratch import aligned, scratch, whole_lanes
from svm_core.runtime.threads import Result, available_cores, map_threads, spans

CACHE_BYTES = 512 << 20  # Of kept kernel rows, for one solve.
_REUSED_BYTES = 32 << 20  # A cache this small stays with its thread, for the next pair of classes.
# Below this many multiply-adds, computing a kernel value is about as quick as storing and fetching it.
_WORTH_KEEPING = 100
_FEWEST_MIRRORED = 4 * TILE_SIDE  # With fewer rows, too many of the tiles lie on the diagonal to gain by symmetry.
_WORK_TO_PACK, _WORK_TO_FETCH = 32, 16  # A target's packing, in kernel values; a kept value's, in multiply-adds.
_MOST_SUMS = 64  # Partial sums that are held at once, for as many threads.

_bytes_for_all_solves: int | None = None


def limit_kept_rows(n_bytes: int | None) -> None:
    """Set the memory for kept kernel rows, for all the solves of this process together."""
    global _bytes_for_all_solves
    _bytes_for_all_solves = n_bytes


def cache_bytes(n_threads: int) -> int:
    if _bytes_for_all_solves is None:
        return CACHE_BYTES
    # Solves that run side by side divide the threads, so a solve's threads tell its share.
    return min(CACHE_BYTES, _bytes_for_all_solves * n_threads // max(n_threads, available_cores()))


class Products:
    """`rows` are those of the dual's variables. Each product comes with a bound on its float32 error."""

    def __init__(self, matrix: KernelMatrix, rows: np.ndarray, n_threads: int, check: Callable[[], None]) -> None:
        self.matrix, self._rows, self._n_threads, self._check = matrix, rows, n_threads, check
        self._has_twins = len(rows) > matrix.n_rows  # In regression, two variables share each row.
        self.keeps_rows = matrix.work_per_entry > _WORTH_KEEPING
        self._cache: np.ndarray | None = None

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray, *, keep: bool) -> np.ndarray:
        """With `keep`, the sources' kernel rows are likely to be needed again."""
        if self._has_twins:
            sources, weights = (np.arange(self.matrix.n_rows), np.bincount(sources, weights, self.matrix.n_rows))
        moved = np.flatnonzero(weights)
        if not len(targets) or not len(moved):
            return np.zeros((2, len(targets)))
        sources, weights = sources[moved], weights[moved]
        if self.keeps_rows:
            if keep:
                return self._from_cache(targets, sources, weights)
            if self.matrix.dtype == np.float64 and (is_target := np.isin(sources, targets)).sum() > _FEWEST_MIRRORED:
                out = self._computed(targets, sources[~is_target], weights[~is_target])
                out[0] += self._by_symmetry(targets, sources[is_target], weights[is_target])
                return out
        return self._computed(targets, sources, weights)

    def _computed(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        once = np.flatnonzero(np.bincount(targets)) if self._has_twins else targets
        work = (len(sources) + _WORK_TO_PACK) * self.matrix.work_per_entry
        parts = self._in_spans(lambda span: self.matrix.multiply(once[span], sources, weights), len(once), work)
        out = np.concatenate(parts, axis=1)
        return out.take(_positions(once, self.matrix.n_rows)[targets], axis=1) if self._has_twins else out

    def _by_symmetry(self, targets: np.ndarray, shared: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The sums over sources that are targets too, as free support vectors are: each tile is also its mirror."""

        def sum_strips(first_strip: int) -> np.ndarray:
            sums = np.zeros(len(shared))
            for first in range(first_strip, len(shared), _MOST_SUMS * TILE_SIDE):
                self._check()
                strip = slice(first, first + TILE_SIDE)
                for start in range(first, len(shared), TILE_SIDE):
                    run = slice(start, start + TILE_SIDE)
                    tile = self.matrix.tile(shared[strip], shared[run])[:, : len(sums[strip])]
                    sums[strip] += weights[run] @ tile
                    if start > first:
                        sums[run] += tile @ weights[strip]
            return sums

        by_row = np.zeros(self.matrix.n_rows)
        by_row[shared] = sum(map_threads(sum_strips, range(0, len(shared), TILE_SIDE)[:_MOST_SUMS], self._n_threads))
        if len(others := np.setdiff1d(targets, shared)):
            by_row[others] = self._computed(others, shared, weights)[0]
        return np.asarray(by_row[targets])

    def _from_cache(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Rows are kept until the cache is full. None is evicted: most are needed to the end."""
        matrix = self.matrix
        if self._cache is None:
            self._columns = np.unique(self._rows)
            self._column_of, self._slot_of = (_positions(self._columns, matrix.n_rows), np.full(matrix.n_rows, -1))
            row_bytes = whole_lanes(len(self._columns), matrix.dtype) * matrix.dtype.itemsize
            slots = max(1, min(len(self._columns), cache_bytes(self._n_threads) // row_bytes))
            n_bytes = slots * row_bytes
            memory = scratch("kept rows", n_bytes, np.uint8) if n_bytes <= _REUSED_BYTES else aligned(n_bytes)
            self._cache, self._used = memory.view(matrix.dtype).reshape(slots, -1), 0
        cache, columns = self._cache, self._columns
        new = sources[self._slot_of[sources] < 0][: len(cache) - self._used]
        space = cache[self._used : self._used + len(new)]

        def fill(span: slice) -> None:
            for first in range(span.start, min(span.stop, len(columns)), TILE_SIDE):
                part = columns[first : min(first + TILE_SIDE, span.stop)]
                for start in range(0, len(new), TILE_SIDE):
                    run = slice(start, start + TILE_SIDE)
                    space[run, first : first + len(part)] = matrix.tile(part, new[run])[:, : len(part)]

        self._in_spans(fill, len(columns), len(new) * matrix.work_per_entry)
        self._slot_of[new] = np.arange(self._used, self._used + len(new))
        self._used += len(new)

        held = self._slot_of[sources] >= 0
        places, stored = self._slot_of[sources[held]] * cache.shape[1], (sources[held], weights[held])
        parts = self._in_spans(
            lambda span: matrix.multiply_stored(cache.reshape(-1), places + span.start, columns[span], *stored),
            len(columns),
            _WORK_TO_FETCH * len(places),
        )
        out = np.concatenate(parts, axis=1).take(self._column_of[targets], axis=1)
        return np.asarray(out if held.all() else out + self._computed(targets, sources[~held], weights[~held]))

    def _in_spans(self, function: Callable[[slice], Result], count: int, work_each: float) -> list[Result]:
        def checked(span: slice) -> Result:
            self._check()
            return function(span)

        return map_threads(checked, spans(count, work_each, self._n_threads), self._n_threads)


def _positions(rows: np.ndarray, n_rows: int) -> np.ndarray:
    positions = np.empty(n_rows, np.intp)
    positions[rows] = np.arange(len(rows))
    return positions
