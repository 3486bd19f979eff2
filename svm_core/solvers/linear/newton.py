"""Newton steps within one round of `lagrangian`, on the variables that are likely to move."""

import numpy as np

from svm_core.data.matrix import FlatRows
from svm_core.runtime.compiled.blas import solve_in_place
from svm_core.runtime.compiled.jit import inlined, jit_reduction
from svm_core.solvers.linear.rows import add_rows, add_squares, outputs

# The rows of `state`. BETA is UNCLIPPED within its bounds, and that falls by RATE for each unit that w·x + b
# rises. SHIFT is the rise along a Newton step; CURVATURE is the variable's weight in the Hessian.
BETA, HELD, UNCLIPPED, LOWER, UPPER, GIVE, RATE, SHIFT, CURVATURE, CHANGE, BEND, STATE_ROWS = range(12)

_FULL_STEP_SLACK = 0.1  # A step this near to Newton's own length has all but reached the minimum.
# Of the Hessian's diagonal. It starts at a few roundings, and grows fast, as each try factorises.
_FIRST_DAMPING, _DAMPING_GROWTH = 1e-15, 100
# The line search ends once the slope is this share of the first. Halving reaches float64's last digit in 60 tries.
_FLAT_SLOPE, _LONGEST_STEP, _MOST_TRIES = 0.02, 4.0, 60


@jit_reduction
def take_steps(
    flat: FlatRows, rows: np.ndarray, state: np.ndarray, primal: tuple[np.ndarray, ...], laxity: float, limit: int
) -> tuple[int, bool]:
    """Take up to `limit` steps; returns their number, and whether that was enough.

    `total` follows Σ β x and Σ β. The Hessian follows the free variables, at a cost for each that flips.
    """
    plane, total, direction, hessian, factor, space = primal
    length, descent = 0.0, np.inf
    for steps in range(limit + 1):
        flips, moved = _move(state, len(rows), length)
        add_rows(flat, rows, state[CHANGE], total)
        # With no flip the function was quadratic all the way, and the step exact.
        if descent < laxity * moved or (not flips and abs(length - 1) < _FULL_STEP_SLACK):
            return steps, True
        add_squares(flat, rows, state[BEND], space, hessian)
        if steps == limit:
            break

        for column in range(len(plane)):
            direction[column] = total[column] - plane[column]
        direction[-1] = total[-1]
        if not _solve(hessian, factor, direction):
            return steps + 1, True
        descent, squared_norm = total[-1] * direction[-1], 0.0
        for column in range(len(plane) - 1):
            descent += (total[column] - plane[column]) * direction[column]
            squared_norm += direction[column] * direction[column]
        if not descent > 0:
            return steps + 1, True
        outputs(flat, rows, direction, state[SHIFT])
        length = _step_length(state, len(rows), descent, squared_norm)
        for column in range(len(plane)):
            plane[column] += length * direction[column]
    return limit, False


@inlined
def _move(state: np.ndarray, count: int, length: float) -> tuple[int, float]:
    """Returns how many variables met or left a bound, and how far β has come in this round."""
    unclipped, beta, curvatures = state[UNCLIPPED], state[BETA], state[CURVATURE]
    flips, moved = 0, 0.0
    for k in range(count):
        unclipped[k] -= length * state[RATE, k] * state[SHIFT, k]
    for k in range(count):
        clipped = min(max(unclipped[k], state[LOWER, k]), state[UPPER, k])
        state[CHANGE, k], beta[k] = clipped - beta[k], clipped
    for k in range(count):
        curvature = state[RATE, k] * (beta[k] == unclipped[k])
        flips += curvature != curvatures[k]
        state[BEND, k], curvatures[k] = curvature - curvatures[k], curvature
    for k in range(count):
        moved += state[GIVE, k] * (beta[k] - state[HELD, k]) * (beta[k] - state[HELD, k])
    return flips, moved


@inlined
def _solve(hessian: np.ndarray, factor: np.ndarray, vector: np.ndarray) -> bool:
    """With the least damping that lets the Hessian factorise: rounding can leave it indefinite."""
    damping = _FIRST_DAMPING
    while damping < 1:
        for row in range(len(vector)):
            for column in range(row):
                factor[row, column] = hessian[row, column]
            factor[row, row] = hessian[row, row] * (1 + damping)
        if solve_in_place(factor, vector):
            return True
        damping *= _DAMPING_GROWTH
    return False


@inlined
def _step_length(state: np.ndarray, count: int, descent: float, squared_norm: float) -> float:
    """Where the piecewise linear slope along a step crosses zero: Newton's method again, in a bracket."""
    short, long, length = 0.0, _LONGEST_STEP, 1.0
    for _ in range(_MOST_TRIES):
        slope, curvature = length * squared_norm - descent, squared_norm
        for k in range(count):
            shift, fall = state[SHIFT, k], state[RATE, k] * state[SHIFT, k]
            unclipped = state[UNCLIPPED, k] - length * fall
            clipped = min(max(unclipped, state[LOWER, k]), state[UPPER, k])
            slope += (state[BETA, k] - clipped) * shift
            curvature += fall * shift * (clipped == unclipped)
        if abs(slope) <= _FLAT_SLOPE * descent:
            break
        short, long = (short, length) if slope > 0 else (length, long)
        guess = length - slope / curvature
        length = guess if short < guess < long else (short + long) / 2
    return length
