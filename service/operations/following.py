"""Follow a model's training."""

from collections.abc import AsyncIterator

from service.errors import ModelNotFound
from service.operations import models
from service.operations.service import Service
from service.schemas import Failure, ModelInfo, ModelState

TICK_SECONDS = 0.25
UNFINISHED = ("queued", "training")


async def has_ended(service: Service, name: str) -> bool:
    try:
        return (await models.describe(service, name, 0)).status not in UNFINISHED
    except ModelNotFound:
        return True


async def states(service: Service, model: ModelInfo) -> AsyncIterator[ModelState]:
    """From `model` on, until its training ends or the server stops. A model that is deleted has failed."""
    yield model
    while model.status in UNFINISHED and not service.draining:
        try:
            model = await models.describe(service, model.id, TICK_SECONDS, model)
        except ModelNotFound as error:
            failure = Failure(code=error.code, detail="The model was deleted before its training ended.")
            model = model.model_copy(update={"status": "failed", "error": failure})
        yield model
