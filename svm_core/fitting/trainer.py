"""Train one machine at a time on rows of a shared kernel matrix: state its dual, solve it, read off f."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import sample_of
from svm_core.errors import NotConverged, NotSeparable
from svm_core.fitting.problem import Problem
from svm_core.kernels import stored
from svm_core.kernels.precision import Precisions
from svm_core.params import Params
from svm_core.runtime.progress import Report
from svm_core.solvers.certificate import Limits, Solution, Status
from svm_core.solvers.choice import choose_solver, solve
from svm_core.solvers.dual import LEAST_SEPARATION, Dual, c_svc, margin, started_from, with_loss, with_offsets
from svm_core.solvers.smo.small import Solutions, solve_many
from svm_core.tasks import TASKS, Task

_RADIUS_SAMPLE = 128


class Earlier(NamedTuple):
    dual: Dual
    beta: np.ndarray
    matrices: Precisions


Solved = dict[bytes, Earlier]  # By a dual's rows.


@dataclass(frozen=True)
class Machine:
    """f = (Σ beta × K(row, ·)) / unit + b, with each |beta| at most its cost × its row's weight."""

    rows: np.ndarray
    beta: np.ndarray
    costs: np.ndarray
    b: float
    solution: Solution
    unit: float = 1.0
    epsilon: float = 0.0

    def pruned(self) -> "Machine":
        """With only its support vectors."""
        used = np.flatnonzero(self.beta)
        beta = self.beta[used]
        solution = replace(self.solution, beta=beta)
        return replace(self, rows=self.rows[used], beta=beta, costs=self.costs[used], solution=solution)


