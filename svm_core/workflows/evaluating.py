"""A model's scores on labelled rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from svm_core.data.readers import Contents, Hints
from svm_core.data.table import Table
from svm_core.dataset import labelled
from svm_core.model.notices import guess_notices
from svm_core.model.results import Evaluation
from svm_core.model.trained import TrainedModel
from svm_core.tasks.outcome import Outcome
from svm_core.workflows.options import EvaluateSettings
from svm_core.workflows.pieces import pieces
from svm_core.workflows.rows import hints_for


def evaluation_hints(model: TrainedModel, filename: str | None, settings: EvaluateSettings) -> Hints:
    hints = hints_for(model, filename, [model.summary.params.get("target"), settings.target])
    return replace(hints, last_as_text=model.task.has_classes)


def score(model: TrainedModel, settings: EvaluateSettings, contents: Contents, n_threads: int) -> Evaluation:
    dataset = labelled(model, contents.table, contents.labels, settings.sample_weight, settings.target)
    outcome = _outcome(model, dataset.table, n_threads, settings.threshold)
    metrics = model.task.report(dataset.targets, outcome)
    warnings = guess_notices(dataset.guesses)
    return Evaluation(metrics, warnings=warnings) if warnings else Evaluation(metrics)


def _outcome(model: TrainedModel, table: Table, n_threads: int, threshold: float | None) -> Outcome:
    whole: list[Any] = []
    for rows, piece in pieces(model, table):
        outcome = model.outcome(piece, n_threads, threshold)
        if piece.n_rows == table.n_rows:
            return outcome
        whole = whole or [
            None if part is None else np.empty_like(part, shape=(table.n_rows, *part.shape[1:])) for part in outcome
        ]
        for array, part in zip(whole, outcome, strict=True):
            if array is not None:
                array[rows] = part
    return Outcome(*whole)
