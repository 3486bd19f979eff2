"""From a matrix and its targets to machines."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.data.targets import Targets
from svm_core.fitting.bundles import Bundler, gather
from svm_core.fitting.classifiers import Classifiers, Parts
from svm_core.fitting.distinct import Distinct, merge_repeats, variance
from svm_core.fitting.trainer import Solved, Trainer
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.kernels.precision import Precisions, for_training
from svm_core.kernels.spread import Spread
from svm_core.model.machines import Machines
from svm_core.params import KERNELS_WITH_GAMMA, Params
from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import serial_blas
from svm_core.solvers.certificate import Solution
from svm_core.solvers.choice import choose_solver
from svm_core.tasks import TASKS


@dataclass(frozen=True)
class Fit:
    machines: Machines
    support: np.ndarray  # The row of each support vector, ascending.
    at_bound: np.ndarray  # For each of the machines' stored coefficients.
    solver: str
    reports: np.ndarray  # A `bundles.REPORT` for each machine.
    solutions: dict[int, Solution]  # Of the slowest and the traced machines, over the distinct rows.
    distinct_rows: np.ndarray  # The row that stands for each of those.
    epsilon: float  # The half-width of a regression's tube.


class Layout(NamedTuple):
    """The terms in which machines are stated. Those of one model must have them in common."""

    distinct: Distinct
    kernel: Kernel
    centre: np.ndarray


@dataclass
class Reuse:
    """What a run of fits has in common when they differ only in C. The first fills in what is missing."""

    largest_C: float
    layout: Layout | None = None
    matrices: Precisions | None = None
    solved: Solved | None = None  # If given, each fit starts from the last.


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
    parts: Parts | None = None,
    n_absent: int = 0,
) -> Fit:
    """`matrix` is used as it is: the `scale` setting and the spectrum kernel's counting come before."""
    with serial_blas():
        cost, monitor = float(params.C), monitor.share(1)  # A share, which can be abandoned alone.
        reuse = reuse or Reuse(cost)
        reuse.layout = reuse.layout or lay_out(matrix, targets, params, n_absent, kernel_function)
        distinct, kernel, centre = reuse.layout
        trainer = make_trainer(matrix, targets, params, reuse, keep_unconverged)
        if kernel_function:
            n_threads = 1  # The user's code may not be safe in threads.
        sides, epsilon = trainer.task.sides(0, params), 0.0
        if trainer.task.has_classes:
            classifiers = Classifiers(trainer, distinct, targets, monitor, n_threads, parts)
            classifiers.train(range(len(classifiers.sides)), calibrated=params.probability)
            sides, bundles = classifiers.sides, classifiers.parts.bundles
        else:
            limits = trainer.limits(n_threads, monitor.part(1))
            rows = np.arange(len(distinct.rows))
            machine = trainer.machine(rows, distinct.targets, np.full(len(rows), cost), limits)
            bundler = Bundler(distinct, targets.weights, params.loss == "squared_hinge")
            epsilon, bundles = machine.epsilon, [bundler.of_machines({0: machine})]

    support, coefficients, at_bound, reports, sigmoids, solutions = gather(bundles, matrix.shape[0])
    weights = targets.class_weights if params.probability and np.ptp(targets.class_weights) else None
    b = reports["b"].copy()
    machines = Machines(kernel, centre, matrix[support], coefficients, b, sides, sigmoids, class_weights=weights)
    return Fit(machines, support, at_bound, trainer.solver, reports, solutions, distinct.rows, epsilon)


def lay_out(
    matrix: Matrix,
    targets: Targets,
    params: Params,
    n_absent: int,
    function: Callable[[Matrix, Matrix], np.ndarray] | None = None,
) -> Layout:
    distinct = merge_repeats(matrix, targets.values, targets.weights)
    kernel = Kernel("function", function=function) if function else make_kernel(params, matrix, distinct, n_absent)
    centre = choose_centre(kernel, matrix, distinct.rows)
    if not TASKS[params.task].supervised and kernel.name == "linear":
        centre[:] = 0  # One class is separated from the origin, so the origin must stay.
    return Layout(distinct, kernel, centre)


def make_trainer(
    matrix: Matrix, targets: Targets, params: Params, reuse: Reuse, keep_unconverged: bool = False
) -> Trainer:
    assert reuse.layout
    distinct, kernel, centre = reuse.layout
    if reuse.matrices is None:
        # Rounding errors in the kernel add up like a random walk over the alphas.
        largest_alpha = min(reuse.largest_C, 1e8) * distinct.weights.max() * targets.class_weights.max(initial=1.0)
        accuracy = params.tol / (100 * largest_alpha * math.sqrt(len(distinct.rows)))
        reuse.matrices = for_training(kernel, centre, matrix, distinct.rows, accuracy)
    solver = choose_solver(params, reuse.matrices, len(targets.classes))
    return Trainer(params, solver, reuse.matrices, distinct.weights, keep_unconverged, reuse.solved)


def make_kernel(params: Params, matrix: Matrix, distinct: Distinct, n_absent: int) -> Kernel:
    """`n_absent` more columns of zeros count as if `matrix` had them."""
    n_columns = matrix.shape[1] + n_absent
    if params.kernel not in KERNELS_WITH_GAMMA:
        return Kernel("intersection" if params.kernel == "intersection" else "linear")
    if params.sigma is not None:
        gamma = min(max(0.5 / params.sigma**2, 1e-100), 1e100)
    elif params.gamma == "scale":
        # Laplacian and chi-square distances grow with the spread itself, the others with its square.
        spread = _variance(params, matrix, distinct, n_columns) ** (
            0.5 if params.kernel in ("laplacian", "chi2") else 1
        )
        gamma = min(max(1 / (n_columns * spread), 1e-100), 1e100) if spread else 1.0
    else:
        gamma = 1 / n_columns if params.gamma == "auto" else params.gamma
    return Kernel(params.kernel, gamma, params.degree, params.coef0)


def _variance(params: Params, matrix: Matrix, distinct: Distinct, n_columns: int) -> float:
    """scikit-learn's is that of all cells together, which grows as the columns' means move apart.

    Distances do not. `auto` may leave columns where they are, so it measures them as if it had centred them.
    """
    if params.scale == "auto" and params.kernel in ("rbf", "laplacian"):
        return Spread.of(matrix, distinct.rows, distinct.weights).centred_variance(n_columns)
    return variance(matrix, distinct, n_columns)
