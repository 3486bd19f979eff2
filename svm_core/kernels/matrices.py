"""The kernel matrix of a set of points, as the solvers and the machines use it. Only `stored` holds all of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svm_core.data.matrix import FlatRows, Matrix, flat_rows
from svm_core.kernels import panels
from svm_core.kernels.formulas import Formula
from svm_core.kernels.panels import Panels
from svm_core.kernels.points import Points, sum_squares
from svm_core.runtime.compiled.scratch import scratch, whole_lanes

TILE_SIDE = 512


class Block(NamedTuple):
    """The kernel matrix of a few rows. Row i starts at `cache[places[i]]`; if that is -1, it is yet to compute."""

    cache: np.ndarray
    places: np.ndarray
    rows: np.ndarray
    formula: Formula
    panels: Panels
    panel_size: int
    points: Points


class KernelMatrix(ABC):
    """Everything follows from `tile`; a subclass overrides what it can do faster."""

    dtype: np.dtype = np.dtype(np.float64)
    n_rows: int
    work_per_entry: float  # In multiply-adds.
    stored_rows = 0  # A block of so many rows is ready made.
    worth_storing = False  # Whether a solve gains by computing all of it at the start, or else large blocks.
    sensitivity: np.ndarray | None = None  # In float32: rounding moves K(i, j) by at most the product of i's and j's.

    @property
    def lazy_blocks(self) -> bool:
        """Whether a block computes its rows only as they are needed."""
        return False

    @abstractmethod
    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """K(sources, targets), each row padded to whole `Lanes`. Without `out`, the next tile reuses it."""

    @cached_property
    def diagonal(self) -> np.ndarray:
        runs = np.array_split(np.arange(self.n_rows), -(-self.n_rows // 32))
        return np.concatenate([self.tile(run, run).diagonal().astype(np.float64) for run in runs])

    def neighbourhoods(self, rows: np.ndarray, most: int) -> list[np.ndarray]:
        """Positions in `rows`, in groups whose kernel with other groups is small. Empty if there are none."""
        return []

    def block(self, rows: np.ndarray, *, eager: bool = False) -> Block:
        return stored_block(self.tile(rows, rows), rows)

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Two rows: K(targets, sources) @ weights, and a bound on what float32 lost of it."""
        out = np.zeros((2, len(targets)))
        for first in range(0, len(targets), TILE_SIDE):
            part = slice(first, first + TILE_SIDE)
            for start in range(0, len(sources), TILE_SIDE):
                run = slice(start, start + TILE_SIDE)
                tile = self.tile(targets[part], sources[run])
                out[:, part] += self.multiply_stored(
                    tile.reshape(-1), places_of(tile), targets[part], sources[run], weights[run]
                )
        return out

    def multiply_stored(
        self, cache: np.ndarray, places: np.ndarray, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """As `multiply`, where the sources' kernel rows start at `places` in `cache`."""
        out, masses = np.zeros((2, len(targets))), self._masses(sources, weights)
        panels.multiply_stored(cache, places, weights.astype(self.dtype), masses, self._run(), out)
        return self._with_error_bound(out, targets, masses)

    def _run(self) -> np.ndarray:
        return scratch("run", panels.RUN * whole_lanes(1, self.dtype), self.dtype)

    def _masses(self, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.sensitivity is None:
            return np.zeros(len(sources), self.dtype)
        return np.asarray(np.abs(weights) * self.sensitivity[sources], self.dtype)

    def _with_error_bound(self, out: np.ndarray, targets: np.ndarray, masses: np.ndarray) -> np.ndarray:
        if self.sensitivity is not None:
            out[1] = masses.sum() * self.sensitivity[targets]
        return out

    def _new_tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        if out is not None:
            return out
        width = whole_lanes(len(targets), self.dtype)
        return scratch("tile", len(sources) * width, self.dtype).reshape(len(sources), width)


class LinearMatrix(KernelMatrix):
    """The linear kernel on centred `rows`, whose product with a vector goes through w = Σ weight × row."""

    work_per_entry = 0.0

    def __init__(self, rows: Matrix, centre: np.ndarray, make_tiles: Callable[[], KernelMatrix]) -> None:
        self.rows, self.centre, self.n_rows, self._make_tiles = rows, centre, rows.shape[0], make_tiles

    @cached_property
    def _tiles(self) -> KernelMatrix:
        return self._make_tiles()

    @property
    def lazy_blocks(self) -> bool:
        return self._tiles.lazy_blocks

    @cached_property
    def flat(self) -> FlatRows:
        return flat_rows(self.rows)

    @cached_property
    def diagonal(self) -> np.ndarray:
        squared_norms = np.empty(self.n_rows)
        sum_squares(self.flat.starts, self.flat.values, squared_norms)
        return squared_norms

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self._tiles.tile(targets, sources, out)

    def block(self, rows: np.ndarray, *, eager: bool = False) -> Block:
        return self._tiles.block(rows, eager=eager)

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        # Reading every row is cheaper than copying many of them.
        if 4 * len(sources) > self.n_rows:
            w = np.bincount(sources, weights, self.n_rows) @ self.rows
        else:
            w = weights @ self.rows[sources]
        sums = (self.rows @ w)[targets] if 4 * len(targets) > self.n_rows else self.rows[targets] @ w
        return np.stack([sums, np.zeros(len(targets))])


class FunctionMatrix(KernelMatrix):
    """A kernel that the user computes."""

    work_per_entry = 0.0  # So that it is called from one thread at a time.

    def __init__(self, function: Callable[[Any, Any], Any], rows: Matrix) -> None:
        self._function, self._rows, self.n_rows = function, rows, rows.shape[0]

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        values = self._function(self._rows[sources], self._rows[targets])
        tile = self._new_tile(targets, sources, out)
        tile[:, : len(targets)], tile[:, len(targets) :] = values, 0
        return tile

    def project(self, queries: Matrix, coefficients: Any) -> np.ndarray:
        runs = (queries[first : first + TILE_SIDE] for first in range(0, queries.shape[0], TILE_SIDE))
        return np.hstack([coefficients.T @ self._function(run, self._rows).T for run in runs])


def stored_block(tile: np.ndarray, rows: np.ndarray) -> Block:
    """A block with every row computed."""
    nothing = Points(np.empty(0, np.uint64), np.empty(0, np.uint32), tile[0], tile[0])
    return Block(tile.reshape(-1), places_of(tile), rows, Formula(0, 0), scratch_panels(0, 0, tile.dtype), 0, nothing)


def places_of(tile: np.ndarray) -> np.ndarray:
    return np.arange(0, tile.size, tile.shape[1])


def scratch_panels(size: int, n_columns: int, dtype: np.dtype) -> Panels:
    marks = scratch("marks", n_columns + panels.FIRST_COLUMN_SLOT, np.uint8)
    return Panels(scratch("panels", size, dtype), scratch("slots", n_columns, np.uint32), marks)
