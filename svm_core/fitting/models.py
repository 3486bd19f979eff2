"""From fitted machines to a model: what it keeps of the training rows, and how well it does on them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.data.table import Table
from svm_core.data.targets import Targets
from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting
from svm_core.features.pipeline import Encoded, Features
from svm_core.fitting.bundles import MOST_TRACED, slowest
from svm_core.fitting.describe import describe
from svm_core.fitting.fit import Fit, fitted_values, solver_values
from svm_core.fitting.runs import outcomes
from svm_core.model.machines import Machines
from svm_core.model.summary import Summary
from svm_core.model.trained import TRACE_WIDTH, Histories, SupportSet, TrainedModel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.solvers.certificate import FIRST_GAP
from svm_core.tasks import TASKS
from svm_core.tasks.outcome import Outcome

_MOST_WEIGHTS = 50_000_000  # Of a model without support vectors: 400 MB.
_ROWS_IN_A_RUN = 1 << 17


class Described(NamedTuple):
    """All that a model is made from, beside its table. The matrix is no longer needed."""

    features: Features
    fit: Fit
    summary: Summary


def described(
    dataset: Dataset, encoded: Encoded, fit: Fit, params: Params, seconds: float, monitor: Monitor, n_threads: int
) -> Described:
    # The words of other rows are training data too, and of no use; but for regions, whose borders and trend use them.
    if encoded.features.is_wide and not params.has_regions:
        features, kept = encoded.features.narrowed(fit.machines.vectors)
        encoded = encoded._replace(features=features, matrix=encoded.matrix[:, kept])
        machines = replace(fit.machines, vectors=encoded.matrix[fit.support], centre=fit.machines.centre[kept])
        if embedding := machines.kernel.embedding:
            machines = replace(machines, kernel=replace(machines.kernel, embedding=embedding.narrowed(kept)))
        fit = replace(fit, machines=machines)
    predicted = _predict_training_rows(fit, encoded.matrix, dataset.targets, params, monitor, n_threads)
    return Described(encoded.features, fit, describe(dataset, params, encoded, fit, predicted, seconds))


def make_model(dataset: Dataset, parts: Described, params: Params) -> TrainedModel:
    features, fit, summary = parts
    machines, support = fit.machines, SupportSet.none(len(dataset.schema.used), dataset.targets.values.dtype)
    if params.support_vectors:
        table, rows = _used_cells(dataset, fit.support), dataset.table.as_sent(fit.support)
        support = SupportSet(rows, table, dataset.targets.values[fit.support], fit.at_bound)
    else:
        machines = machines.without_vectors()
    trace = _trace(fit, dataset.table)
    return TrainedModel(summary, features, machines, support, trace, _histories(fit, params))


def _used_cells(dataset: Dataset, rows: np.ndarray) -> Table:
    """Many rows of numbers are taken in runs, as each run is copied several times."""

    def taken(some: np.ndarray) -> Table:
        return dataset.schema.features_of(dataset.table.take(some))

    if len(rows) <= _ROWS_IN_A_RUN or not isinstance(first := taken(rows[:1]).cells, np.ndarray):
        return taken(rows)
    cells = np.empty((len(rows), first.shape[1]))
    for start in range(0, len(rows), _ROWS_IN_A_RUN):
        cells[start : start + _ROWS_IN_A_RUN] = taken(rows[start : start + _ROWS_IN_A_RUN]).cells
    return Table(cells)


def check_size(dataset: Dataset, encoded: Encoded, params: Params) -> None:
    n_classes, n_features = len(dataset.classes), encoded.matrix.shape[1]
    n_machines = n_classes if params.multiclass == "ovr" else n_classes * (n_classes - 1) // 2
    if not params.support_vectors and n_classes > 2 and n_machines * n_features > _MOST_WEIGHTS:
        remedy = "Set multiclass to 'ovr', or remove" if params.multiclass == "ovo" else "Remove"
        raise InvalidSetting(
            f"With support_vectors false, {n_machines:,} machines would each store {n_features:,} weights, and the "
            f"limit is {_MOST_WEIGHTS:,} in all. {remedy} support_vectors."
        )


def predict(machines: Machines, rows: Matrix, params: Params, monitor: Monitor, n_threads: int) -> Outcome:
    """With the threshold of `params`, if that is a number."""
    return Outcome.joined(outcomes(machines, rows, params, monitor, n_threads), rows.shape[0])


def _predict_training_rows(
    fit: Fit, matrix: Matrix, targets: Targets, params: Params, monitor: Monitor, n_threads: int
) -> np.ndarray:
    def predictions(rows: Matrix) -> np.ndarray:
        return np.concatenate([run.predictions for run in outcomes(fit.machines, rows, params, monitor, n_threads)])

    if fit.predicted is not None:
        return fit.predicted
    if TASKS[params.task].continuous:
        return fitted_values(fit, matrix, params, monitor, n_threads)
    if not targets.classes or params.probability or params.threshold is not None or params.tol > 0.5:
        return predictions(matrix)
    predicted, is_doubtful = targets.values.copy(), np.zeros(len(targets.values), np.bool_)
    is_doubtful[fit.support] = _may_be_wrong(fit, targets, params)
    if solved := solver_values(fit):  # They tell the side of every row but those at the boundary.
        (values, error), rows = solved, fit.distinct_rows
        known = (np.abs(values) > error + params.tol) & is_doubtful[rows]
        predicted[rows[known]], is_doubtful[rows[known]] = values[known] > 0, False
    if len(doubtful := np.flatnonzero(is_doubtful)):
        predicted[doubtful] = predictions(matrix[doubtful])
    return predicted


def _may_be_wrong(fit: Fit, targets: Targets, params: Params) -> np.ndarray | bool:
    """Which support vectors the KKT conditions allow on the wrong side of a machine. They allow no other row there."""
    coefficients = fit.machines.coefficients
    if params.loss == "hinge":
        return np.asarray(np.logical_or.reduceat(fit.at_bound, coefficients.indptr[:-1]))
    if fit.C is None:
        return True
    costs = fit.C * targets.class_weights[targets.values[fit.support]] * targets.weights[fit.support]
    slacks = np.maximum.reduceat(np.abs(coefficients.data), coefficients.indptr[:-1]) / (2 * costs)
    return np.asarray(slacks > 1 - 2 * params.tol)


def _trace(fit: Fit, table: Table) -> np.ndarray:
    """The machines' traces in the user's row numbers, as many as fit."""
    parts, room = [np.empty((0, TRACE_WIDTH))], MOST_TRACED
    for machine, solution in sorted(fit.solutions.items()):
        if len(steps := solution.trace[:room].copy()):
            steps["i"], steps["j"] = (table.as_sent(fit.distinct_rows[steps[side]]) for side in "ij")
            parts.append(np.array([(machine, *step) for step in steps.tolist()]))
            room -= len(steps)
    return np.concatenate(parts)


def _histories(fit: Fit, params: Params) -> Histories:
    """Of the machines that took the most steps."""
    # Small classifiers are solved in batches, unobserved.
    start, histories = [(0, FIRST_GAP)] if TASKS[params.task].has_classes else [], Histories()
    for machine in slowest(fit.reports):
        solution, report = fit.solutions.get(machine), fit.reports[machine]
        histories[machine] = [*((solution and solution.history) or start), (int(report["steps"]), float(report["gap"]))]
    return histories
