"""The augmented Lagrangian method on the primal problem, whose multipliers are β.

With the gradient g = -linear - ridge × held - w·x - b, where `held` is the last round's β, a round finds

    w = Σ β x  and  Σ β = 0,   with β = clip(held + g / (give + ridge)).

That minimises a smooth, piecewise quadratic function of w and b, whose Hessian has a term only for each free
β. `give` is a softness divided by the width of β's bounds. It shrinks every round, so ever fewer are free.
"""

from dataclasses import replace

import numpy as np

from svm_core.runtime.compiled.jit import jit_reduction
from svm_core.solvers.certificate import Solution, Status, extremes
from svm_core.solvers.linear import newton
from svm_core.solvers.linear.rows import outputs
from svm_core.solvers.linear.run import Run

_MOST_ROUNDS, _MOST_STEPS, _MOST_SETBACKS = 60, 200, 5  # Far above a usual solve's. Then SMO takes over.
_WORK_PER_REPORT = 5e7  # In the nanoseconds of `Run`'s costs.
_ROWS_PER_GRAM = 128  # Enough for BLAS to reach its speed.
_SHRINK, _POLISHING_SHRINK = 4.0, 1000  # Of the softness. Shrinking faster flips too many variables in a round.
# The first softness follows C × a row's norm, within these multiples of the gradient's scale. At large C a softer
# start takes more rounds, but fewer steps.
_COST_PER_SOFTNESS, _HARDEST_START, _SOFTEST_START = 100, 2, 128
_OUTLIER_NORM = 1e4  # Times the typical one. Such a row gets more give, or its term would swamp the Hessian.
_B_CURVATURE = 1e-6  # b is not penalised. This only keeps its step finite while no variable is free.
_NARROWEST_BAND = 0.02  # Of the gradient's scale: a round that leaves out a variable that it needs is wasted.
_ROWS_PER_SPARE_FREE = 50  # So few free variables cost a model too little to be worth more rounds.
# A round may stop once a step gains less than this share of what moving β has cost.
_LAXITY = 0.03


