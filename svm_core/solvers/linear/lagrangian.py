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
from svm_core.solvers.linear import steps
from svm_core.solvers.linear.rows import outputs
from svm_core.solvers.linear.run import Run

_MOST_ROUNDS, _MOST_STEPS, _MOST_SETBACKS = 60, 200, 5
_WORK_PER_REPORT = 5e7  # In the nanoseconds of `Run`'s costs.
_BATCH = 128
_SHRINK = 4.0
# A round may stop once a step gains less than this share of what moving β has cost.
_LAXITY = 0.03


def descend(run: Run) -> Solution:
    rounds = _Rounds(run)
    solution = rounds.converge()
    if solution.status is not Status.CONVERGED or run.dual.ridge.any() or not rounds.crowded():
        return solution
    # Many rows tie on the margin, as when w is near 0, and all hold a share of β. Breaking the ties, by less
    # than tol, leaves few of them support vectors.
    rounds.linear = rounds.linear + np.random.default_rng(0).uniform(0, run.tol / 4, len(run.beta))
    for _ in range(_MOST_ROUNDS // 3):
        if rounds.crowded() and run.steps_left:
            rounds.advance(_LAXITY)
            rounds.softness /= _SHRINK
    leaner = rounds.converge()
    return leaner if leaner.status is Status.CONVERGED else replace(solution, steps=run.steps)


class _Rounds:
    def __init__(self, run: Run) -> None:
        self.run, self.linear, size, count = run, run.dual.linear, run.n_columns + 1, len(run.beta)
        run.beta.fill(0)
        self.plane, self.total, self.direction = np.zeros((3, size))
        self.hessian, self.factor = np.empty((2, size, size))
        self.space = np.zeros((2, _BATCH, size))
        self.state, self.live = np.empty((steps.STATE_ROWS, count)), np.empty(count, np.intp)
        self.plane[-1] = -self.linear.sum() / count
        self.gradient = -self.linear - self.plane[-1]
        self.band = self.gap = np.inf
        widths = run.dual.upper - run.dual.lower
        # A gross outlier gets more give, or its term would swamp the Hessian.
        excess = np.maximum(run.norms / (1e4 * run.typical_norm) - 1, 0)
        self.gives = (1 + excess) / widths + excess * run.dual.ridge
        # At large C a softer start takes more rounds, but fewer steps.
        self.softness = min(max(run.typical_norm * widths.sum() / count / 100, 2 * run.scale), 128 * run.scale)

    def crowded(self) -> bool:
        """Whether far more variables are free than it takes to fix the plane."""
        beta, dual = self.run.beta, self.run.dual
        free = int(np.count_nonzero((beta > dual.lower) & (beta < dual.upper)))
        return free > 2 * len(self.plane) + len(beta) // 50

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
                self.softness, polished = self.softness / 1000, True
            elif (solution := run.certify()).status is Status.CONVERGED:
                return solution
            else:  # β does not yet reproduce w. Exact rounds from a fresh sum refine it.
                self.total, refining, setbacks = run.total(), True, setbacks + 1
        return run.certify()

    def advance(self, laxity: float) -> int:
        """Take one round, and count its steps."""
        run, dual, state = self.run, self.run.dual, self.state
        count = _enlist(
            self.gradient,
            run.beta,
            dual.lower,
            dual.upper,
            dual.ridge,
            self.gives,
            self.softness,
            self.band,
            self.live,
            state,
        )
        live = self.live[:count]
        self.hessian.fill(0)
        self.hessian.reshape(-1)[:: len(self.plane) + 1] = 1
        # b is not penalised. This only keeps its step finite while no variable is free.
        self.hessian[-1, -1] = 1e-6 / (run.typical_norm + state[steps.GIVE, 0] + dual.ridge[0])
        work = count * run.row_cost + run.factoring_cost
        rows, most, spent, done = run.rows[live], min(_MOST_STEPS, run.steps_left), 0, False
        while spent < most and not done:
            limit = min(most - spent, 1 + int(_WORK_PER_REPORT / work))
            taken, done = steps.newton_steps(
                run.flat,
                rows,
                state,
                self.plane,
                self.total,
                self.direction,
                self.hessian,
                self.factor,
                self.space,
                laxity,
                limit,
            )
            spent += taken
            run.count(taken, self.gap)
        run.beta[live] = state[steps.BETA, :count]

        sums = state[steps.SHIFT]
        outputs(run.flat, run.rows, self.plane, sums)
        drift = _renew(self.gradient, self.linear, dual.ridge, run.beta, sums, run.scale)
        high, low = extremes(self.gradient, run.beta, dual.lower, dual.upper)
        self.gap, self.band = high - low, max(2 * drift, 0.02 * run.scale)
        return spent


@jit_reduction
def _enlist(
    gradient: np.ndarray,
    beta: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    ridge: np.ndarray,
    gives: np.ndarray,
    softness: float,
    band: float,
    live: np.ndarray,
    state: np.ndarray,
) -> int:
    """Start a round with the variables whose gradient lies within `band` of moving them, and count them."""
    count = 0
    for k in range(len(beta)):
        live[count] = k
        count += ((gradient[k] > -band) & (beta[k] < upper[k])) | ((gradient[k] < band) & (beta[k] > lower[k]))
    for place in range(count):
        k = live[place]
        give = softness * gives[k]
        rate = 1 / (give + ridge[k])
        state[steps.BETA, place] = state[steps.HELD, place] = beta[k]
        state[steps.UNCLIPPED, place] = beta[k] + rate * gradient[k]
        state[steps.LOWER, place], state[steps.UPPER, place] = lower[k], upper[k]
        state[steps.GIVE, place], state[steps.RATE, place] = give, rate
        state[steps.SHIFT, place] = state[steps.CURVATURE, place] = 0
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
