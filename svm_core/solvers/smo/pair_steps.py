"""Second-order SMO on one block of variables, whose kernel rows stay in cache."""

import numpy as np

from svm_core.kernels.matrices import Block, KernelMatrix
from svm_core.kernels.panels import evaluate
from svm_core.runtime.compiled.jit import inlined, jit
from svm_core.runtime.compiled.lanes import Lanes, filled, highest, lane_count, lane_numbers, load, store, where_greater
from svm_core.runtime.compiled.scratch import scratch, whole_lanes
from svm_core.solvers.smo.variables import Variables

# The rows of the work array. RISE and FALL have one row for each group: 0 for a variable of that group that
# can move that way, else an infinity that puts it out of the running. A tube adds its slope to the 0.
_GRADIENT, _DIAGONAL, _RISE, _FALL, WORK_ROWS = 0, 1, 2, 4, 6
_FEW_ROUNDINGS = 2.0**-49  # Of float64, relative to the size of β.


def solve_block(
    matrix: KernelMatrix, variables: Variables, level: float, target: float, limit: int, tube: float = 0.0
) -> tuple[int, Block]:
    """Take up to `limit` steps towards a gap of `target`, and count them. Only `variables.beta` changes.

    With a `tube`, each variable also costs tube × |β|.
    Gradients are held relative to `level`, which lies among them, so that float32 keeps their differences.
    The block that is returned holds the kernel row of each variable that moved, until this thread's next tile.
    """
    diagonal = matrix.diagonal  # Before the block, whose buffer computing it would reuse.
    size, split = whole_lanes(len(variables), matrix.dtype), variables.groups[0].stop
    work = scratch("work", WORK_ROWS * size, matrix.dtype).reshape(WORK_ROWS, size)
    block = matrix.block(variables.rows)
    state = variables.gradient - level, variables.beta, variables.lower, variables.upper, variables.ridge
    return pair_steps(block, diagonal, *state, tube, split, work, target, limit), block


def solve_twins(matrix: KernelMatrix, twins: Variables, level: float, target: float, limit: int, tube: float) -> int:
    """`solve_block` for all of a regression's variables, by the sum of each row's two, since one of them ends at 0."""
    half = len(twins) // 2
    sums, falling = twins.take(np.arange(half)), twins.beta[half:]
    sums.gradient += tube - sums.ridge * falling
    sums.beta += falling
    sums.lower[:] = twins.lower[half:]
    steps, _ = solve_block(matrix, sums, level, target, limit, tube)
    twins.beta[:half], twins.beta[half:] = np.maximum(sums.beta, 0), np.minimum(sums.beta, 0)
    return steps


@inlined
def _position(best: Lanes, first_of_lanes: Lanes) -> int:
    """Where the highest value was, given each lane's best and the start of the `Lanes` that it came from."""
    return int(highest(where_greater(highest(best), best, -1.0, first_of_lanes + lane_numbers(best))))


@inlined
def _top_violator(work: np.ndarray, group: int) -> tuple[int, float]:
    """The variable that most wants to rise, and the group's gap."""
    size = work.shape[1]
    high, negated_low, at = filled(work, -np.inf), filled(work, -np.inf), filled(work, 0.0)
    for k in range(0, size, lane_count(work)):
        gradient = load(work, k)
        rising = gradient + load(work, (_RISE + group) * size + k)
        at, high = where_greater(rising, high, k, at), max(rising, high)
        negated_low = max(load(work, (_FALL + group) * size + k) - gradient, negated_low)
    return _position(high, at), highest(high) + highest(negated_low)


@inlined
def _best_partner(work: np.ndarray, group: int, i: int, cache: np.ndarray, row: int, flattest: float) -> int:
    """The variable whose fall, against the rise of i, gains the most: (g_i - g_j)² / curvature."""
    size = work.shape[1]
    best, at = filled(work, -1.0), filled(work, 0.0)
    top, own = work[_GRADIENT, i] + work[_RISE + group, i], work[_DIAGONAL, i]
    for k in range(0, size, lane_count(work)):
        slope = load(work, (_FALL + group) * size + k) + (top - load(work, k))
        curvature = load(work, _DIAGONAL * size + k) + own - load(cache, row + k) * 2.0
        gain = where_greater(slope, 0.0, slope * slope / max(curvature, flattest), -1.0)
        at, best = where_greater(gain, best, k, at), max(gain, best)
    return _position(best, at)


