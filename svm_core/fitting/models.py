"""Train a model: fit the features, fit the machines, and describe the result."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.data.table import Table
from svm_core.data.targets import Targets
from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting
from svm_core.features import Features, choose_kernel, fit_features
from svm_core.features.pipeline import Oddity
from svm_core.features.scaling import mean_and_deviation
from svm_core.fitting.bundles import MOST_TRACED, slowest
from svm_core.fitting.describe import describe
from svm_core.fitting.machines import Fit, Reuse, fit_machines
from svm_core.model.machines import Machines
from svm_core.model.trained import Histories, SupportSet, TrainedModel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor, Report
from svm_core.runtime.threads import available_cores
from svm_core.solvers.certificate import TRACE
from svm_core.tasks import TASKS
from svm_core.tasks.outcome import Outcome
from svm_core.tasks.regression import DEFAULT_EPSILON

_MOST_WEIGHTS = 50_000_000  # Of a model without support vectors: 400 MB.
_WORK_BETWEEN_CHECKS, _FEWEST_IN_A_RUN = 10**10, 256  # Multiply-adds and rows, for each thread.
_SCORES_IN_A_RUN = 1 << 19  # Rows × classes, likewise.


def fit_model(
    dataset: Dataset,
    params: Params,
    *,
    on_progress: Report | None = None,
    n_threads: int | None = None,
    monitor: Monitor | None = None,
) -> TrainedModel:
    """`on_progress` is called often, from any thread, with a number from 0 to 1. It cancels by raising."""
    monitor, n_threads = monitor or Monitor(on_progress, params.time_limit), n_threads or available_cores()
    params, started = (params.model_copy(update={"kernel": choose_kernel(dataset, params)}), time.perf_counter())
    features, oddities = fit_features(dataset, params), list[Oddity]()
    matrix = features.apply(dataset.table, oddities)
    _check_weights(len(dataset.classes), matrix.shape[1], params)
    fit = fit_matrix(matrix, dataset.targets, params, monitor, n_threads, n_absent=features.n_absent)
    return model_of(fit, dataset, params, features, matrix, oddities, time.perf_counter() - started, monitor, n_threads)


def model_of(
    fit: Fit,
    dataset: Dataset,
    params: Params,
    features: Features,
    matrix: Matrix,
    oddities: list[Oddity],
    seconds: float,
    monitor: Monitor,
    n_threads: int,
) -> TrainedModel:
    _check_weights(len(dataset.classes), matrix.shape[1], params)
    if features.is_wide:  # The words of other rows are training data too, and of no use.
        features, kept = features.narrowed(fit.machines.vectors)
        matrix = matrix[:, kept]
        machines = replace(fit.machines, vectors=matrix[fit.support], centre=fit.machines.centre[kept])
        fit = replace(fit, machines=machines)
    predicted = _predict_training_rows(fit, matrix, dataset.targets, params, monitor, n_threads)
    summary = describe(dataset, params, features, fit, predicted, oddities, seconds)
    machines, support = fit.machines, SupportSet.none(len(dataset.schema.used), dataset.targets.values.dtype)
    if params.support_vectors:
        table, rows = dataset.schema.features_of(dataset.table.take(fit.support)), dataset.table.as_sent(fit.support)
        support = SupportSet(rows, table, dataset.targets.values[fit.support], fit.at_bound)
    else:
        machines = machines.without_vectors()
    return TrainedModel(summary, features, machines, support, _trace(fit, dataset.table), _histories(fit, params))


def _check_weights(n_classes: int, n_features: int, params: Params) -> None:
    n_machines = n_classes if params.multiclass == "ovr" else n_classes * (n_classes - 1) // 2
    if not params.support_vectors and n_classes > 2 and n_machines * n_features > _MOST_WEIGHTS:
        remedy = "Set multiclass to 'ovr', or remove" if params.multiclass == "ovo" else "Remove"
        raise InvalidSetting(
            f"With support_vectors false, {n_machines:,} machines would each store {n_features:,} weights, and the "
            f"limit is {_MOST_WEIGHTS:,} in all. {remedy} support_vectors."
        )


def predict(machines: Machines, rows: Matrix, params: Params, monitor: Monitor, n_threads: int) -> Outcome:
    outcomes = list(_outcomes(machines, rows, params, monitor, n_threads))
    return outcomes[0] if len(outcomes) == 1 else pooled(outcomes)


def _outcomes(machines: Machines, rows: Matrix, params: Params, monitor: Monitor, n_threads: int) -> Iterator[Outcome]:
    """For runs of rows, between which the work can be cancelled."""
    most = min(_WORK_BETWEEN_CHECKS // machines.work_per_row, _SCORES_IN_A_RUN // max(1, machines.sides[-1, 1]))
    run = max(_FEWEST_IN_A_RUN, int(most)) * n_threads
    if rows.shape[0] <= run:
        yield machines.predict(rows, TASKS[params.task], n_threads)
        return
    for start in range(0, rows.shape[0], run):
        monitor.check()
        yield machines.predict(rows[start : start + run], TASKS[params.task], n_threads, first_row=start)


def pooled(outcomes: Sequence[Outcome]) -> Outcome:
    predictions, values, probabilities = zip(*outcomes, strict=True)
    calibrated = probabilities[0] is not None
    return Outcome(
        np.concatenate(predictions), np.concatenate(values), np.concatenate(probabilities) if calibrated else None
    )


def _predict_training_rows(
    fit: Fit, matrix: Matrix, targets: Targets, params: Params, monitor: Monitor, n_threads: int
) -> np.ndarray:
    threshold = params.threshold if isinstance(params.threshold, float) else None

    def predictions(rows: Matrix) -> np.ndarray:
        outcomes = _outcomes(fit.machines, rows, params, monitor, n_threads)
        return np.concatenate([outcome.with_threshold(threshold).predictions for outcome in outcomes])

    if not targets.classes or params.probability or threshold is not None or params.tol > 0.5:
        return predictions(matrix)
    # By the KKT conditions, only a row whose alpha is at a bound can lie on the wrong side of a machine.
    doubtful = np.arange(len(fit.support))
    if params.loss == "hinge":
        doubtful = np.flatnonzero(np.logical_or.reduceat(fit.at_bound, fit.machines.coefficients.indptr[:-1]))
    predicted, solution = targets.values.copy(), fit.solutions[0] if len(fit.reports) == 1 else None
    if solution and solution.gradient is not None and params.nu is None and params.loss == "hinge":
        # A lone machine's gradient is y - f + b, so it tells the side of every row but those at the boundary.
        gradient, error = solution.gradient
        values = 2.0 * targets.values[fit.distinct_rows] - 1 - gradient + solution.levels[0]
        known = (np.abs(values) > error + params.tol) & np.isin(fit.distinct_rows, fit.support[doubtful])
        predicted[fit.distinct_rows[known]] = values[known] > 0
        doubtful = doubtful[~np.isin(fit.support[doubtful], fit.distinct_rows[known])]
    if len(doubtful):
        predicted[fit.support[doubtful]] = predictions(fit.machines.vectors[doubtful])
    return predicted


def _trace(fit: Fit, table: Table) -> np.ndarray:
    """The machines' traces in the user's row numbers, as many as fit."""
    parts, room = [np.empty((0, 1 + len(TRACE.names or ())))], MOST_TRACED
    for machine, solution in sorted(fit.solutions.items()):
        if len(steps := solution.trace[:room].copy()):
            steps["i"], steps["j"] = (table.as_sent(fit.distinct_rows[steps[side]]) for side in "ij")
            parts.append(np.array([(machine, *step) for step in steps.tolist()]))
            room -= len(steps)
    return np.concatenate(parts)


def _histories(fit: Fit, params: Params) -> Histories:
    """Of the machines that took the most steps."""
    # Small classifiers are solved in batches, unobserved. From alphas of 0, their gap is 2.
    start, histories = [(0, 2.0)] if TASKS[params.task].has_classes else [], Histories()
    for machine in slowest(fit.reports):
        solution, report = fit.solutions.get(machine), fit.reports[machine]
        histories[machine] = [*((solution and solution.history) or start), (int(report["steps"]), float(report["gap"]))]
    return histories


def fit_matrix(
    matrix: Matrix,
    targets: Targets,
    params: Params,
    monitor: Monitor,
    n_threads: int,
    reuse: Reuse | None = None,
    n_absent: int = 0,
) -> Fit:
    """Regress on the standardised target, so C and tol suit any units; the machine answers in the user's."""
    if not params.scales_target:
        return fit_machines(matrix, targets, params, monitor, n_threads, reuse=reuse, n_absent=n_absent)
    mean, deviation = map(float, mean_and_deviation(targets.values, targets.weights))
    unit = deviation if deviation > 1e-100 else 1.0
    epsilon = DEFAULT_EPSILON * unit if params.epsilon is None else params.epsilon
    params = params.model_copy(update={"epsilon": epsilon / unit})
    fit = fit_machines(
        matrix,
        replace(targets, values=(targets.values - mean) / unit),
        params,
        monitor,
        n_threads,
        reuse=reuse,
        n_absent=n_absent,
    )
    machines = replace(fit.machines, coefficients=fit.machines.coefficients * unit, b=fit.machines.b * unit + mean)
    return replace(fit, machines=machines, epsilon=epsilon if params.nu is None else fit.epsilon * unit)
