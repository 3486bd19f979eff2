"""Coordinate descent on the dual, for data too wide for a Hessian. b is the multiplier of Σ β = 0.

A few rows, such as near copies, take most of the steps. So each variable waits before its next visit, the
longer the more settled it is.
"""

import numpy as np

from svm_core.data.matrix import FlatRows, sample_of
from svm_core.runtime.compiled.jit import inlined, jit_reduction
from svm_core.solvers.certificate import Solution
from svm_core.solvers.linear.rows import add_row, output
from svm_core.solvers.linear.run import MEDIAN_SAMPLE, Run

# The data, each variable's row in it, the variables' terms, β, and the plane: what a step reads and moves.
_State = tuple[FlatRows, np.ndarray, np.ndarray, np.ndarray, np.ndarray]

_LINEAR, _LOWER, _UPPER, _RIDGE, _RATE = range(5)  # The columns of `terms`.
# In sweeps. A settled variable waits ever longer; one held at a bound longer still, by how firmly it is held.
_WAIT_GROWTH, _LONGEST_WAIT = 1.5, 32.0
_BOUND_WAIT_PER_GAP, _LONGEST_BOUND_WAIT = 50, 100
# Of the last gap. A variable with a larger gradient is visited again at once; a smaller step does not repay writing w.
_UNSETTLED_SHARE, _LEAST_STEP_SHARE = 0.1, 0.03
_NORM_PER_PENALTY = 200  # A penalty near a row's own curvature would shorten every step.
# Most support vectors of wide data lie on the margin, where the primal objective pays C times the gap for each. The
# last digits come cheaply, so the goal is tol over these: the second once C × a row's norm is steep.
_TOL_PER_GOAL, _TOL_PER_STEEP_GOAL, _STEEP = 100, 1000, 10
_FINEST_GOAL = 1e-9  # Unless tol itself is finer: w gathers rounding from step to step.
_SCANS_PER_VISIT = 200  # Finding the variables that are due costs something too.
_LEAST_CURVATURE = 1e-10  # Of a pair's first guess: what two exact copies show is rounding.


def descend(run: Run, passes: float) -> Solution:
    """Gives up after as much work as `passes` over all the variables."""
    dual, count = run.dual, len(run.beta)
    random, plane = np.random.default_rng(0), np.zeros(run.n_columns + 1)
    plane[-1] = -dual.linear.mean()
    # The penalty on (Σ β)² / 2 also sets how fast b moves. The second term keeps it moving at small C.
    gives = run.scale / (dual.upper - dual.lower)
    penalty = run.typical_norm / _NORM_PER_PENALTY + 1 / np.sum(1 / (gives + dual.ridge))
    rates = 1 / (run.norms + dual.ridge + penalty)
    terms = np.array([dual.linear, dual.lower, dual.upper, dual.ridge, rates]).T.copy()
    state, waits, due = (run.flat, run.rows, terms, run.beta, plane), np.ones(count), np.zeros(count)
    steep = float(np.median(sample_of(dual.upper - dual.lower, MEDIAN_SAMPLE))) * run.typical_norm > _STEEP
    goal = max(run.tol / (_TOL_PER_STEEP_GOAL if steep else _TOL_PER_GOAL), min(run.tol / 2, _FINEST_GOAL))
    visits, sweep, gap = 0, 0.0, run.scale
    while visits < passes * count and run.steps_left:
        sweep = sweep + 1 if gap > goal else due.max()  # Only a sweep of them all can end the descent.
        order = np.flatnonzero(due <= sweep)
        random.shuffle(order)
        gap = _sweep(state, order, waits, due, penalty, sweep, max(gap, goal))
        pull = penalty * run.beta.sum()
        plane[-1] += pull / 2
        gap += abs(pull)
        visits += len(order) + count // _SCANS_PER_VISIT + 1
        run.count(1, gap)
        if len(order) == count and not gap > goal:
            break
    return run.certify()


@jit_reduction
def _sweep(
    state: _State, order: np.ndarray, waits: np.ndarray, due: np.ndarray, penalty: float, sweep: float, gap: float
) -> float:
    """Visit the variables in `order`, given the last sweep's gap. Returns this one's."""
    _, _, terms, beta, plane = state
    high, low, highest, lowest = 0.0, 0.0, -1, -1
    for k in order:
        gradient = _gradient(state, k)
        share, wait = abs(gradient) / gap, min(_WAIT_GROWTH * waits[k], _LONGEST_WAIT)
        if beta[k] == terms[k, _UPPER if gradient > 0 else _LOWER]:
            waits[k], due[k] = wait, sweep + wait + min(_BOUND_WAIT_PER_GAP * share, _LONGEST_BOUND_WAIT)
            continue
        if gradient > high:
            high, highest = gradient, k
        if gradient < low:
            low, lowest = gradient, k
        waits[k] = 1.0 if share > _UNSETTLED_SHARE else wait
        due[k] = sweep + waits[k]
        if share > _LEAST_STEP_SHARE:
            plane[-1] += penalty * _step(state, k, terms[k, _RATE] * gradient)

    if min(highest, lowest) >= 0:
        _pair_step(state, highest, lowest)
    return high - low


@inlined
def _pair_step(state: _State, i: int, j: int) -> None:
    """Near copies undo each other's steps, so move two as one: a little, then by the curvature seen."""
    _, _, terms, beta, _ = state
    curvature = 4 / min(terms[i, _RATE], terms[j, _RATE])  # The most that it can be: |x - z|² ≤ 4 max |x|².
    flattest, step, before = _LEAST_CURVATURE * curvature + terms[i, _RIDGE] + terms[j, _RIDGE], 0.0, 0.0
    for _ in range(2):
        slope = _gradient(state, i) - _gradient(state, j)
        if step:
            curvature = max((before - slope) / step, flattest)
        step, before = min(slope / curvature, terms[i, _UPPER] - beta[i], beta[j] - terms[j, _LOWER]), slope
        if not step > 0:
            return
        _step(state, i, step)
        _step(state, j, -step)


@inlined
def _gradient(state: _State, k: int) -> float:
    flat, rows, terms, beta, plane = state
    return float(-terms[k, _LINEAR] - terms[k, _RIDGE] * beta[k] - output(flat, rows[k], plane))


@inlined
def _step(state: _State, k: int, step: float) -> float:
    """Move one variable, as far as its bounds allow, and w with it. Returns how far."""
    flat, rows, terms, beta, plane = state
    moved = min(max(beta[k] + step, terms[k, _LOWER]), terms[k, _UPPER])
    change, beta[k] = moved - beta[k], moved
    add_row(flat, rows[k], change, plane)
    return float(change)
