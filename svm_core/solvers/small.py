"""Many small duals in one compiled call, where Python's share of a solve would outweigh the steps."""

import numpy as np

from svm_core.compiled.jit import jit
from svm_core.compiled.lanes import lane_count
from svm_core.compiled.scratch import scratch, whole_lanes
from svm_core.kernels.matrices import Block, KernelMatrix
from svm_core.problems import Dual
from svm_core.solvers.certificate import CERTAIN, Solution, Status, extremes, level
from svm_core.solvers.pair_steps import WORK_ROWS, pair_steps

_STEPS_PER_VARIABLE = 50


def solve_many(duals: Dual, starts: np.ndarray, matrix: KernelMatrix, tol: float) -> list[Solution | None]:
    """`duals` holds one-group duals that start at zero, end to end. None for one that needs the full solver."""
    rows, positions = np.unique(duals.rows, return_inverse=True)
    gram = matrix.block(rows, eager=True)
    width = whole_lanes(int(np.diff(starts).max()), matrix.dtype)
    cache, work = scratch("small", width * width, np.float64), scratch("work", WORK_ROWS * width, np.float64)
    diagonal = gram.cache[gram.places + np.arange(len(rows))]
    beta, gradient, found = np.zeros(len(positions)), -duals.linear, np.empty((len(starts) - 1, 5))
    state = gradient, beta, duals.lower, duals.upper, duals.ridge, duals.linear
    _solve_each(gram, diagonal, positions, starts, state, cache, np.empty(width, np.intp), work, 0.9 * tol, found)
    return [
        Solution(Status.CONVERGED, beta[start:stop], [level], high, max(high - low, 0.0), objective, int(steps))
        if high - low <= CERTAIN * tol
        else None
        for start, stop, (high, low, level, objective, steps) in zip(
            starts[:-1].tolist(), starts[1:].tolist(), found.tolist(), strict=True
        )
    ]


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
        steps = pair_steps(block, diagonal, gradient, beta, lower, upper, ridge, count, space, target, limit)

        for i in range(count):  # The certificate's gradient comes from β alone.
            gradient[i] -= ridge[i] * beta[i]
            for j in range(count if beta[i] else 0):
                gradient[j] -= beta[i] * cache[i * size + j]
        objective = 0.0
        for i in range(count):
            objective += beta[i] * (gradient[i] - linear[i]) / 2
        high, low = extremes(gradient, beta, lower, upper)
        found[number, 0], found[number, 1], found[number, 2] = (
            high,
            low,
            level(gradient, beta, lower, upper, high, low),
        )
        found[number, 3], found[number, 4] = objective, steps
