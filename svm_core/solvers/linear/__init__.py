"""The linear solver. It works on w, so a step costs a pass over the rows and no kernel value.

Narrow data takes Newton steps (`lagrangian`), and wide data coordinate steps (`coordinates`). Either way the
certificate comes from β alone, and SMO carries on from there if it falls short.
"""

from dataclasses import replace

import numpy as np

from svm_core.kernels.matrices import LinearMatrix
from svm_core.kernels.precision import Precisions
from svm_core.solvers.certificate import Limits, Solution, Status
from svm_core.solvers.dual import Dual
from svm_core.solvers.linear import coordinates, lagrangian
from svm_core.solvers.linear.run import Run
from svm_core.solvers.smo import blocks

_WIDEST_HESSIAN = 2048  # Columns: a wider one takes too long to factorise.
_USUAL_STEPS = 33  # Newton steps in a solve, each of which factorises.
# Coordinate descent seldom ends in fewer passes than the first, and after the second SMO is the better hope.
_FEWEST_PASSES, _MOST_PASSES = 30, 1000


@np.errstate(over="ignore", invalid="ignore")  # The certificate rejects whatever overflows.
def solve(dual: Dual, matrices: Precisions, limits: Limits) -> Solution:
    """For a dual with one group, which starts at zero."""
    assert isinstance(matrices.exact, LinearMatrix)
    run = Run(dual, matrices.exact, limits)
    # Coordinate steps may be far quicker or far slower, so they get the time that factorising would take.
    passes = min(_USUAL_STEPS * run.factoring_cost / (len(dual.rows) * run.row_cost), _MOST_PASSES)
    wide = run.n_columns > _WIDEST_HESSIAN
    methods = [] if wide else [lagrangian.descend]
    if wide or passes > _FEWEST_PASSES:
        methods.insert(0, lambda run: coordinates.descend(run, _MOST_PASSES if wide else passes))
    for descend in methods:
        if (solution := descend(run)).status is Status.CONVERGED or not run.steps_left:
            return solution
    finished = blocks.solve(replace(dual, start=solution.beta), matrices, replace(limits, max_steps=run.steps_left))
    history = run.history + [(run.steps + steps, gap) for steps, gap in finished.history]
    return replace(finished, steps=run.steps + finished.steps, history=history)
