"""Machines whose value at a row is a trend plus the local SVM of the row's region."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix
from svm_core.kernels.embedding import BasisMap
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.model.machines import Finish, Machines
from svm_core.model.partition import Partition
from svm_core.model.trend import Trend, for_machines

_WORK_OF_SHAPE = 16  # Multiply-adds that a kernel value takes beside its distance.
# The regions that are kept ready to predict hold at most so many non-zeros, and each takes about so many bytes.
_MOST_READY, _READY_BYTES = 32_000_000, 40
_MOST_FOR_BATCHES, _BATCH = 4_000_000, 64  # So many rows repay making a region again, so they add only up to this.
_SORTED_RUN, _SPARSE_SHARE = 1 << 14, 0.25


class Region(NamedTuple):
    """A region's machines that have support vectors. They take the kernel's points, and have no b and no classes."""

    machines: Machines
    numbers: np.ndarray  # Of those machines, in the model.
    vectors: np.ndarray  # Likewise.


def embedder(kernel: Kernel) -> Callable[[Matrix], Matrix]:
    """From rows to the points that the named kernel sees."""
    return BasisMap(kernel.embedding.curves, kernel.embedding.joint) if kernel.embedding else lambda rows: rows


@dataclass(frozen=True, kw_only=True)
class RegionalMachines(Machines):
    """`coefficients` has a column for each local SVM: region × machines + machine. The kernel has no additive part.

    A vector near a border supports the local SVMs on both sides of it.
    """

    partition: Partition
    local_b: np.ndarray  # regions × machines. It is added to `b`.
    trend: Trend | None = None

    @cached_property
    def work_per_row(self) -> int:
        entries = self.vectors.size / max(self.vectors.shape[0], 1)
        local = 2 * (_WORK_OF_SHAPE + entries + 1) * self.coefficients.nnz / len(self.partition)
        return int(local + self.partition.planes.shape[1]) + 2 * len(self.b) + self._work_to_couple

    @cached_property
    def points(self) -> Callable[[Matrix], Matrix]:
        return embedder(self.kernel)

    @property
    def nbytes(self) -> int:
        """About how much memory they take once they have predicted, beside the vectors."""
        stored = 28 * self.coefficients.nnz + self.local_b.nbytes + self.partition.planes.nbytes
        return int(stored + _READY_BYTES * min(_MOST_READY, 2 * self.vectors.size))

    def _map_values(
        self, finish: Finish, rows: Matrix, n_threads: int, first_row: int, joins: bool
    ) -> list[np.ndarray]:
        """Many rows are taken in the order of their regions, so that each span meets only a few of those."""
        if rows.shape[0] <= _SORTED_RUN:
            return super()._map_values(finish, rows, n_threads, first_row, joins)
        starts = range(_SORTED_RUN, rows.shape[0], _SORTED_RUN)
        regions = [self.partition.regions_of(self.points(rows[at : at + _SORTED_RUN])) for at in (0, *starts)]
        order = np.argsort(np.concatenate(regions), kind="stable")
        results, places = super()._map_values(finish, rows[order], n_threads, first_row, joins), np.argsort(order)
        return [each[places] for each in results]

    @property
    def _has_runs(self) -> bool:
        return False

    def sums(self, rows: Matrix) -> np.ndarray:
        points = self.points(rows)
        return self._sums_in(self.partition.regions_of(points), rows, points).T

    def local_values(self, rows: Matrix, places: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The local SVM of `columns[k]` on `rows[places[k]]`, in whichever region that lies."""
        (regions, numbers), found = np.divmod(columns, len(self.b)), np.empty(len(places))
        for region, entries in _groups(regions):
            distinct, which = np.unique(places[entries], return_inverse=True)
            own = rows[distinct]
            sums = self._sums_in(np.full(len(distinct), region), own, self.points(own))
            found[entries] = sums[which, numbers[entries]]
        return np.asarray(found + self.b[numbers])

    def _sums_in(self, regions: np.ndarray, rows: Matrix, points: Matrix) -> np.ndarray:
        """rows × machines."""
        values, places = self.local_b[regions], np.arange(len(regions))[:, None]
        if self.trend:
            values += for_machines(self.trend.values(rows), places, self.sides)
        for number, members in _groups(regions):
            if region := self.region(number, for_batch=len(regions) > _BATCH):
                cells = members if len(region.numbers) == len(self.b) else (places[members], region.numbers)
                values[cells] += region.machines.sums(points[members]).T
        return np.asarray(values)

    def region(self, number: int, *, for_batch: bool = False) -> Region | None:
        """None if it has no support vector. It is made when it is asked for, and kept if there is room."""
        if region := self._ready.get(number):
            return region
        if (region := self._make(number)) and not (for_batch and self._ready.size > _MOST_FOR_BATCHES):
            self._ready.add(number, region)
        return region

    @cached_property
    def _ready(self) -> "_Ready":
        return _Ready()

    @cached_property
    def _by_local_svm(self) -> Any:
        return self.coefficients.tocsc()

    def _make(self, number: int) -> Region | None:
        columns, count = self._by_local_svm, len(self.b)
        starts = columns.indptr[number * count : (number + 1) * count + 1]
        if not len(numbers := np.flatnonzero(np.diff(starts))):
            return None
        entries = slice(starts[0], starts[-1])
        vectors, places = np.unique(columns.indices[entries], return_inverse=True)
        layout = columns.data[entries], places.astype(np.int32), np.unique(starts - starts[0]).astype(np.int32)
        coefficients = sparse.csc_array(layout, (len(vectors), len(numbers))).tocsr()
        kernel, points = replace(self.kernel, embedding=None), self.points(self.vectors[vectors])
        centre = choose_centre(kernel, points, np.arange(len(vectors)))
        if isinstance(points, np.ndarray) and np.count_nonzero(points) < _SPARSE_SHARE * points.size:
            points = sparse.csr_array(points)
        machines = Machines(
            kernel, centre, points, coefficients, np.zeros(len(numbers)), np.full((len(numbers), 2), -1)
        )
        return Region(machines, numbers, vectors)


class _Ready(dict[int, Region]):
    """The oldest make room."""

    def __init__(self) -> None:
        self.size, self._changing = 0, threading.Lock()

    def add(self, number: int, region: Region) -> None:
        with self._changing:
            if self.setdefault(number, region) is region:
                self.size += region.machines.vectors.size
            while self.size > _MOST_READY and len(self) > 1:
                self.size -= self.pop(next(iter(self))).machines.vectors.size


def _groups(regions: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each region that occurs, and where."""
    if len(regions) == 1:
        yield int(regions[0]), slice(None)
    elif len(regions):
        order = np.argsort(regions, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(regions[order])) + 1):
            yield int(regions[members[0]]), members
