"""From a matrix and its targets to machines."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from scipy import sparse

from svm_core.errors import InvalidSetting, NotSeparable
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.kernels.precision import Precisions, for_training
from svm_core.machines import Machines
from svm_core.matrix import Matrix
from svm_core.monitor import Monitor
from svm_core.parallel import map_threads, serial_blas
from svm_core.params import KERNELS_WITH_GAMMA, Params
from svm_core.solvers.certificate import Limits, Solution
from svm_core.solvers.choice import choose_solver
from svm_core.targets import Targets
from svm_core.training import calibration
from svm_core.training.distinct import Distinct, merge_repeats, share_out, variance
from svm_core.training.trainer import Machine, Solved, Trainer

DEFAULT_EPSILON = 0.1


@dataclass(frozen=True)
class Fit:
    machines: Machines
    support: np.ndarray  # The row of each support vector, ascending.
    at_bound: np.ndarray  # For each of the machines' stored coefficients.
    solver: str
    solutions: list[Solution]  # For each machine, over the distinct rows.
    distinct_rows: np.ndarray  # The row that stands for each of those.
    epsilon: float  # The half-width of a regression's tube.


@dataclass
class Reuse:
    """What a run of fits has in common when they differ only in C."""

    largest_C: float
    prepared: tuple[Distinct, Kernel, np.ndarray, Precisions] | None = None
    solved: Solved = field(default_factory=dict)


def fit_machines(
    matrix: Matrix,
    targets: Targets,
    params: Params,
    monitor: Monitor,
    n_threads: int,
    *,
    kernel_function: Callable[[Matrix, Matrix], np.ndarray] | None = None,
    keep_unconverged: bool = False,
    reuse: Reuse | None = None,
) -> Fit:
    """`matrix` is used as it is: the `scale` setting and the spectrum kernel's counting come before."""
    with serial_blas():
        cost = float(params.C)
        solved, reuse = reuse.solved if reuse else None, reuse or Reuse(cost)
        reuse.prepared = reuse.prepared or _prepare(matrix, targets, params, kernel_function, reuse.largest_C)
        distinct, kernel, centre, matrices = reuse.prepared
        solver = choose_solver(params, matrices)
        trainer = Trainer(params, solver, matrices, distinct.weights, keep_unconverged, solved)
        if kernel_function:
            n_threads = 1  # The user's code may not be safe in threads.

        def limits(share: float) -> Limits:
            return Limits(params.tol, params.max_iter, n_threads, params.seed, monitor.part(share))

        sides, sigmoids = np.array([[-1, -1]]), None
        if params.task == "classification":
            sides = _sides(len(targets.classes), params.multiclass)
            machines, sigmoids = _classifiers(trainer, distinct, targets, sides, cost, limits, n_threads)
        elif params.task == "regression":
            epsilon = DEFAULT_EPSILON if params.epsilon is None else params.epsilon
            machines = [trainer.regressor(distinct.targets, cost, epsilon, limits(1))]
        else:
            machines = [trainer.detector(params.effective_nu or 0, limits(1))]

    support, coefficients, at_bound = _gather(
        machines, distinct, targets.weights, params.loss == "squared_hinge"
    )
    b = np.array([machine.b for machine in machines])
    return Fit(
        Machines(kernel, centre, matrix[support], coefficients, b, sides, sigmoids),
        support,
        at_bound,
        trainer.solver,
        [machine.solution for machine in machines],
        distinct.rows,
        machines[0].epsilon,
    )


def _prepare(
    matrix: Matrix,
    targets: Targets,
    params: Params,
    function: Callable[[Matrix, Matrix], np.ndarray] | None,
    cost: float,
) -> tuple[Distinct, Kernel, np.ndarray, Precisions]:
    distinct = merge_repeats(matrix, targets.values, targets.weights)
    kernel = Kernel("function", function=function) if function else make_kernel(params, matrix, distinct)
    centre = choose_centre(kernel, matrix, distinct.rows)
    if params.task == "novelty" and kernel.name == "linear":
        centre[:] = 0  # One class is separated from the origin, so the origin must stay.
    # Rounding errors in the kernel add up like a random walk over the alphas.
    largest_alpha = min(cost, 1e8) * distinct.weights.max() * targets.class_weights.max(initial=1.0)
    accuracy = params.tol / (100 * largest_alpha * math.sqrt(len(distinct.rows)))
    return distinct, kernel, centre, for_training(kernel, centre, matrix, distinct.rows, accuracy)


