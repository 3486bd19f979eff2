"""Follow a model's training, and take its file away."""

import asyncio
from collections.abc import AsyncIterator

from service.errors import ModelNotFound
from service.operations import models
from service.operations.service import Service
from service.schemas import Failure, ModelState
from svm_core.formats import native

TICK_SECONDS = 0.25


async def states(service: Service, model: ModelState) -> AsyncIterator[ModelState]:
    """From `model` on, until its training ends or the server stops. A model that is deleted has failed."""
    yield model
    while model.status in ("queued", "training") and not service.draining:
        try:
            model = await models.describe(service, model.id, TICK_SECONDS)
        except ModelNotFound as error:
            failure = Failure(code=error.code, detail="The model was deleted before its training ended.")
            model = model.model_copy(update={"status": "failed", "error": failure})
        yield model


async def native_file(service: Service, model_id: str) -> bytes:
    return await asyncio.to_thread(native.dumps, await service.ready_model(model_id))