@dataclass(frozen=True)
class Trainer:
    params: Params
    solver: str
    matrices: Precisions
    weights: np.ndarray  # For each row of the matrices.
    keep_unconverged: bool = False  # Return a machine that stopped at max_iter, as scikit-learn does.
    solved: Solved | None = None  # If given, each solve starts from the last one on the same rows.

    @classmethod
    def of(
        cls, problem: Problem, params: Params, keep_unconverged: bool = False, solved: Solved | None = None
    ) -> "Trainer":
        solver = choose_solver(params, problem.matrices, len(problem.targets.classes))
        return cls(params, solver, problem.matrices, problem.layout.distinct.weights, keep_unconverged, solved)

    def limits(self, n_threads: int, report: Report) -> Limits:
        return Limits(self.params.tol, self.params.max_iter, n_threads, self.params.seed, report)

    @property
    def task(self) -> Task:
        return TASKS[self.params.task]

    def machine(
        self, rows: np.ndarray, values: np.ndarray, costs: np.ndarray, limits: Limits, offsets: np.ndarray | None = None
    ) -> Machine:
        """`values` are the rows' targets, or their signs with the negative first. `costs` are for a row of weight 1."""
        dual = self.task.dual(rows, values, costs * self.weights[rows], self.params, lambda: self._radius(rows))
        dual = with_offsets(dual, offsets)
        if self.params.C == "inf":
            return self._hard_margin(dual, values, limits)
        machine = (self._machine if dual.least_norm is None else self._normalised)(dual, costs, limits)
        if machine is None:
            raise NotSeparable(
                f"nu {self.params.nu:g} is too small to leave a margin: the classes overlap more. Raise nu, or use C."
            )
        return machine

    @property
    def takes_batches(self) -> bool:
        params = self.params
        return self.solver == "smo" and params.nu is None and params.C != "inf" and not params.max_iter

    def small_classifiers(
        self,
        rows: np.ndarray,
        signs: np.ndarray,
        starts: np.ndarray,
        bounds: np.ndarray,
        offsets: np.ndarray | None = None,
    ) -> tuple[Solutions, np.ndarray]:
        """`machine` for duals that lie end to end, and f at each of their rows. A bound of 0 holds a row out."""
        with np.errstate(divide="ignore"):
            duals = with_offsets(with_loss(c_svc(rows, signs, bounds), self.params.loss), offsets)
        duals.ridge[bounds == 0] = 0
        found = solve_many(duals, starts, self.matrices.exact, self.params.tol)
        return found, signs - found.gradient - duals.ridge * found.beta + np.repeat(found.levels, np.diff(starts))

    def values(self, machine: Machine, rows: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(machine.beta)
        sums = self.matrices.exact.multiply(rows, machine.rows[used], machine.beta[used])[0]
        return np.asarray(sums / machine.unit + machine.b)

    def _hard_margin(self, dual: Dual, signs: np.ndarray, limits: Limits) -> Machine:
        # Only the fast solver finds out promptly whether there is a margin.
        fast, unbounded = replace(self, solver="smo"), np.full(len(signs), np.inf)
        machine = fast._normalised(dual, unbounded, limits)
        if machine is None:
            raise NotSeparable(
                "The classes are not separable with this kernel: their hulls overlap, or lie closer than "
                f"{LEAST_SEPARATION:g} of the data's radius. Give a finite C, or try another kernel."
            )
        if self.solver == "smo":
            return machine
        out_of_reach = np.full(len(signs), 4 / machine.unit)  # Each class's alphas sum to 1 / unit.
        return self._machine(c_svc(dual.rows, signs, out_of_reach), unbounded, limits)

    def _normalised(self, dual: Dual, costs: np.ndarray, limits: Limits) -> Machine | None:
        """Scaled to put the margin at ±1, where it also solves a C-SVC, whose gap and objective it reports."""
        machine = self._machine(dual, costs, limits)
        solution, unit = machine.solution, margin(machine.solution.levels)
        if solution.status is Status.STEP_LIMIT:
            unit = unit if unit > 0 else 1.0
        elif solution.status is Status.NO_MARGIN or unit <= 0 or solution.gap > limits.tol * unit:
            return None
        objective = float(np.abs(solution.beta).sum()) / unit + solution.objective / unit**2
        solution = replace(solution, gap=solution.gap / unit, objective=objective)
        return replace(machine, b=machine.b / unit, unit=unit, solution=solution)

    def _solve(self, dual: Dual, limits: Limits) -> Solution:
        if self.solved is None or self.solver != "smo":
            return solve(self.solver, dual, self.matrices, limits)
        if earlier := self.solved.get(key := dual.rows.tobytes()):
            matrices = earlier.matrices
            started = dual if dual.start.any() else started_from(dual, earlier.dual, earlier.beta)
        else:
            matrices, started = self.matrices, dual
            # Pairs of classes hold 2 × rows² values between them; one against the rest has no such bound.
            fits = len(self.weights) <= 1.5 * stored.MOST_ROWS and len(dual.own_rows) <= stored.MOST_ROWS
            if matrices.fast and fits and self.params.multiclass == "ovo":
                matrices = matrices._replace(fast=stored.StoredMatrix(matrices.fast, dual.own_rows))
        solution = solve("smo", started, matrices, limits)
        self.solved[key] = Earlier(dual, solution.beta, matrices)
        return solution

    def _machine(self, dual: Dual, costs: np.ndarray, limits: Limits) -> Machine:
        solution = self._solve(dual, limits)
        if solution.status is Status.STALLED and self.params.kernel == "sigmoid" and dual.ridge.any():
            raise NotConverged(
                "Training cannot converge: the sigmoid kernel is not positive definite here, so with "
                "squared_hinge the alphas grow without bound. Use loss 'hinge', or lower C or gamma."
            )
        kept = self.keep_unconverged and solution.status is Status.STEP_LIMIT
        if not kept and solution.status not in (Status.CONVERGED, Status.NO_MARGIN):
            raise NotConverged(f"Training did not converge to tol {limits.tol:g}: {solution.status.value}.")
        limits.report(1.0)
        beta, b, epsilon = self.task.read_off(dual, solution, self.params)
        return Machine(dual.rows[: len(beta)], beta, costs, b, solution, epsilon=epsilon)

    def _radius(self, rows: np.ndarray) -> float:
        """Half the median distance between rows in the kernel's space, over a sample. No outlier inflates it."""
        sample = sample_of(rows, _RADIUS_SAMPLE)
        kernel = self.matrices.exact.tile(sample, sample)[:, : len(sample)]
        squared = np.add.outer(kernel.diagonal(), kernel.diagonal()) - 2 * kernel
        return math.sqrt(np.median(np.abs(squared[np.triu_indices(len(sample), 1)]))) / 2
