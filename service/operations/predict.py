"""Predict and evaluate: on the event loop if that is quicker than leaving it."""

import asyncio
from typing import Any

from service.forms import Sent
from service.operations.service import Service
from service.schemas import PredictSettings
from service.work.answers import Answer
from service.work.evaluating import exam_hints, read_exam, score
from service.work.predicting import Question, answer, read_question, read_question_file
from service.work.rows import hints_for
from svm_core.model import Model

# In multiply-adds, of which a core does about 10¹⁰ a second.
INLINE_WORK = 2 * 10**7
WORK_TO_ANSWER_A_ROW = 1000
# Text costs by its length, which the number of rows does not show.
INLINE_TEXT_BYTES = 2**13


async def predict(service: Service, sent: Sent, with_scores: bool) -> Answer:
    await service.until_warm()
    if isinstance(sent, bytes):
        name, question = await service.reader.read(read_question, sent)
        model_id, model = await service.cache.get(name)
        if _is_quick(model, question, len(sent)):
            return {"model_id": model_id, **answer(model, question, with_scores)}
    else:
        settings = sent.settings(PredictSettings)
        model_id, model = await service.cache.get(settings.model_id)
        hints = hints_for(model, sent.file.name, settings.keep)
        question = await service.reader.read(read_question_file, sent, settings, hints)
    work = service.prediction_threads.submit(answer, model, question, with_scores, service.cores)
    return {"model_id": model_id, **await asyncio.wrap_future(work)}


async def evaluate(service: Service, name: str, sent: Sent) -> dict[str, Any]:
    model = await service.ready_model(name)
    exam = await service.reader.read(read_exam, sent, exam_hints(model))
    return await asyncio.wrap_future(service.prediction_threads.submit(score, model, exam, service.cores))


def _is_quick(model: Model, question: Question, n_bytes: int) -> bool:
    table = question.table
    if "explanations" in question.options.include or (isinstance(table.cells, tuple) and n_bytes > INLINE_TEXT_BYTES):
        return False
    return table.n_rows * (model.work_per_row + WORK_TO_ANSWER_A_ROW) <= INLINE_WORK