@inlined
def _note_bounds(work: np.ndarray, group: int, k: int, beta: float, lower: float, upper: float, tube: float) -> None:
    work[_RISE + group, k] = (tube if beta < 0 else -tube) if beta < upper else -np.inf
    work[_FALL + group, k] = (tube if beta > 0 else -tube) if beta > lower else -np.inf


@inlined
def _fetch_row(block: Block, size: int, k: int, used: int) -> int:
    """Make sure that the cache holds row k; returns how much of it is then used."""
    if block.places[k] >= 0:
        return used
    n_panels, source = size // lane_count(block.cache), block.rows[k : k + 1]
    evaluate(block.formula, block.panels, block.panel_size, n_panels, block.points, source, block.cache[used:], size)
    block.places[k] = used
    return used + size


@jit
def pair_steps(
    block: Block,
    diagonal: np.ndarray,
    gradient: np.ndarray,
    beta: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    ridge: np.ndarray,
    tube: float,
    split: int,
    work: np.ndarray,
    target: float,
    limit: int,
) -> int:
    size, cache, precision = work.shape[1], block.cache, np.finfo(work.dtype)
    huge = precision.max**0.45  # Past this a square overflows, and the block gives up rather than meet a NaN.
    for row in range(WORK_ROWS):
        for k in range(0, size, lane_count(work)):
            store(work, row * size + k, filled(work, 0.0 if row < _RISE else -np.inf))
    for k in range(len(beta)):
        work[_GRADIENT, k] = min(max(gradient[k], -huge), huge)
        work[_DIAGONAL, k] = diagonal[block.rows[k]] + ridge[k]
        _note_bounds(work, int(k >= split), k, beta[k], lower[k], upper[k], tube)

    used = 0
    for steps in range(limit):
        i, group, gap = 0, 0, -np.inf
        for candidate in range(1 + (split < len(beta))):
            top, width = _top_violator(work, candidate)
            if width > gap:
                i, group, gap = top, candidate, width
        if not target < gap < huge:
            return steps

        used = _fetch_row(block, size, i, used)
        # Where the pair's curvature is lost in rounding, or negative, the step runs to a bound.
        flattest = 4 * precision.eps * abs(work[_DIAGONAL, i]) + precision.tiny
        j = _best_partner(work, group, i, cache, block.places[i], flattest)
        used = _fetch_row(block, size, j, used)
        row_i, row_j = block.places[i], block.places[j]

        curvature = np.float64(work[_DIAGONAL, i]) + work[_DIAGONAL, j] - 2.0 * cache[row_i + j]
        # A tube's slope changes at 0, so a step ends there.
        ceiling, floor = 0.0 if tube and beta[i] < 0 else upper[i], 0.0 if tube and beta[j] > 0 else lower[j]
        room_i, room_j = ceiling - beta[i], beta[j] - floor
        slope = work[_FALL + group, j] + (work[_GRADIENT, i] + work[_RISE + group, i] - work[_GRADIENT, j])
        step = min(slope / max(curvature, flattest), room_i, room_j)
        if step * max(abs(work[_DIAGONAL, i]), abs(work[_DIAGONAL, j]), 1.0) > huge:
            return steps
        # What rounding leaves of a variable's room is no room.
        reach = step + _FEW_ROUNDINGS * max(abs(beta[i]), abs(beta[j]), step)
        beta[i] = ceiling if reach >= room_i else beta[i] + step
        beta[j] = floor if reach >= room_j else beta[j] - step
        _note_bounds(work, group, i, beta[i], lower[i], upper[i], tube)
        _note_bounds(work, group, j, beta[j], lower[j], upper[j], tube)

        work[_GRADIENT, i] -= step * ridge[i]
        work[_GRADIENT, j] += step * ridge[j]
        for k in range(0, size, lane_count(work)):
            store(work, k, load(work, k) - (load(cache, row_i + k) - load(cache, row_j + k)) * step)
    return limit
