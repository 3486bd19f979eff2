"""Simplified SMO: pass over the rows, and pair each that breaks the KKT conditions with a random other.

The classroom version draws j from all rows and stops after some passes without a change, which bad luck can
bring about far from the optimum. Here j is drawn from the rows that can help, and the KKT gap ends the run.
"""

from svm_core.kernels.precision import Precisions
from svm_core.solvers.certificate import Limits, Solution
from svm_core.solvers.dual import Dual
from svm_core.solvers.textbook.steps import Smo


def solve(dual: Dual, matrices: Precisions, limits: Limits) -> Solution:
    smo = Smo(dual, matrices.exact, limits)
    while (solution := smo.conclusion()) is None:
        for i in smo.violators():
            if len(partners := smo.partners(i)):
                j = partners.item(smo.random.integers(len(partners)))
                smo.take_step(i, j)
    return solution
