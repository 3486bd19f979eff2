"""Export and import models, in a child."""

from functools import partial

from service.forms import Payload, size_of
from service.jobs.children.reader import LARGE_BYTES
from service.jobs.limits.memory import require_room
from service.operations import models
from service.operations.service import Service
from service.schemas import ModelInfo
from service.work.importing import read_import
from svm_core.formats import files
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


async def import_model(service: Service, sent: Payload) -> ModelInfo:
    await service.until_warm()
    return await models.adopt(service, *await service.reader.call(read_import, sent, size=size_of(sent)))
