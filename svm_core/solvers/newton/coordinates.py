"""Coordinate descent on the dual, for data too wide for a Hessian. b is the multiplier of Σ β = 0.

A few rows, such as near copies, take most of the steps. So each variable waits before its next visit, the
longer the more settled it is.
"""

import numpy as np

from svm_core.compiled.jit import jit_reduction
from svm_core.matrix import FlatRows
from svm_core.solvers.certificate import Solution
from svm_core.solvers.newton.rows import add_row, output
from svm_core.solvers.newton.run import Run

_OVERSHOOT = 1.2
_LONGEST_WAIT = 32.0


def descend(run: Run, passes: float) -> Solution:
    """Gives up after as much work as `passes` over all the variables."""
    dual, count = run.dual, len(run.beta)
    random, plane = np.random.default_rng(0), np.zeros(run.n_columns + 1)
    penalty = 0.02 * float(np.median(run.norms) or 1)  # On (Σ β)² / 2.
    rates = _OVERSHOOT / (run.norms + dual.ridge + penalty)
    terms = np.array([dual.linear, dual.lower, dual.upper, dual.ridge, rates]).T.copy()
    waits, due = np.ones(count), np.zeros(count)
    # Most support vectors of wide data lie on the margin, where the primal objective pays C times the gap
    # for each. The last digits come cheaply, so aim well below tol.
    goal = max(run.tol / 100, min(run.tol / 2, 1e-9))
    visits, sweep, gap = 0, 0.0, 1.0
    while visits < passes * count and run.steps_left:
        sweep = sweep + 1 if gap > goal else due.max()
        order = np.flatnonzero(due <= sweep)
        random.shuffle(order)
        gap = _sweep(
            run.flat, run.rows, terms, order, run.beta, plane, waits, due, penalty, sweep, max(gap, goal)
        )
        pull = penalty * run.beta.sum()
        plane[-1] += pull / 2
        gap += abs(pull)
        visits += len(order) + count // 200 + 1
        run.count(1, gap)
        if len(order) == count and not gap > goal:
            break
    return run.certify()


@jit_reduction
def _sweep(
    flat: FlatRows,
    rows: np.ndarray,
    terms: np.ndarray,
    order: np.ndarray,
    beta: np.ndarray,
    plane: np.ndarray,
    waits: np.ndarray,
    due: np.ndarray,
    penalty: float,
    sweep: float,
    gap: float,
) -> float:
    """Visit the variables in `order`, given the last sweep's gap. Returns this one's."""
    high, low = 0.0, 0.0
    for k in order:
        linear, lower, upper, ridge, rate = terms[k, 0], terms[k, 1], terms[k, 2], terms[k, 3], terms[k, 4]
        gradient = -linear - ridge * beta[k] - output(flat, rows[k], plane)
        share, wait = abs(gradient) / gap, min(1.5 * waits[k], _LONGEST_WAIT)
        if beta[k] == (upper if gradient > 0 else lower):
            waits[k], due[k] = wait, sweep + wait + min(50 * share, 100)
            continue
        high, low = max(high, gradient), min(low, gradient)
        waits[k] = 1.0 if share > 0.1 else wait
        due[k] = sweep + waits[k]
        if share > 0.03:  # A smaller step would not repay writing the row.
            moved = min(max(beta[k] + rate * gradient, lower), upper)
            add_row(flat, rows[k], moved - beta[k], plane)
            plane[-1] += penalty * (moved - beta[k])
            beta[k] = moved
    return high - low
