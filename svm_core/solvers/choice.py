"""Pick a solver and run it. `params.SOLVER_SCOPE` says which one takes which problem."""

from importlib import import_module

import numpy as np

from svm_core.kernels.matrices import LinearMatrix
from svm_core.kernels.precision import Precisions
from svm_core.params import Params
from svm_core.solvers.certificate import Limits, Solution
from svm_core.solvers.dual import Dual

_FEW_CLASSES = 10
_MODULES = {"smo": "smo.blocks", "newton": "linear", "platt": "textbook.platt", "simplified": "textbook.simplified"}


def choose_solver(params: Params, matrices: Precisions, n_classes: int) -> str:
    if params.solver != "auto":
        return params.solver
    matrix = matrices.exact
    # Only SMO finds out whether there is a hard margin, and by then it has the answer.
    if not params.suits("newton") or params.C == "inf" or not isinstance(matrix, LinearMatrix):
        return "smo"
    # Few rows make a small kernel matrix, on which SMO is as quick, unless few columns leave it of low rank.
    n_rows, n_columns = matrix.rows.shape
    if isinstance(matrix.rows, np.ndarray) and n_columns > n_rows:
        return "smo"
    if params.multiclass == "ovo" and n_classes > _FEW_CLASSES:
        n_rows = 2 * n_rows // n_classes  # Of one pair: SMO solves small ones in batches.
    return "newton" if n_rows >= min(500, max(100, 4 * n_columns)) else "smo"


def solve(solver: str, dual: Dual, matrices: Precisions, limits: Limits) -> Solution:
    solution: Solution = import_module(f"svm_core.solvers.{_MODULES[solver]}").solve(dual, matrices, limits)
    return solution
