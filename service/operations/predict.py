"""Predict and evaluate: on the event loop if that is quicker than leaving it."""

import asyncio
from typing import Any

import numpy as np

from service.errors import KeyNotAllowed
from service.forms import Sent
from service.operations.pacing import is_quick
from service.operations.service import Service
from service.schemas import PredictSettings
from service.work.answers import Answer
from service.work.evaluating import exam_hints, read_exam, score
from service.work.predicting import Question, answer, read_question, read_question_file
from service.work.rows import hints_for
from svm_core.model import Model

_NO_OPTIONS = {"model_id", "features"}


async def predict(service: Service, sent: Sent, with_scores: bool, may_see_rows: bool = True) -> Answer:
    await service.until_warm()
    if isinstance(sent, bytes):
        name, question = await service.reader.read(read_question, sent)
        model_id, model = await service.cache.get(name)
        if _is_quick(model, question, len(sent)):
            shared = None
            if not with_scores and (rows := _rows_to_batch(model, question)) is not None:
                shared = await service.batches.join(model_id, model, rows)
            return shared or {"model_id": model_id, **answer(model, question, with_scores)}
    else:
        settings = sent.settings(PredictSettings)
        model_id, model = await service.cache.get(settings.model_id)
        hints = hints_for(model, sent.file.name, settings.keep)
        question = await service.reader.read(read_question_file, sent, settings, hints)
    if "explanations" in question.options.include and model.explains_by_rows and not may_see_rows:
        raise KeyNotAllowed(
            "This model's explanations name training rows, which a key for predicting may not see. "
            "Leave 'explanations' out of include, or use the API key."
        )
    work = service.prediction_threads.submit(answer, model, question, with_scores, service.cores)
    return {"model_id": model_id, **await asyncio.wrap_future(work)}


async def evaluate(service: Service, name: str, sent: Sent) -> dict[str, Any]:
    model = await service.ready_model(name)
    exam = await service.reader.read(read_exam, sent, exam_hints(model))
    return await asyncio.wrap_future(service.prediction_threads.submit(score, model, exam, service.cores))


def _rows_to_batch(model: Model, question: Question) -> np.ndarray | None:
    """Labels alone: the last bits of a number may depend on its batch."""
    cells, is_plain = question.table.cells, question.options.model_fields_set == _NO_OPTIONS
    return cells if is_plain and model.summary.classes and isinstance(cells, np.ndarray) else None


def _is_quick(model: Model, question: Question, n_bytes: int) -> bool:
    table, explains = question.table, "explanations" in question.options.include
    return not explains and is_quick(model, table.n_rows, n_bytes, is_matrix=not isinstance(table.cells, tuple))
