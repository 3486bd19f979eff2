"""Train one machine at a time on rows of a shared kernel matrix: state its dual, solve it, read off f."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import sample_of
from svm_core.errors import InvalidSetting, NotConverged, NotSeparable
from svm_core.kernels import stored
from svm_core.kernels.precision import Precisions
from svm_core.params import Params
from svm_core.runtime.progress import Report
from svm_core.solvers import dual as problems
from svm_core.solvers.certificate import Limits, Solution, Status
from svm_core.solvers.choice import solve
from svm_core.solvers.dual import Dual
from svm_core.solvers.smo.small import Solutions, solve_many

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

    def limits(self, n_threads: int, report: Report) -> Limits:
        return Limits(self.params.tol, self.params.max_iter, n_threads, self.params.seed, report)

    def classifier(self, rows: np.ndarray, signs: np.ndarray, costs: np.ndarray, limits: Limits) -> Machine:
        """Negative rows come first. `costs` are for a row of weight 1."""
        if self.params.nu is not None:
            return self._nu_classifier(rows, signs, costs, self.params.nu, limits)
        if self.params.C == "inf":
            return self._hard_margin(rows, signs, limits)
        return self._machine(self._with_loss(problems.c_svc(rows, signs, costs * self.weights[rows])), costs, limits)

    @property
    def takes_batches(self) -> bool:
        params = self.params
        return self.solver == "smo" and params.nu is None and params.C != "inf" and not params.max_iter

    def small_classifiers(
        self, rows: np.ndarray, signs: np.ndarray, starts: np.ndarray, bounds: np.ndarray
    ) -> tuple[Solutions, np.ndarray]:
        """`classifier` for problems that lie end to end, and f at each of their rows. A bound of 0 holds a row out."""
        with np.errstate(divide="ignore"):
            duals = self._with_loss(problems.c_svc(rows, signs, bounds))
        duals.ridge[bounds == 0] = 0
        found = solve_many(duals, starts, self.matrices.exact, self.params.tol)
        return found, signs - found.gradient - duals.ridge * found.beta + np.repeat(found.levels, np.diff(starts))

    def regressor(self, targets: np.ndarray, cost: float, epsilon: float, limits: Limits) -> Machine:
        rows, bounds = np.arange(len(targets)), cost * self.weights
        if self.params.nu is None:
            dual = self._with_loss(problems.epsilon_svr(rows, targets, bounds, epsilon))
        else:
            dual = problems.nu_svr(rows, targets, bounds, self.params.nu)
        machine = self._machine(dual, np.full(len(rows), cost), limits)
        if self.params.nu is not None:
            epsilon = max(problems.margin(machine.solution.levels), 0.0)
        return replace(machine, rows=rows, beta=machine.beta.reshape(2, -1).sum(axis=0), epsilon=epsilon)

    def detector(self, nu: float, limits: Limits) -> Machine:
        dual = problems.one_class(np.arange(len(self.weights)), self.weights, nu)
        machine = self._machine(dual, np.ones(len(self.weights)), limits)
        if not math.isfinite(machine.solution.high):
            return machine
        # Of the values of b that tol allows, take one that leaves every row on the margin normal.
        return replace(machine, b=machine.solution.high + 0.0005 * limits.tol * dual.unit)

    def values(self, machine: Machine, rows: np.ndarray) -> np.ndarray:
        used = np.flatnonzero(machine.beta)
        sums = self.matrices.exact.multiply(rows, machine.rows[used], machine.beta[used])[0]
        return np.asarray(sums / machine.unit + machine.b)

    def _nu_classifier(
        self, rows: np.ndarray, signs: np.ndarray, costs: np.ndarray, nu: float, limits: Limits
    ) -> Machine:
        bounds = costs * self.weights[rows]
        largest = 2 * min(bounds[signs < 0].sum(), bounds[signs > 0].sum()) / bounds.sum()
        if nu > largest * (1 + 1e-14):
            raise InvalidSetting(
                f"nu {nu:g} is infeasible: it can be at most twice the smaller class's share of a machine's rows, "
                f"here {math.floor(largest * 1e6) / 1e6:g}. Lower nu, set class_weight to 'balanced', or use C."
            )
        machine = self._normalised(problems.nu_svc(rows, signs, bounds, nu, self._radius(rows)), costs, limits)
        if machine is None:
            raise NotSeparable(
                f"nu {nu:g} is too small to leave a margin: the classes overlap more. Raise nu, or use C."
            )
        return machine

    def _hard_margin(self, rows: np.ndarray, signs: np.ndarray, limits: Limits) -> Machine:
        # Only the fast solver finds out promptly whether there is a margin.
        fast, unbounded = replace(self, solver="smo"), np.full(len(rows), np.inf)
        machine = fast._normalised(problems.hard_margin(rows, signs, self._radius(rows)), unbounded, limits)
        if machine is None:
            raise NotSeparable(
                "The classes are not separable with this kernel: their hulls overlap, or lie closer than "
                f"{problems.LEAST_SEPARATION:g} of the data's radius. Give a finite C, or try another kernel."
            )
        if self.solver == "smo":
            return machine
        out_of_reach = np.full(len(rows), 4 / machine.unit)  # Each class's alphas sum to 1 / unit.
        return self._machine(problems.c_svc(rows, signs, out_of_reach), unbounded, limits)

    def _normalised(self, dual: Dual, costs: np.ndarray, limits: Limits) -> Machine | None:
        """Scaled to put the margin at ±1, where it also solves a C-SVC, whose gap and objective it reports."""
        machine = self._machine(dual, costs, limits)
        solution, unit = machine.solution, problems.margin(machine.solution.levels)
        if solution.status is Status.STEP_LIMIT:
            unit = unit if unit > 0 else 1.0
        elif solution.status is Status.NO_MARGIN or unit <= 0 or solution.gap > limits.tol * unit:
            return None
        objective = float(np.abs(solution.beta).sum()) / unit + solution.objective / unit**2
        solution = replace(solution, gap=solution.gap / unit, objective=objective)
        return replace(machine, b=machine.b / unit, unit=unit, solution=solution)

    def _with_loss(self, dual: Dual) -> Dual:
        return problems.with_squared_slack(dual) if self.params.loss == "squared_hinge" else dual

    def _solve(self, dual: Dual, limits: Limits) -> Solution:
        if self.solved is None or self.solver != "smo":
            return solve(self.solver, dual, self.matrices, limits)
        if earlier := self.solved.get(key := dual.rows.tobytes()):
            matrices = earlier.matrices
            started = dual if dual.start.any() else problems.started_from(dual, earlier.dual, earlier.beta)
        else:
            matrices, started = self.matrices, dual
            # Pairs of classes hold 2 × rows² values between them; one against the rest has no such bound.
            fits = len(self.weights) <= 1.5 * stored.MOST_ROWS and len(dual.rows) <= stored.MOST_ROWS
            if matrices.fast and fits and self.params.multiclass == "ovo":
                matrices = matrices._replace(fast=stored.StoredMatrix(matrices.fast, dual.rows))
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
        return Machine(dual.rows, solution.beta, costs, sum(solution.levels) / len(solution.levels), solution)

    def _radius(self, rows: np.ndarray) -> float:
        """Half the median distance between rows in the kernel's space, over a sample. No outlier inflates it."""
        sample = sample_of(rows, _RADIUS_SAMPLE)
        kernel = self.matrices.exact.tile(sample, sample)[:, : len(sample)]
        squared = np.add.outer(kernel.diagonal(), kernel.diagonal()) - 2 * kernel
        return math.sqrt(np.median(np.abs(squared[np.triu_indices(len(sample), 1)]))) / 2
