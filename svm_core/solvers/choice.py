"""Pick a solver and run it. `params.SOLVER_SCOPE` says which one takes which problem."""

from importlib import import_module

from svm_core.kernels.precision import Precisions
from svm_core.params import Params
from svm_core.problems import Dual
from svm_core.solvers.certificate import Limits, Solution


def choose_solver(params: Params, matrices: Precisions) -> str:
    return "smo" if params.solver == "auto" else params.solver


def solve(solver: str, dual: Dual, matrices: Precisions, limits: Limits) -> Solution:
    solution: Solution = import_module(f"svm_core.solvers.{solver}").solve(dual, matrices, limits)
    return solution
