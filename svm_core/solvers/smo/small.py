"""Many small duals in one compiled call, where Python's share of a solve would outweigh the steps."""

from typing import NamedTuple

import numpy as np

from svm_core.kernels.matrices import Block, KernelMatrix
from svm_core.runtime.compiled.jit import jit
from svm_core.runtime.compiled.lanes import lane_count
from svm_core.runtime.compiled.scratch import scratch, whole_lanes
from svm_core.solvers.certificate import CERTAIN, extremes, level
from svm_core.solvers.dual import Dual
from svm_core.solvers.smo.pair_steps import WORK_ROWS, pair_steps

_STEPS_PER_VARIABLE = 50  # A dual that takes more is crawling, and needs the full solver's Newton steps.
_AIM = 0.9  # Of tol: there is one try, so it leaves ample room for the rounding of the steps' own gradient.


class Solutions(NamedTuple):
    """The fields of many a `Solution`. The first two lie end to end, as the duals do."""

    beta: np.ndarray
    gradient: np.ndarray
    converged: np.ndarray  # If not, that dual needs the full solver.
    levels: np.ndarray
    gaps: np.ndarray
    objectives: np.ndarray
    steps: np.ndarray


def solve_many(duals: Dual, starts: np.ndarray, matrix: KernelMatrix, tol: float) -> Solutions:
    """`duals` holds one-group duals that start at zero, end to end."""
    rows, positions = np.unique(duals.rows, return_inverse=True)
    gram = matrix.block(rows, eager=True)
    width = whole_lanes(int(np.diff(starts).max()), matrix.dtype)
    cache, work = scratch("small", width * width, np.float64), scratch("work", WORK_ROWS * width, np.float64)
    diagonal = gram.cache[gram.places + np.arange(len(rows))]
    beta, gradient, found = np.zeros(len(positions)), -duals.linear, np.empty((len(starts) - 1, 5))
    state = gradient, beta, duals.lower, duals.upper, duals.ridge, duals.linear
    _solve_each(gram, diagonal, positions, starts, state, cache, np.empty(width, np.intp), work, _AIM * tol, found)
    high, low, levels, objectives, steps = found.T
    gaps = np.maximum(high - low, 0.0)
    return Solutions(beta, gradient, gaps <= CERTAIN * tol, levels, gaps, objectives, steps)


@jit
def _solve_each(
    gram: Block,
    diagonal: np.ndarray,
    positions: np.ndarray,
    starts: np.ndarray,
    state: tuple[np.ndarray, ...],
    cache: np.ndarray,
    places: np.ndarray,
    work: np.ndarray,
    target: float,
    found: np.ndarray,
) -> None:
    for number in range(len(found)):
        first, last = starts[number], starts[number + 1]
        rows, count = positions[first:last], last - first
        gradient, beta, lower = state[0][first:last], state[1][first:last], state[2][first:last]
        upper, ridge, linear = state[3][first:last], state[4][first:last], state[5][first:last]
        size = count + -count % lane_count(cache)
        for i in range(count):
            places[i] = i * size
            for j in range(size):
                cache[i * size + j] = gram.cache[gram.places[rows[i]] + rows[j]] if j < count else 0.0
        block = Block(cache, places, rows, gram.formula, gram.panels, 0, gram.points)
        space, limit = work[: WORK_ROWS * size].reshape(WORK_ROWS, size), _STEPS_PER_VARIABLE * count
        steps = pair_steps(block, diagonal, gradient, beta, lower, upper, ridge, 0.0, count, space, target, limit)

        for i in range(count):  # The certificate's gradient comes from β alone.
            gradient[i] -= ridge[i] * beta[i]
            for j in range(count if beta[i] else 0):
                gradient[j] -= beta[i] * cache[i * size + j]
        objective = 0.0
        for i in range(count):
            objective += beta[i] * (gradient[i] - linear[i]) / 2
        high, low = extremes(gradient, beta, lower, upper)
        found[number, 0], found[number, 1] = high, low
        found[number, 2] = level(gradient, beta, lower, upper, high, low)
        found[number, 3], found[number, 4] = objective, steps
