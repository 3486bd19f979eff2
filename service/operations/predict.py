"""Predict, on the event loop if that is quicker than leaving it."""

import asyncio
from typing import Any

from service.operations.service import Service
from service.work.requests import read_question

# In multiply-adds, of which a core does about 10¹⁰ a second.
INLINE_WORK = 2 * 10**7
WORK_TO_ANSWER_A_ROW = 1000


async def predict(service: Service, body: bytes) -> dict[str, Any]:
    """An answer in the shape of `schemas.Prediction`, with arrays left as they are."""
    await service.until_warm()
    question = await service.reader.read(read_question, body)
    model = await service.cache.get(question.model_id)
    if question.table.n_rows * (model.work_per_row + WORK_TO_ANSWER_A_ROW) <= INLINE_WORK:
        answer = model.predict(question.table, question.include)
    else:
        answer = await asyncio.wrap_future(
            service.prediction_threads.submit(model.predict, question.table, question.include, service.cores)
        )
    return {"model_id": question.model_id, **answer}
