"""Train a model: fit the features, fit the machines, and describe the result."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svm_core.dataset import Dataset
from svm_core.describe import describe
from svm_core.errors import InvalidData
from svm_core.features import Features, choose_kernel, fit_features
from svm_core.features.pipeline import Oddity
from svm_core.features.scaling import mean_and_deviation
from svm_core.machines import Machines, Outcome
from svm_core.matrix import Matrix
from svm_core.model import Histories, Model, SupportSet
from svm_core.monitor import Monitor, Report
from svm_core.parallel import available_cores
from svm_core.params import Params
from svm_core.solvers.certificate import TRACE
from svm_core.targets import Targets
from svm_core.training.fit import DEFAULT_EPSILON, Fit, Reuse, fit_machines

_MOST_TRACED = 20_000
_MOST_HISTORIES = 8
_WORK_BETWEEN_CHECKS, _FEWEST_IN_A_RUN = 10**10, 256  # Multiply-adds and rows, for each thread.


def train(
    dataset: Dataset,
    params: Params,
    *,
    on_progress: Report | None = None,
    n_threads: int | None = None,
    monitor: Monitor | None = None,
) -> Model:
    """`on_progress` is called often, from any thread, with a number from 0 to 1. It cancels by raising."""
    monitor, n_threads = monitor or Monitor(on_progress, params.time_limit), n_threads or available_cores()
    params, started = (params.model_copy(update={"kernel": choose_kernel(dataset, params)}), time.perf_counter())
    features, oddities = fit_features(dataset, params), list[Oddity]()
    matrix = features.apply(dataset.table, oddities)
    fit = fit_matrix(matrix, dataset.targets, params, monitor, n_threads)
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
) -> Model:
    if features.is_wide:  # The words of other rows are training data too, and of no use.
        features, kept = features.narrowed(fit.machines.vectors)
        matrix = matrix[:, kept]
        machines = replace(fit.machines, vectors=matrix[fit.support], centre=fit.machines.centre[kept])
        fit = replace(fit, machines=machines)
    predicted = _predict_training_rows(fit, matrix, dataset.targets, params, monitor, n_threads)
    summary = describe(dataset, params, features, fit, predicted, oddities, seconds)
    table = dataset.schema.features_of(dataset.table.take(fit.support))
    support = SupportSet(fit.support, table, dataset.targets.values[fit.support], fit.at_bound)
    return Model(summary, features, fit.machines, support, _trace(fit), _histories(fit, params))


def predict(machines: Machines, rows: Matrix, params: Params, monitor: Monitor, n_threads: int) -> Outcome:
    """In runs of rows, between which the work can be cancelled."""
    run = max(_FEWEST_IN_A_RUN, _WORK_BETWEEN_CHECKS // machines.work_per_row) * n_threads
    if rows.shape[0] <= run:
        return machines.predict(rows, params.task, n_threads)
    outcomes = []
    for start in range(0, rows.shape[0], run):
        monitor.check()
        try:
            outcomes.append(machines.predict(rows[start : start + run], params.task, n_threads))
        except InvalidData:  # Raise it again, with the row counted from the first run.
            machines.predict(rows[: start + run], params.task, n_threads)
            raise
    return pooled(outcomes)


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
    if params.task != "classification" or params.probability or threshold is not None or params.tol > 0.5:
        return predict(fit.machines, matrix, params, monitor, n_threads).with_threshold(threshold).predictions
    # By the KKT conditions, only a row whose alpha is at a bound can lie on the wrong side of a machine.
    owners = np.repeat(np.arange(len(fit.support)), np.diff(fit.machines.coefficients.indptr))
    doubtful = np.unique(owners[fit.at_bound | (params.loss == "squared_hinge")])
    predicted, solution = targets.values.copy(), fit.solutions[0]
    if len(fit.solutions) == 1 and solution.gradient is not None and params.nu is None and params.loss == "hinge":
        # A lone machine's gradient is y - f + b, so it tells the side of every row but those at the boundary.
        gradient, error = solution.gradient
        values = 2.0 * targets.values[fit.distinct_rows] - 1 - gradient + solution.levels[0]
        known = (np.abs(values) > error + params.tol) & np.isin(fit.distinct_rows, fit.support[doubtful])
        predicted[fit.distinct_rows[known]] = values[known] > 0
        doubtful = doubtful[~np.isin(fit.support[doubtful], fit.distinct_rows[known])]
    if len(doubtful):
        outcome = predict(fit.machines, fit.machines.vectors[doubtful], params, monitor, n_threads)
        predicted[fit.support[doubtful]] = outcome.predictions
    return predicted


def _trace(fit: Fit) -> np.ndarray:
    """The machines' traces in the user's row numbers, as many as fit."""
    parts, room = [np.empty((0, 1 + len(TRACE.names or ())))], _MOST_TRACED
    for machine, solution in enumerate(fit.solutions):
        if len(steps := solution.trace[:room].copy()):
            steps["i"], steps["j"] = fit.distinct_rows[steps["i"]], fit.distinct_rows[steps["j"]]
            parts.append(np.array([(machine, *step) for step in steps.tolist()]))
            room -= len(steps)
    return np.concatenate(parts)


def _histories(fit: Fit, params: Params) -> Histories:
    """Of the machines that took the most steps."""
    slowest = np.argsort([-solution.steps for solution in fit.solutions], kind="stable")[:_MOST_HISTORIES]
    # Small classifiers are solved in batches, unobserved. From alphas of 0, their gap is 2.
    start = [(0, 2.0)] if params.task == "classification" else []
    return {
        machine: [*(solution.history or start), (solution.steps, solution.gap)]
        for machine in sorted(slowest.tolist())
        for solution in [fit.solutions[machine]]
    }


def fit_matrix(
    matrix: Matrix, targets: Targets, params: Params, monitor: Monitor, n_threads: int, reuse: Reuse | None = None
) -> Fit:
    """Regress on the standardised target, so C and tol suit any units; the machine answers in the user's."""
    if params.task != "regression" or params.scale == "none":
        return fit_machines(matrix, targets, params, monitor, n_threads, reuse=reuse)
    mean, deviation = map(float, mean_and_deviation(targets.values, targets.weights))
    unit = deviation if deviation > 1e-100 else 1.0
    epsilon = DEFAULT_EPSILON * unit if params.epsilon is None else params.epsilon
    params = params.model_copy(update={"epsilon": epsilon / unit})
    fit = fit_machines(
        matrix, replace(targets, values=(targets.values - mean) / unit), params, monitor, n_threads, reuse=reuse
    )
    machines = replace(fit.machines, coefficients=fit.machines.coefficients * unit, b=fit.machines.b * unit + mean)
    return replace(fit, machines=machines, epsilon=epsilon if params.nu is None else fit.epsilon * unit)
