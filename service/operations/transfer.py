"""Export and import models, in a child."""

import asyncio
from contextlib import AbstractAsyncContextManager
from functools import partial

from service.forms import Payload, size_of
from service.jobs.limits.memory import require_room
from service.operations import follow
from service.operations.service import Service
from service.schemas import ModelInfo
from service.work.importing import read_import
from service.work.parse_cost import LARGE_BYTES
from svm_core.formats import files, native
from svm_core.formats.files import Format
from svm_core.model.trained import TrainedModel


async def export(service: Service, model: TrainedModel, format: Format, number_classes: bool) -> bytes:
    write = partial(files.dumps, model, format, number_classes=number_classes)
    # Our own file is only copied and hashed, which is less work than sending the model to a child.
    if format == "native":
        if model.nbytes > LARGE_BYTES:
            require_room(model.nbytes)
        return await service.in_thread(write)
    return await service.reader.call(write, size=model.nbytes)


async def import_model(service: Service, upload: AbstractAsyncContextManager[Payload]) -> ModelInfo:
    """Store a model that was trained elsewhere, as ready."""
    service.check_writable()
    async with upload as payload:
        await service.until_warm()
        model, tags, alias = await service.reader.call(read_import, payload, size=size_of(payload))
    content, summary = await asyncio.to_thread(lambda: (native.dumps(model), model.summary.model_dump(mode="json")))
    return await follow.describe(service, await asyncio.to_thread(service.store.adopt, content, summary, tags, alias))
