"""Labelled rows that a client sent, and a model's scores on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from service.forms import Form, Payload
from service.schemas import EvaluateRequest, EvaluateSettings
from service.work.documents import read_json
from service.work.parse_cost import read_if_light
from service.work.pieces import pieces
from service.work.rows import from_json, hints_for
from svm_core.data.dataset import labelled
from svm_core.data.readers import Contents, Hints, read_file
from svm_core.data.table import Table
from svm_core.model.machines import Outcome
from svm_core.model.notices import guess_notices
from svm_core.model.trained import TrainedModel
from svm_core.params import parse_settings
from svm_core.selection.scoring import report


@dataclass(frozen=True)
class Exam:
    settings: EvaluateSettings
    contents: Contents


def exam_hints(model: TrainedModel) -> Hints:
    target = model.summary.params.get("target")
    return replace(hints_for(model, None, [target]), last_as_text=model.summary.task == "classification")


def read_exam(sent: Payload, hints: Hints) -> Exam:
    if not isinstance(sent, Form):
        return read_json(sent, _from_document)
    settings = sent.settings(EvaluateSettings)
    hints = replace(hints, filename=sent.file.name, as_text=hints.as_text | {settings.target or ""})
    return Exam(settings, read_file(sent.file.path, settings, hints))


def read_light_exam(body: bytes) -> Exam | None:
    return read_if_light(body, _from_document)


def score(model: TrainedModel, exam: Exam, n_threads: int) -> dict[str, Any]:
    settings, contents = exam.settings, exam.contents
    dataset = labelled(model, contents.table, contents.labels, settings.sample_weight, settings.target)
    outcome = _outcome(model, dataset.table, n_threads, settings.threshold)
    metrics = report(model.task, outcome, dataset.targets, model.classes)
    warnings = guess_notices(dataset.guesses)
    return metrics | {"warnings": warnings} if warnings else metrics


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


def _from_document(document: dict[str, Any]) -> Exam:
    request = parse_settings(EvaluateRequest, document)
    settings = request.model_copy(update={"features": None, "labels": None})
    return Exam(settings, from_json(request, request))
