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
    if wide or passes > _FEWEST_PASSES:
        solution = coordinates.descend(run, _MOST_PASSES if wide else passes)
        if wide or solution.status is Status.CONVERGED or not run.steps_left:
            return _finish_by_smo(run, solution, matrices)
    return _finish_by_smo(run, lagrangian.descend(run), matrices)


def _finish_by_smo(run: Run, solution: Solution, matrices: Precisions) -> Solution:
    if solution.status is Status.CONVERGED or not run.steps_left:
        return solution
    limits = replace(run.limits, max_steps=run.steps_left)
    finished = blocks.solve(replace(run.dual, start=solution.beta), matrices, limits)
    history = run.history + [(run.steps + steps, gap) for steps, gap in finished.history]
    return replace(finished, steps=run.steps + finished.steps, history=history)
