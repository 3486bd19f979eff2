"""A tree of hyperplanes, which gives each point of the kernel's space to one region."""

from dataclasses import dataclass

import numpy as np

from svm_core.data.matrix import FlatRows, Matrix, flat_rows
from svm_core.runtime.compiled.jit import jit_reduction
from svm_core.solvers.linear.rows import output


@dataclass(frozen=True, eq=False)
class Partition:
    planes: np.ndarray  # forks × (dimensions + 1): a normal, then an offset. The first fork is the root.
    children: np.ndarray  # forks × 2, below the plane and above it: a later fork, or else ~region.

    def __len__(self) -> int:
        return len(self.planes) + 1

    def regions_of(self, points: Matrix) -> np.ndarray:
        """No point's region depends on the others."""
        regions = np.zeros(points.shape[0], np.int64)
        if len(self.planes):
            _descend(flat_rows(points), self.planes, self.children, regions)
        return regions


@jit_reduction
def _descend(flat: FlatRows, planes: np.ndarray, children: np.ndarray, regions: np.ndarray) -> None:
    for row in range(len(regions)):
        fork = 0
        while fork >= 0:
            fork = children[fork, np.int64(output(flat, row, planes[fork]) > 0)]
        regions[row] = ~fork