def make_kernel(params: Params, matrix: Matrix, distinct: Distinct) -> Kernel:
    if params.kernel not in KERNELS_WITH_GAMMA:
        return Kernel("intersection" if params.kernel == "intersection" else "linear")
    if params.sigma is not None:
        gamma = min(max(0.5 / params.sigma**2, 1e-100), 1e100)
    elif params.gamma == "scale":
        # Laplacian and chi-square distances grow with the spread itself, the others with its square.
        spread = variance(matrix, distinct) ** (0.5 if params.kernel in ("laplacian", "chi2") else 1)
        gamma = min(max(1 / (matrix.shape[1] * spread), 1e-100), 1e100) if spread else 1.0
    else:
        gamma = 1 / matrix.shape[1] if params.gamma == "auto" else params.gamma
    return Kernel(params.kernel, gamma, params.degree, params.coef0)


def _sides(n_classes: int, multiclass: str) -> np.ndarray:
    if multiclass == "ovr" and n_classes > 2:
        return np.array([(-1, positive) for positive in range(n_classes)])
    return np.array(list(combinations(range(n_classes), 2)))


def _classifiers(
    trainer: Trainer,
    distinct: Distinct,
    targets: Targets,
    sides: np.ndarray,
    cost: float,
    limits: Callable[[float], Limits],
    n_threads: int,
) -> tuple[list[Machine], np.ndarray | None]:
    members = np.split(np.arange(len(distinct.rows)), np.flatnonzero(np.diff(distinct.targets)) + 1)
    class_weights = targets.class_weights[distinct.targets]
    groups = None if targets.groups is None else targets.groups[distinct.rows]
    share = 1 / len(sides) / (1 + calibration.FOLDS * trainer.params.probability)

    def train(pair: list[int]) -> tuple[Machine, np.ndarray | None]:
        negative, positive = pair
        negatives = members[negative] if negative >= 0 else np.flatnonzero(distinct.targets != positive)
        rows = np.concatenate([negatives, members[positive]])
        signs = np.ones(len(rows))
        signs[: len(negatives)] = -1
        try:
            machine = trainer.classifier(rows, signs, cost * class_weights[rows], limits(share))
        except (NotSeparable, InvalidSetting) as error:
            if len(sides) == 1:
                raise
            other = f"{targets.classes[negative]!r:.60}" if negative >= 0 else "the rest"
            raise type(error)(f"Class {targets.classes[positive]!r:.60} against {other}: {error}") from None
        if not trainer.params.probability:
            return machine, None
        return machine, calibration.calibrate(
            trainer, machine, signs, class_weights, groups, lambda: limits(share)
        )

    machines, sigmoids = zip(*map_threads(train, sides.tolist(), n_threads), strict=True)
    return list(machines), np.array(sigmoids) if trainer.params.probability else None


def _gather(
    machines: list[Machine], distinct: Distinct, weights: np.ndarray, squared_slack: bool
) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """The support rows, their coefficients in every machine, and which of those lie at their bound."""
    used = [np.flatnonzero(machine.beta) for machine in machines]
    rows, beta, costs = (
        np.concatenate([getattr(machine, name)[kept] for machine, kept in zip(machines, used, strict=True)])
        for name in ("rows", "beta", "costs")
    )
    members, origins, alphas = share_out(distinct, weights, rows, np.abs(beta), costs, evenly=squared_slack)
    owners = np.repeat(np.arange(len(machines), dtype=np.int32), [len(kept) for kept in used])[origins]
    at_bound = (alphas == costs[origins] * weights[members]) & (not squared_slack)
    values = np.copysign(alphas, beta[origins]) / np.array([machine.unit for machine in machines])[owners]
    order = np.argsort(members * len(machines) + owners)
    support, starts = np.unique(members[order], return_index=True)
    layout = values[order], owners[order], np.append(starts, len(order)).astype(np.int32)
    return support, sparse.csr_array(layout, shape=(len(support), len(machines))), at_bound[order]
