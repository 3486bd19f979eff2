"""The compiled loops that evaluate a kernel.

A panel holds one `Lanes` of target points column by column. Each source point then streams past it, at one
fused multiply-add per non-zero, and the kernel's shape is applied while the sums are still in registers.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from svm_core.kernels.formulas import (
    MATERN,
    MINIMUM,
    PRODUCT,
    Formula,
    apply_shape,
    direct_term,
    matern,
    matern_distance,
)
from svm_core.kernels.points import Points, compress, sum_squares
from svm_core.runtime.compiled.jit import inlined, jit
from svm_core.runtime.compiled.lanes import Lanes, filled, lane_count, load, store

# Sources that are summed in the points' own precision before the sum moves to float64.
RUN = 32


class Panels(NamedTuple):
    """Each panel is a run of slots, one `Lanes` each: zeros, the offsets, then the columns in use."""

    values: np.ndarray
    slot_of: np.ndarray  # By column: where its slot starts, or 0, the zeros. All 0 between calls.
    marks: np.ndarray  # By slot. All 0 between calls.


FIRST_COLUMN_SLOT = 2


@jit
def pack(points: Points, rows: np.ndarray, panels: Panels) -> int:
    """Lay `rows` out as consecutive panels that share their slots; returns the size of one."""
    values, slot_of, width = panels.values, panels.slot_of, lane_count(panels.values)
    if len(slot_of) * width <= 4 * _count_entries(points, rows):
        for column in range(len(slot_of)):
            slot_of[column] = (FIRST_COLUMN_SLOT + column) * width
        size = (FIRST_COLUMN_SLOT + len(slot_of)) * width
    else:
        size = FIRST_COLUMN_SLOT * width
        for row in rows:
            for entry in range(points.starts[row], points.starts[row + 1]):
                if not slot_of[points.columns[entry]]:
                    slot_of[points.columns[entry]] = size
                    size += width
    for position in range(len(rows)):
        row, lane = rows[position], np.uint64(position // width * size + position % width)
        if position % width == 0:
            for slot in range(0, size, width):
                store(values, lane + np.uint64(slot), filled(values, 0.0))
        values[lane + np.uint64(width)] = points.offsets[row]
        for entry in range(points.starts[row], points.starts[row + 1]):
            values[lane + slot_of[points.columns[entry]]] = points.values[entry]
    return int(size)


@jit
def release(points: Points, rows: np.ndarray, panels: Panels) -> None:
    """Undo `pack`'s claim on the slots."""
    if len(panels.slot_of) <= 4 * _count_entries(points, rows):
        for column in range(len(panels.slot_of)):
            panels.slot_of[column] = 0
    else:
        for row in rows:
            for entry in range(points.starts[row], points.starts[row + 1]):
                panels.slot_of[points.columns[entry]] = 0


@inlined
def _count_entries(points: Points, rows: np.ndarray) -> int:
    count = np.intp(0)
    for row in rows:
        count += np.intp(points.starts[row + 1] - points.starts[row])
    return int(count)


@inlined
def _product_argument(panels: Panels, panel: int, points: Points, row: np.uint32) -> Lanes:
    total = load(panels.values, panel + lane_count(panels.values)) + points.offsets[row]
    for entry in range(points.starts[row], points.starts[row + 1]):
        total += load(panels.values, panel + panels.slot_of[points.columns[entry]]) * points.values[entry]
    return total


