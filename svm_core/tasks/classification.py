"""Classification: a machine for each pair of classes, or for each class against the rest."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from svm_core.data import labels as labelling
from svm_core.data.columns import cells
from svm_core.data.columns.schema import Schema
from svm_core.data.labelled import LabelledRows
from svm_core.data.targets import Targets, class_targets
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import Params
from svm_core.solvers.dual import Dual, c_svc, hard_margin, nu_svc, with_loss
from svm_core.tasks.base import Radius, Task
from svm_core.tasks.metrics import class_report, classification_metrics
from svm_core.tasks.outcome import Outcome
from svm_core.tasks.scores import Scores


class Classification(Task):
    name = "classification"
    has_classes = True
    headline, smooth_metric = "accuracy", "auc"
    plots = "boundary", "confusion", "roc", "precision-recall"
    roles = "on the margin", "past the margin (bound)"
    directions = "speaks for {}", "speaks for {}"

    def training_targets(self, rows: LabelledRows, params: Params) -> tuple[LabelledRows, Targets]:
        rows = rows.with_names()
        table, labels, target, weights = rows.table, rows.labels, rows.target, rows.weights()
        # A list of labels has no column that verbatim could name, so it stays as it is.
        if table.from_file and not rows.verbatim and (target is not None or table.origin == "untyped"):
            labels, guesses = labelling.with_spellings_joined(labels, rows.column)
            rows = replace(rows, guesses=guesses)
        if target is not None and table.origin == "untyped" and not rows.verbatim:
            labels = labelling.as_numbers(labels, table.decimal)
        classes = labelling.classes_of(labels, table)
        if "task" not in params.model_fields_set:
            _refuse_measurements(rows, classes)
        classes = labelling.positive_last(classes, params)
        number_of = {label: number for number, label in enumerate(classes)}
        numbers = np.fromiter(map(number_of.__getitem__, labels), np.intp, len(labels))
        targets = class_targets(classes, numbers, weights, labelling.class_weights(classes, params))
        if params.positive_class is not None and len(targets.classes) > 2:
            raise InvalidSetting(
                f"positive_class is for two classes, but the labels hold {len(targets.classes):,}. Remove it."
            )
        return rows, targets

    def scoring_targets(
        self, rows: LabelledRows, schema: Schema, classes: Sequence[Any]
    ) -> tuple[LabelledRows, np.ndarray]:
        rows = rows.with_names(classes)
        numbers, guesses = labelling.number_like(classes, rows.labels, rows.table, rows.column)
        return replace(rows, guesses=guesses), numbers

    def sides(self, n_classes: int, params: Params) -> np.ndarray:
        classes = np.arange(n_classes)
        if params.multiclass == "ovr" and n_classes > 2:
            return np.column_stack([np.full(n_classes, -1), classes])
        return np.array((classes[:, None] < classes).nonzero()).T.copy()

    def dual(self, rows: np.ndarray, values: np.ndarray, bounds: np.ndarray, params: Params, radius: Radius) -> Dual:
        """Negative rows come first."""
        if params.C == "inf":
            return hard_margin(rows, values, radius())
        if params.nu is None:
            return with_loss(c_svc(rows, values, bounds), params.loss)
        largest = 2 * min(bounds[values < 0].sum(), bounds[values > 0].sum()) / bounds.sum()
        if params.nu > largest * (1 + 1e-14):
            raise InvalidSetting(
                f"nu {params.nu:g} is infeasible: it can be at most twice the smaller class's share of a machine's "
                f"rows, here {math.floor(largest * 1e6) / 1e6:g}. Lower nu, set class_weight to 'balanced', or use C."
            )
        return nu_svc(rows, values, bounds, params.nu, radius())

    def decide(self, decision_values: np.ndarray, chances: np.ndarray | None) -> np.ndarray:
        scores = decision_values if chances is None else chances
        return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)

    def shortfalls(self, values: np.ndarray, signs: np.ndarray, targets: np.ndarray, epsilon: float) -> np.ndarray:
        return np.asarray(1 - signs * values)

    def metrics(self, truth: Targets, predicted: np.ndarray) -> Scores:
        return Scores(classification_metrics(truth.values, predicted, truth.weights))

    def measure(self, truth: Targets, outcome: Outcome) -> Scores:
        names = list(map(labelling.label_text, truth.classes))
        return Scores(class_report(truth.values, outcome.predictions, outcome.scores, truth.weights, names))

    def metric(self, params: Params) -> str:
        return "balanced_accuracy" if params.metric == "auto" and params.class_weight else super().metric(params)


def _refuse_measurements(rows: LabelledRows, classes: list[Any]) -> None:
    table, amounts = rows.table, classes
    if rows.target is not None and not rows.verbatim and (unit := table.parsed(cells.common_unit, rows.target)):
        amounts = [cells.cell_number(label, table.decimal, unit) or 0 for label in classes]
    if labelling.are_measurements(amounts, table.n_rows):
        raise InvalidData(
            f"The labels look like measurements: {len(classes):,} different numbers in {table.n_rows:,} rows. "
            "Set task to 'regression', or to 'classification' if each number is a class."
        )