def descend(run: Run) -> Solution:
    rounds = _Rounds(run)
    solution = rounds.converge()
    if solution.status is not Status.CONVERGED or run.dual.ridge.any() or not rounds.is_degenerate():
        return solution
    # Many rows tie on the margin, as when w is near 0, and all hold a share of β. Breaking the ties, by less
    # than tol, leaves few of them support vectors.
    rounds.linear = rounds.linear + np.random.default_rng(0).uniform(0, run.tol / 4, len(run.beta))
    for _ in range(_MOST_ROUNDS // 3):
        if rounds.is_degenerate() and run.steps_left:
            rounds.advance(_LAXITY)
            rounds.softness /= _SHRINK
    leaner = rounds.converge()
    return leaner if leaner.status is Status.CONVERGED else replace(solution, steps=run.steps)


class _Rounds:
    def __init__(self, run: Run) -> None:
        self.run, self.linear, size, count = run, run.dual.linear, run.n_columns + 1, len(run.beta)
        run.beta.fill(0)
        self.plane, self.total, direction = np.zeros((3, size))
        self.hessian, factor = np.empty((2, size, size))
        self.primal = self.plane, self.total, direction, self.hessian, factor, np.zeros((2, _ROWS_PER_GRAM, size))
        self.state, self.active = np.empty((newton.STATE_ROWS, count)), np.empty(count, np.intp)
        self.plane[-1] = -self.linear.sum() / count
        self.gradient = -self.linear - self.plane[-1]
        self.band = self.gap = np.inf
        widths = run.dual.upper - run.dual.lower
        excess = np.maximum(run.norms / (_OUTLIER_NORM * run.typical_norm) - 1, 0)
        self.gives = (1 + excess) / widths + excess * run.dual.ridge
        softness = run.typical_norm * widths.sum() / count / _COST_PER_SOFTNESS
        self.softness = min(max(softness, _HARDEST_START * run.scale), _SOFTEST_START * run.scale)

    def is_degenerate(self) -> bool:
        """Whether far more variables are free than it takes to fix the plane."""
        beta, dual = self.run.beta, self.run.dual
        free = int(np.count_nonzero((beta > dual.lower) & (beta < dual.upper)))
        return free > 2 * len(self.plane) + len(beta) // _ROWS_PER_SPARE_FREE

    def converge(self) -> Solution:
        """Take rounds until the certificate holds, or no longer comes nearer."""
        run, setbacks, refining, polished = self.run, 0, False, False
        for _ in range(_MOST_ROUNDS):
            if not run.steps_left or setbacks > _MOST_SETBACKS:
                break
            before = self.gap
            taken = self.advance(0.0 if refining else _LAXITY)
            setbacks += taken == _MOST_STEPS
            if self.gap > run.tol / 2:
                if self.gap <= before:  # If not, the round left out variables that it needed.
                    self.softness /= _SHRINK
            elif taken == 1 and not polished:
                # No variable flipped, so one stiff step is all it takes to land on the optimum itself.
                self.softness, polished = self.softness / _POLISHING_SHRINK, True
            elif (solution := run.certify()).status is Status.CONVERGED:
                return solution
            else:  # β does not yet reproduce w. Exact rounds from a fresh sum refine it.
                self.total[:], refining, setbacks = run.total(), True, setbacks + 1
        return run.certify()

    def advance(self, laxity: float) -> int:
        """Take one round, and count its steps."""
        run, dual, state = self.run, self.run.dual, self.state
        terms = self.gradient, run.beta, dual.lower, dual.upper, dual.ridge, self.gives
        count = _activate(terms, self.softness, self.band, self.active, state)
        active = self.active[:count]
        self.hessian.fill(0)
        self.hessian.reshape(-1)[:: len(self.plane) + 1] = 1
        self.hessian[-1, -1] = _B_CURVATURE / (run.typical_norm + state[newton.GIVE, 0] + dual.ridge[0])
        work = count * run.row_cost + run.factoring_cost
        rows, most, spent, done = run.rows[active], min(_MOST_STEPS, run.steps_left), 0, False
        while spent < most and not done:
            limit = min(most - spent, 1 + int(_WORK_PER_REPORT / work))
            taken, done = newton.take_steps(run.flat, rows, state, self.primal, laxity, limit)
            spent += taken
            run.count(taken, self.gap)
        run.beta[active] = state[newton.BETA, :count]

        sums = state[newton.SHIFT]
        outputs(run.flat, run.rows, self.plane, sums)
        drift = _renew(self.gradient, self.linear, dual.ridge, run.beta, sums, run.scale)
        high, low = extremes(self.gradient, run.beta, dual.lower, dual.upper)
        self.gap, self.band = high - low, max(2 * drift, _NARROWEST_BAND * run.scale)
        return spent


@jit_reduction
def _activate(
    terms: tuple[np.ndarray, ...], softness: float, band: float, active: np.ndarray, state: np.ndarray
) -> int:
    """Start a round with the variables whose gradient lies within `band` of moving them, and count them."""
    gradient, beta, lower, upper, ridge, gives = terms
    count = 0
    for k in range(len(beta)):
        active[count] = k
        count += ((gradient[k] > -band) & (beta[k] < upper[k])) | ((gradient[k] < band) & (beta[k] > lower[k]))
    for place in range(count):
        k = active[place]
        give = softness * gives[k]
        rate = 1 / (give + ridge[k])
        state[newton.BETA, place] = state[newton.HELD, place] = beta[k]
        state[newton.UNCLIPPED, place] = beta[k] + rate * gradient[k]
        state[newton.LOWER, place], state[newton.UPPER, place] = lower[k], upper[k]
        state[newton.GIVE, place], state[newton.RATE, place] = give, rate
        state[newton.SHIFT, place] = state[newton.CURVATURE, place] = 0
    return count


@jit_reduction
def _renew(
    gradient: np.ndarray, linear: np.ndarray, ridge: np.ndarray, beta: np.ndarray, sums: np.ndarray, near: float
) -> float:
    """Update the gradient. Returns its mean change among the variables `near` the margin."""
    drift, count = 0.0, 0
    for k in range(len(beta)):
        renewed = -linear[k] - ridge[k] * beta[k] - sums[k]
        drift += abs(renewed - gradient[k]) * (abs(renewed) < near)
        count += abs(renewed) < near
        gradient[k] = renewed
    return drift / count if count else np.inf
