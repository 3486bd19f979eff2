"""Regression: one machine, whose decision value is the prediction or, by `log_target`, its logarithm."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svm_core.data import folds
from svm_core.data.columns.marks import sentinels
from svm_core.data.columns.schema import Schema
from svm_core.data.labelled import LabelledRows, complete
from svm_core.data.table import Table
from svm_core.data.targets import Targets
from svm_core.errors import InvalidData
from svm_core.params import Params
from svm_core.solvers.certificate import Solution
from svm_core.solvers.dual import Dual, epsilon_svr, margin, nu_svr, with_loss
from svm_core.tasks.base import Radius, Task
from svm_core.tasks.metrics import regression_metrics
from svm_core.tasks.outcome import Outcome
from svm_core.tasks.scores import Scores

DEFAULT_EPSILON = 0.1
_STRATA = 10
_LEAST_SUMMED = 10  # Rows above a total.


class Regression(Task):
    name = "regression"
    continuous = True
    headline = smooth_metric = "rmse"
    plots = ("tube",)
    roles = "on the tube's edge", "outside the tube (bound)"
    directions = "lowers the prediction", "raises it"

    def training_targets(self, rows: LabelledRows, params: Params) -> tuple[LabelledRows, Targets]:
        values, placeholders = rows.measurements(), list[float]()
        if rows.target is not None and not rows.verbatim and not rows.all_rows:
            placeholders = sentinels(values, is_date=False)
        rows = _without(replace(rows, marks=list(map(repr, placeholders))), values, placeholders)
        if not rows.all_rows:
            _refuse_total(rows.table, rows.labels)
        targets, grid = Targets(rows.labels, rows.weights()), params.search if isinstance(params.search, dict) else {}
        if "log" in grid.get("target_scale", [params.target_scale]):
            _refuse_without_logarithm(rows, targets)
        return rows, targets

    def scoring_targets(
        self, rows: LabelledRows, schema: Schema, classes: Sequence[Any]
    ) -> tuple[LabelledRows, np.ndarray]:
        own = -1 if schema.target is None else schema.target
        rows = _without(rows, rows.measurements(schema.units.get(own)), list(map(float, schema.marks.get(own, ()))))
        return rows, rows.labels

    def strata(self, values: np.ndarray) -> np.ndarray:
        return folds.in_order(values, np.full(_STRATA, 1 / _STRATA))

    def dual(self, rows: np.ndarray, values: np.ndarray, bounds: np.ndarray, params: Params, radius: Radius) -> Dual:
        if params.nu is not None:
            return nu_svr(rows, values, bounds, params.nu)
        return with_loss(epsilon_svr(rows, values, bounds, _epsilon(params)), params.loss)

    def read_off(self, dual: Dual, solution: Solution, params: Params) -> tuple[np.ndarray, float, float]:
        beta, b, _ = super().read_off(dual, solution, params)
        epsilon = _epsilon(params) if params.nu is None else max(margin(solution.levels), 0.0)
        return beta.reshape(2, -1).sum(axis=0), b, epsilon  # A row has a variable for each side of the tube.

    def decide(self, decision_values: np.ndarray, chances: np.ndarray | None) -> np.ndarray:
        return decision_values

    def shortfalls(self, values: np.ndarray, signs: np.ndarray, targets: np.ndarray, epsilon: float) -> np.ndarray:
        return np.asarray(np.abs(targets - values) - epsilon)

    def metrics(self, truth: Targets, predicted: np.ndarray) -> Scores:
        return Scores(regression_metrics(truth.values, predicted, truth.weights))

    def measure(self, truth: Targets, outcome: Outcome) -> Scores:
        always_the_mean = np.full(len(truth.values), np.average(truth.values, weights=truth.weights))
        return Scores(self.metrics(truth, outcome.predictions), baseline=self.metrics(truth, always_the_mean).rmse)


def _epsilon(params: Params) -> float:
    return DEFAULT_EPSILON if params.epsilon is None else params.epsilon


def _without(rows: LabelledRows, values: np.ndarray, placeholders: list[float]) -> LabelledRows:
    """The rows whose value is a real one."""
    rows = rows.with_labels(np.where(np.isin(values, placeholders), np.nan, values))
    complete("labels", rows.labels, rows.table, rows.target)
    return rows


def _refuse_without_logarithm(rows: LabelledRows, targets: Targets) -> None:
    if len(found := np.flatnonzero((targets.values <= 0) & (targets.weights > 0))):
        raise InvalidData(
            f"The target is {targets.values[found[0]]:g} in {rows.table.place(int(found[0]), rows.target)}, and "
            "target_scale 'log' takes only values above 0. Correct it, or set target_scale to 'linear'."
        )


def _refuse_total(table: Table, values: np.ndarray) -> None:
    """A spreadsheet's last row may add up the others. In classification, it has no label."""
    parts = values[:-1]
    if table.origin != "untyped" or table.names is None or (parts > 0).sum() < _LEAST_SUMMED:
        return
    if values[-1] > 2 * np.abs(parts).max() and np.isclose(values[-1], parts.sum(), rtol=1e-4, atol=0):
        raise InvalidData(
            f"The target in {table.place(len(parts))} is the total of the rows above it. Remove that row."
        )