@inlined
def _direct_argument(formula: Formula, panels: Panels, panel: int, size: int, points: Points, row: np.uint32) -> Lanes:
    total, width = filled(panels.values, 0.0), lane_count(panels.values)
    for entry in range(points.starts[row], points.starts[row + 1]):
        slot = panels.slot_of[points.columns[entry]]
        total += direct_term(formula.term, points.values[entry], load(panels.values, panel + slot))
        panels.marks[slot // width] = formula.term != MINIMUM
    if formula.term == MINIMUM:  # The columns in which the source is zero add nothing.
        return total
    panels.marks[0] = 0
    for number in range(FIRST_COLUMN_SLOT, size // width):  # The columns in which the source is zero.
        if not panels.marks[number]:
            total += direct_term(formula.term, 0.0, load(panels.values, panel + number * width))
        panels.marks[number] = 0
    return total * formula.scale


@jit
def evaluate(
    formula: Formula,
    panels: Panels,
    size: int,
    n_panels: int | np.intp,
    points: Points,
    sources: np.ndarray,
    out: np.ndarray,
    stride: int,
) -> None:
    """Write the kernel of each source with the packed targets as a row of `out`, `stride` apart."""
    unfinished = -1
    for panel in range(n_panels):
        for position in range(len(sources)):
            row = np.uint32(sources[position])
            if formula.term == PRODUCT:
                argument = _product_argument(panels, panel * size, points, row)
            else:
                argument = _direct_argument(formula, panels, panel * size, size, points, row)
            at = position * stride + panel * lane_count(out)
            if formula.shape != MATERN:
                store(out, at, apply_shape(formula, argument))
                continue
            # Square roots have a slow unit of their own, which works while the values before them are finished.
            store(out, at, matern_distance(argument))
            if unfinished >= 0:
                store(out, unfinished, matern(load(out, unfinished)))
            unfinished = at
    if unfinished >= 0:
        store(out, unfinished, matern(load(out, unfinished)))


@jit
def fill_tile(
    formula: Formula, panels: Panels, points: Points, targets: np.ndarray, sources: np.ndarray, tile: np.ndarray
) -> None:
    """tile[s, t] = K(sources[s], targets[t]); the tile's rows are whole `Lanes`."""
    width, flat = lane_count(tile), tile.reshape(tile.size)
    for first in range(0, len(targets), width):
        rows = targets[first : first + width]
        evaluate(formula, panels, pack(points, rows, panels), np.intp(1), points, sources, flat[first:], tile.shape[1])
        release(points, rows, panels)


@jit
def multiply(
    formula: Formula,
    panels: Panels,
    points: Points,
    targets: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    masses: np.ndarray,
    tile: np.ndarray,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add K(targets, sources) @ weights to out[0], and the same of masses to out[1]. `places` are the tile's."""
    width = lane_count(tile)
    for first in range(0, len(targets), width):
        rows = targets[first : first + width]
        size = pack(points, rows, panels)
        for start in range(0, len(sources), RUN):
            run = sources[start : start + RUN]
            evaluate(formula, panels, size, np.intp(1), points, run, tile, width)
            _add_run(tile, places[: len(run)], 0, weights[start:], masses[start:], tile, out, first)
        release(points, rows, panels)


@jit
def multiply_stored(
    cache: np.ndarray, places: np.ndarray, weights: np.ndarray, masses: np.ndarray, spare: np.ndarray, out: np.ndarray
) -> None:
    """As `multiply`, for sources whose kernel rows, padded to whole `Lanes`, start at `places` in `cache`."""
    for start in range(0, len(places), RUN):
        for first in range(0, out.shape[1], lane_count(cache)):
            _add_run(cache, places[start : start + RUN], first, weights[start:], masses[start:], spare, out, first)


@inlined
def _add_run(
    cache: np.ndarray,
    places: np.ndarray,
    offset: int,
    weights: np.ndarray,
    masses: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
    first: int,
) -> None:
    width = lane_count(cache)
    total = mass = filled(cache, 0.0)
    for position in range(len(places)):
        kernel = load(cache, places[position] + offset)
        total += kernel * weights[position]
        mass += kernel * masses[position]
    store(spare, 0, total)
    store(spare, width, mass)
    for kind in range(2):
        sums, terms = out[kind, first : first + width], spare[kind * width :]
        for lane in range(len(sums)):
            sums[lane] += terms[lane]


@jit
def project(
    formula: Formula,
    panels: Panels,
    queries: Points,
    targets: np.ndarray,
    points: Points,
    sources: np.ndarray,
    coefficients: tuple[np.ndarray, np.ndarray, np.ndarray],
    tile: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[panel, machine] += Σ coefficients[source, machine] K(source, panel); coefficients are CSR."""
    starts, machines, values = coefficients
    width = lane_count(tile)
    for panel in range(len(out)):
        rows, sums = targets[panel * width : (panel + 1) * width], out[panel]
        size = pack(queries, rows, panels)
        for start in range(0, len(sources), RUN):
            run = sources[start : start + RUN]
            evaluate(formula, panels, size, np.intp(1), points, run, tile, width)
            if len(sums) == 1 and len(values) == len(sources):  # No vector lacks its coefficient: sum in registers.
                total = load(sums, 0)
                for position in range(len(run)):
                    total += load(tile, position * width) * values[start + position]
                store(sums, 0, total)
                continue
            for position in range(len(run)):
                kernel = load(tile, position * width)
                for entry in range(starts[start + position], starts[start + position + 1]):
                    at = machines[entry] * width
                    store(sums, at, load(sums, at) + kernel * values[entry])
        release(queries, rows, panels)


@partial(jit, _nrt=True, fastmath={"contract"})
def project_few(
    formula: Formula,
    packed: tuple[np.ndarray, np.ndarray, np.ndarray],
    size: int,
    lift: tuple[np.ndarray, float, float],
    queries: np.ndarray,
    coefficients: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """`project` with the roles swapped, in one call: the vectors are packed, and dense queries stream past.

    Every sum has the same terms in the same order, so a row's values do not depend on its batch.
    """
    (centre, factor, norm_weight), (starts, machines, values) = lift, coefficients
    n_queries, n_panels = len(queries), len(packed[0]) // size
    rows, ends, offsets = np.arange(n_queries), np.zeros(n_queries + 1, np.uint64), np.empty(n_queries)
    points = Points(ends, np.empty(queries.size, np.uint32), np.empty(queries.size), offsets)
    compress(queries, rows, centre, factor, points.starts, points.columns, points.values)
    sum_squares(points.starts, points.values, offsets)
    kernel = np.empty(n_panels * lane_count(out))
    for query in range(n_queries):
        offsets[query] = norm_weight * offsets[query] if norm_weight else formula.constant / 2
        evaluate(formula, Panels(*packed), size, n_panels, points, rows[query : query + 1], kernel, size)
        if len(out) == 1 and len(values) == len(starts) - 1:  # No vector lacks its coefficient: sum in a register.
            total = 0.0
            for vector in range(len(values)):
                total += kernel[vector] * values[vector]
            out[0, query] = total
        else:
            for vector in range(len(starts) - 1):
                for entry in range(np.uint32(starts[vector]), np.uint32(starts[vector + 1])):
                    out[np.uint32(machines[entry]), query] += kernel[vector] * values[entry]


@jit
def finish_products(formula: Formula, tile: np.ndarray, target_offsets: np.ndarray, source_offsets: np.ndarray) -> None:
    """Turn a tile of inner products, sources × targets, into kernel values."""
    for source in range(len(tile)):
        for target in range(0, tile.shape[1], lane_count(tile)):
            at = source * tile.shape[1] + target
            argument = load(tile, at) + load(target_offsets, target) + source_offsets[source]
            store(tile, at, apply_shape(formula, argument))
