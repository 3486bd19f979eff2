"""Platt's SMO (1998): choose the pair by heuristics, and spend most passes on the non-bound alphas."""

from collections.abc import Iterator

import numpy as np

from svm_core.kernels.precision import Precisions
from svm_core.solvers.certificate import Limits, Solution
from svm_core.solvers.dual import Dual
from svm_core.solvers.textbook.steps import Smo

# Platt repeats the non-bound passes until nothing moves, which at a small tol polishes the wrong set of rows.
MOST_NON_BOUND_PASSES = 100


def solve(dual: Dual, matrices: Precisions, limits: Limits) -> Solution:
    smo = Smo(dual, matrices.exact, limits)
    while (solution := smo.conclusion()) is None:
        for i in smo.violators():
            examine_example(smo, i)
        # An alpha at a bound tends to stay there, so the others get passes of their own.
        for _ in range(MOST_NON_BOUND_PASSES):
            if not sum(examine_example(smo, i) for i in smo.violators(among=non_bound(smo))):
                break
    return solution


def non_bound(smo: Smo) -> np.ndarray:
    """Which rows have 0 < alpha < C."""
    return np.asarray(smo.can_rise & smo.can_fall)


def examine_example(smo: Smo, i: int) -> bool:
    """Take one step with the violator i. Returns whether any j allowed it."""
    return any(smo.take_step(i, j) for j in second_choices(smo, i))


def second_choices(smo: Smo, i: int) -> Iterator[int]:
    """Platt's hierarchy of candidates for j."""
    # First, the non-bound row with the largest |E_i - E_j|, which promises the longest step.
    if len(rows := np.flatnonzero(non_bound(smo))):
        yield rows.item(np.abs(smo.E[i] - smo.E[rows]).argmax())
    # Then the other non-bound rows, and then the rest, each from a random start so that no row is favoured.
    partners = smo.partners(i)
    is_non_bound = non_bound(smo)[partners]
    for rows in (partners[is_non_bound], partners[~is_non_bound]):
        if len(rows):
            yield from np.roll(rows, smo.random.integers(len(rows)))
