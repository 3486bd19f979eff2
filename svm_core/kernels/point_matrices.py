"""The kernel matrices of lifted points: by panels, or by BLAS where the points are wide and dense."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.kernels import panels
from svm_core.kernels.formulas import MATERN, MINIMUM, PRODUCT
from svm_core.kernels.matrices import TILE_SIDE, Block, KernelMatrix, places_of, scratch_panels
from svm_core.kernels.neighbourhoods import neighbourhoods
from svm_core.kernels.panels import Panels
from svm_core.kernels.points import Lift, Points
from svm_core.runtime.compiled.scratch import aligned, scratch, whole_lanes

_FEW = 16  # Queries too few to fill a panel.
# A lazy block keeps all its rows in panels, at a slot for each column.
_WIDEST_LAZY = 1024


class PointMatrix(KernelMatrix):
    """A kernel of ours on lifted points. If it decays, its `sensitivity` is relative to K(i, j) itself."""

    def __init__(self, lift: Lift, points: Points, sensitivity: np.ndarray | None = None) -> None:
        self.lift, self.points, self.sensitivity = lift, points, sensitivity
        self.dtype, self.n_rows, self.n_columns = points.values.dtype, len(points.offsets), len(lift.centre)
        self.entries_per_row = len(points.values) / max(self.n_rows, 1)
        self.work_per_entry = (16 + self.entries_per_row) * self.dtype.itemsize / 4
        self.worth_storing = lift.formula.shape == MATERN

    @abstractmethod
    def project(self, queries: Matrix, coefficients: Any) -> np.ndarray:
        """(K(queries, our points) @ coefficients)ᵀ, for a CSR matrix of points × machines."""

    @cached_property
    def diagonal(self) -> np.ndarray:
        return np.ones(self.n_rows) if self.lift.formula.decays else super().diagonal

    def _with_error_bound(self, out: np.ndarray, targets: np.ndarray, masses: np.ndarray) -> np.ndarray:
        if self.sensitivity is None or not self.lift.formula.decays:
            return super()._with_error_bound(out, targets, masses)
        out[1] += 1e-12 * masses.sum()  # For the floor of exp2.
        out[1] *= self.sensitivity[targets]
        return out


class PanelMatrix(PointMatrix):
    """For narrow or sparse points, and for every kernel that is no inner product."""

    def __init__(self, lift: Lift, points: Points, sensitivity: np.ndarray | None = None) -> None:
        super().__init__(lift, points, sensitivity)
        self._longest_row = points.longest_row()
        if lift.formula.term not in (PRODUCT, MINIMUM):  # Each source meets every column that a panel uses.
            self.work_per_entry = 32 + 4 * min(self.n_columns, whole_lanes(1, self.dtype) * self.entries_per_row)

    @property
    def lazy_blocks(self) -> bool:
        return self.n_columns <= _WIDEST_LAZY

    def _panels(self, longest_row: int, n_panels: int = 1) -> Panels:
        width = whole_lanes(1, self.dtype)
        slots = panels.FIRST_COLUMN_SLOT + min(self.n_columns, n_panels * width * longest_row)
        return scratch_panels(n_panels * slots * width, self.n_columns, self.dtype)

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        tile = self._new_tile(targets, sources, out)
        panels.fill_tile(self.lift.formula, self._panels(self._longest_row), self.points, targets, sources, tile)
        return tile

    def neighbourhoods(self, rows: np.ndarray, most: int) -> list[np.ndarray]:
        local = self.lazy_blocks and self.lift.formula.decays
        return neighbourhoods(self.points, self.n_columns, rows, most) if local else []

    def block(self, rows: np.ndarray, *, eager: bool = False) -> Block:
        if eager or not self.lazy_blocks:
            return super().block(rows)
        n_panels = whole_lanes(len(rows), self.dtype) // whole_lanes(1, self.dtype)
        # The block keeps its slots, so it has a map of its own.
        packed = self._panels(self._longest_row, n_panels)._replace(slot_of=np.zeros(self.n_columns, np.uint32))
        size = panels.pack(self.points, rows, packed)
        cache = self._new_tile(rows, rows).reshape(-1)
        return Block(cache, np.full(len(rows), -1), rows, self.lift.formula, packed, size, self.points)

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        out, masses = np.zeros((2, len(targets))), self._masses(sources, weights)
        space, weights = self._panels(self._longest_row), weights.astype(self.dtype)
        tile = self._run()
        places = places_of(tile.reshape(panels.RUN, -1))
        panels.multiply(self.lift.formula, space, self.points, targets, sources, weights, masses, tile, places, out)
        return self._with_error_bound(out, targets, masses)

    def project(self, queries: Matrix, coefficients: Any) -> np.ndarray:
        layout = coefficients.indptr, coefficients.indices, coefficients.data
        if isinstance(queries, np.ndarray) and len(queries) <= _FEW and self._packed:
            out = np.zeros((coefficients.shape[1], len(queries)))
            panels.project_few(self.lift.formula, *self._packed, queries, layout, out)
            return out
        targets, width = np.arange(queries.shape[0]), whole_lanes(1, self.dtype)
        lifted, _ = self.lift.points(queries, targets)
        n_machines = coefficients.shape[1]
        sums = np.zeros((-(-len(targets) // width), n_machines, width))
        space, sources = self._panels(lifted.longest_row()), np.arange(self.n_rows)
        panels.project(self.lift.formula, space, lifted, targets, self.points, sources, layout, self._run(), sums)
        return sums.transpose(1, 0, 2).reshape(n_machines, -1)[:, : len(targets)]

    @cached_property
    def _packed(self) -> tuple[Any, int, tuple[np.ndarray, float, float]] | None:
        """All the points as panels, for queries too few to fill one; unless they would be mostly zeros."""
        width, n_slots = whole_lanes(1, self.dtype), panels.FIRST_COLUMN_SLOT + self.n_columns
        cells = whole_lanes(self.n_rows, self.dtype) * n_slots
        if self.lift.formula.term != PRODUCT or not 0 < cells <= max(8 * len(self.points.values), 1 << 22):
            return None
        space = Panels(aligned(cells * 8).view(self.dtype), np.zeros(self.n_columns, np.uint32), np.empty(0, np.uint8))
        size = panels.pack(self.points, np.arange(self.n_rows), space)
        values = space.values[: -(-self.n_rows // width) * size]
        return (values, *space[1:]), size, (self.lift.centre, self.lift.factor, self.lift.norm_weight)


class BlasMatrix(PointMatrix):
    """For wide, dense points, whose inner products are a matrix product. The points list every column."""

    def __init__(self, lift: Lift, points: Points, sensitivity: np.ndarray | None = None) -> None:
        super().__init__(lift, points, sensitivity)
        self._dense = points.values.reshape(self.n_rows, self.n_columns)

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        offsets = self.points.offsets
        return self._tile(
            self._take("targets", targets), offsets[targets], self._take("sources", sources), offsets[sources], out
        )

    def project(self, queries: Matrix, coefficients: Any) -> np.ndarray:
        out = np.zeros((coefficients.shape[1], queries.shape[0]))
        for first in range(0, queries.shape[0], TILE_SIDE):
            part = np.arange(first, min(first + TILE_SIDE, queries.shape[0]))
            lifted, _ = self.lift.dense_points(queries, part)
            for start in range(0, self.n_rows, 2 * TILE_SIDE):
                run = slice(start, start + 2 * TILE_SIDE)
                targets = lifted.values.reshape(len(part), -1)
                tile = self._tile(targets, lifted.offsets, self._dense[run], self.points.offsets[run])
                out[:, part] += (coefficients[run].T @ tile)[:, : len(part)]
        return out

    def _take(self, name: str, rows: np.ndarray) -> np.ndarray:
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
            return self._dense[rows[0] : rows[-1] + 1]
        space = scratch(name, len(rows) * self.n_columns, self.dtype).reshape(len(rows), -1)
        return np.take(self._dense, rows, axis=0, out=space, mode="clip")

    def _tile(
        self,
        targets: np.ndarray,
        target_offsets: np.ndarray,
        sources: np.ndarray,
        source_offsets: np.ndarray,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        tile = self._new_tile(targets, sources, out)
        np.matmul(sources, targets.T, out=tile[:, : len(targets)])
        tile[:, len(targets) :] = 0
        padded = np.zeros(tile.shape[1], self.dtype)
        padded[: len(targets)] = target_offsets
        panels.finish_products(self.lift.formula, tile, padded, source_offsets)
        return tile
