"""Train all the machines of a problem, and join them."""

from dataclasses import dataclass, replace

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.fitting.bundles import Bundle, Bundler, by_vector, joined
from svm_core.fitting.multiclass import Classifiers, Parts
from svm_core.fitting.problem import Problem
from svm_core.fitting.runs import outcomes
from svm_core.fitting.trainer import Solved, Trainer
from svm_core.model.machines import Machines
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.solvers.certificate import Limits, Solution
from svm_core.tasks.log_target import in_target_units, unbiasing_factor
from svm_core.tasks.regression import DEFAULT_EPSILON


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
    predicted: np.ndarray | None = None  # For the training rows, if fitting had to find them.
    C: float | None = None  # Of machines whose duals are the textbook's, with no nu and no hard margin.
    target_unit: float = 1.0  # Of `solutions`.


def fit_machines(
    problem: Problem,
    params: Params,
    monitor: Monitor,
    n_threads: int,
    *,
    keep_unconverged: bool = False,
    solved: Solved | None = None,
    parts: Parts | None = None,
) -> Fit:
    """BLAS is to be serial. See `Trainer` for `keep_unconverged` and `solved`; `parts` are machines that are done."""
    monitor, targets = monitor.share(1), problem.targets  # A share, which can be abandoned alone.
    (distinct, kernel, centre, _), params = problem.layout, problem.settled(params)
    trainer, epsilon = Trainer.of(problem, params, keep_unconverged, solved), 0.0
    if kernel.function:
        n_threads = 1  # The user's code may not be safe in threads.
    if targets.classes:
        classifiers = Classifiers(problem, trainer, monitor, n_threads, parts)
        classifiers.train(range(len(classifiers.sides)), calibrated=params.probability)
        sides, whole = classifiers.sides, joined(classifiers.parts.bundles)
    else:
        sides = trainer.task.sides(0, params)
        whole, epsilon = _lone_machine(problem, trainer, trainer.limits(n_threads, monitor.part(1)))
    support, coefficients, at_bound = by_vector(whole, len(targets.values))
    weights = targets.class_weights if params.probability and np.ptp(targets.class_weights) else None
    vectors, b = problem.matrix[support], whole.reports["b"].copy()
    machines = Machines(kernel, centre, vectors, coefficients, b, sides, whole.sigmoids, class_weights=weights)
    C = None if params.nu is not None or params.C == "inf" else float(params.C)
    solved_parts = trainer.solver, whole.reports, whole.solutions, distinct.rows, epsilon
    fit = Fit(machines, support, at_bound, *solved_parts, C=C, target_unit=problem.target_unit)
    return in_the_targets_units(fit, problem, params, monitor, n_threads) if problem.fits_logarithm else fit


def solver_values(fit: Fit) -> tuple[np.ndarray, np.ndarray] | None:
    """A lone machine's f at the distinct rows, if its solver kept that; and bounds on the errors."""
    solution = fit.solutions.get(0) if len(fit.reports) == 1 and fit.C is not None else None
    if solution is None or solution.sums is None:
        return None
    # A regression has two variables for each row.
    sums, errors = solution.sums.reshape(2, -1, len(fit.distinct_rows))
    values = np.where(errors[0] <= errors[-1], sums[0], sums[-1])
    return values * fit.target_unit + fit.machines.b[0], errors.min(axis=0) * fit.target_unit


def fitted_values(fit: Fit, matrix: Matrix, params: Params, monitor: Monitor, n_threads: int) -> np.ndarray:
    """A regression's f at each training row. The certificate has found most of them in float64 already."""
    fitted = np.full(matrix.shape[0], np.nan)
    if not fit.machines.uses_w and (known := solver_values(fit)):
        fitted[fit.distinct_rows] = np.where(known[1] == 0, known[0], np.nan)
    if len(left := np.flatnonzero(np.isnan(fitted))):
        runs = outcomes(fit.machines, matrix if len(left) == len(fitted) else matrix[left], params, monitor, n_threads)
        fitted[left] = np.concatenate([run.decision_values for run in runs])
    return fitted


def in_the_targets_units(fit: Fit, problem: Problem, params: Params, monitor: Monitor, n_threads: int) -> Fit:
    """For a `problem` that `fits_logarithm`."""
    fitted = fitted_values(fit, problem.matrix, params, monitor, n_threads)
    logs = problem.targets.values * problem.target_unit + problem.target_mean
    factor = unbiasing_factor(fitted, logs, problem.targets.weights)
    return replace(fit, machines=replace(fit.machines, target_factor=factor), predicted=in_target_units(fitted, factor))


def _lone_machine(problem: Problem, trainer: Trainer, limits: Limits) -> tuple[Bundle, float]:
    """On all the rows; and its tube's half-width. Neither is standardised, even if the problem's target is."""
    params, unit, values = trainer.params, problem.target_unit, problem.layout.distinct.targets
    epsilon = DEFAULT_EPSILON * unit if params.epsilon is None else params.epsilon
    if params.scales_target:
        trainer = replace(trainer, params=params.model_copy(update={"epsilon": epsilon / unit}))
    machine = trainer.machine(np.arange(len(values)), values, np.full(len(values), params.C), limits)
    bundle = Bundler(problem, params).of_machines({0: machine})
    bundle.coefficients[:] *= unit
    bundle.reports["b"] = machine.b * unit + problem.target_mean
    return bundle, epsilon if params.nu is None else machine.epsilon * unit
