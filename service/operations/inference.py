"""Describe a model and predict with it, in the Open Inference Protocol's terms."""

import asyncio

from service.errors import BodyTooLarge, ModelNotFound
from service.jobs.children.reader import LARGE_BYTES
from service.jobs.limits.memory import require_room
from service.operations.pacing import is_quick, suits_a_thread
from service.operations.predict import FEW_ROWS, MOST_LETTERS_WRITTEN, WORK_OF_A_BYTE
from service.operations.service import Service
from service.work.parse_cost import MOST_MATRIX_BYTES
from service.work.v2 import asked, inputs, outputs
from service.work.v2.exchange import Inquiry, Reply, is_light, read_inquiry, reply, split
from service.work.v2.messages import ModelMetadata
from service.work.v2.packing import Body
from svm_core.model.trained import TrainedModel
from svm_core.workflows.predicting import longest_label

# For the choice of a child, before a compressed body is unpacked.
USUAL_EXPANSION = 10


async def versioned_model(service: Service, name: str, version: str | None) -> tuple[str, TrainedModel]:
    """A name has one version: the id that it stands for."""
    model_id, model = await service.named_model(name)
    if version not in (None, model_id):
        raise ModelNotFound(
            f"Model {name!r:.80} has no version {version!r:.80}: its version is its id, {model_id}. "
            "Leave the version out. To reach a model that an alias has left, use its id as the name."
        )
    return model_id, model


async def describe(service: Service, name: str, version: str | None) -> ModelMetadata:
    model_id, model = await versioned_model(service, name, version)
    taken = await asyncio.to_thread(inputs.described, model.schema)
    return ModelMetadata(name=name, versions=[model_id], inputs=taken, outputs=outputs.described(model))


async def infer(service: Service, name: str, version: str | None, body: Body) -> Reply:
    """On the event loop, in a thread or in a child, by the same rules as `/predict`."""
    settings = service.settings
    while True:
        model_id, model = await versioned_model(service, name, version)
        heading = {"model_name": name, "model_version": model_id}
        size = max(USUAL_EXPANSION * len(body.content), MOST_MATRIX_BYTES) if body.is_packed else len(body.content)
        if light := _read_if_light(body, settings.max_body_bytes):
            inquiry, binary, size = light
            n_rows, is_matrix = inquiry.n_rows, inquiry.is_matrix
            arguments = model, heading, inquiry, binary, settings.max_answer_bytes
            if n_rows <= FEW_ROWS or n_rows * longest_label(model) <= MOST_LETTERS_WRITTEN:
                if is_quick(model, n_rows, size, is_matrix=is_matrix):
                    return reply(*arguments)
                if suits_a_thread(model, n_rows, size, is_matrix=is_matrix):
                    return await service.in_thread(reply, *arguments, service.cores)
            size += n_rows * model.work_per_row // WORK_OF_A_BYTE
        limits = settings.max_body_bytes, settings.max_answer_bytes
        try:
            replied = await service.reader.call(asked.infer, heading, body, *limits, size=size, with_models=True)
        except ModelNotFound:
            continue  # It was deleted while we waited for a child, and an alias may have moved on.
        if (n_bytes := sum(map(len, replied.parts))) > LARGE_BYTES:
            require_room(n_bytes)  # It is held for as long as its client takes to read it.
        return replied


def _read_if_light(body: Body, most_bytes: int) -> tuple[Inquiry, memoryview, int] | None:
    """Its JSON, its binary tensors and its size unpacked. None if reading it would hold up the event loop."""
    if len(body.content) > MOST_MATRIX_BYTES:
        return None
    try:
        plain = body.unpacked(min(most_bytes, MOST_MATRIX_BYTES))
    except BodyTooLarge:
        return None
    document, binary = split(plain, body.json_length)
    return (read_inquiry(document), binary, len(plain)) if is_light(document) else None
