"""Machines whose value at a row is a trend plus the local SVM of the row's region."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.model.machines import Machines
from svm_core.model.partition import Partition
from svm_core.model.trend import Trend, for_machines

_WORK_OF_SHAPE = 16  # Multiply-adds that a kernel value takes beside its distance.


class Region(NamedTuple):
    """A region's machines that have support vectors. They take the kernel's points, and have no b and no classes."""

    machines: Machines
    numbers: np.ndarray  # Of those machines, in the model.
    vectors: np.ndarray  # Likewise.


def points_of(kernel: Kernel, rows: Matrix) -> Matrix:
    """What the named kernel sees."""
    return kernel.embedding.joint_points(rows) if kernel.embedding else rows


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

    @property
    def _has_runs(self) -> bool:
        return False

    def sums(self, rows: Matrix) -> np.ndarray:
        points = points_of(self.kernel, rows)
        return self._sums_in(self.partition.regions_of(points), rows, points).T

    def local_values(self, rows: Matrix, places: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The local SVM of `columns[k]` on `rows[places[k]]`, in whichever region that lies."""
        (regions, numbers), found = np.divmod(columns, len(self.b)), np.empty(len(places))
        for region, entries in _groups(regions):
            distinct, which = np.unique(places[entries], return_inverse=True)
            own = rows[distinct]
            sums = self._sums_in(np.full(len(distinct), region), own, points_of(self.kernel, own))
            found[entries] = sums[which, numbers[entries]]
        return np.asarray(found + self.b[numbers])

    def _sums_in(self, regions: np.ndarray, rows: Matrix, points: Matrix) -> np.ndarray:
        """rows × machines."""
        values, places = self.local_b[regions], np.arange(len(regions))[:, None]
        if self.trend:
            values += for_machines(self.trend.values(rows), places, self.sides)
        for number, members in _groups(regions):
            if region := self.region(number):
                cells = members if len(region.numbers) == len(self.b) else (places[members], region.numbers)
                values[cells] += region.machines.sums(points[members]).T
        return np.asarray(values)

    def region(self, number: int) -> Region | None:
        """None if it has no support vector. It is made when it is first asked for."""
        if number not in self._made:
            self._made[number] = self._make(number)
        return self._made[number]

    @cached_property
    def _made(self) -> dict[int, Region | None]:
        return {}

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
        kernel, points = replace(self.kernel, embedding=None), points_of(self.kernel, self.vectors[vectors])
        centre = choose_centre(kernel, points, np.arange(len(vectors)))
        machines = Machines(
            kernel, centre, points, coefficients, np.zeros(len(numbers)), np.full((len(numbers), 2), -1)
        )
        return Region(machines, numbers, vectors)


def _groups(regions: np.ndarray) -> Iterator[tuple[int, np.ndarray | slice]]:
    """Each region that occurs, and where."""
    if len(regions) == 1:
        yield int(regions[0]), slice(None)
    elif len(regions):
        order = np.argsort(regions, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(regions[order])) + 1):
            yield int(regions[members[0]]), members
