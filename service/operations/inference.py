"""Describe a model and predict with it, in the Open Inference Protocol's terms."""

import asyncio

from service.errors import ModelNotFound
from service.operations.pacing import is_quick
from service.operations.service import Service
from service.work.effort import MOST_MATRIX_BYTES
from service.work.inference import inputs, outputs
from service.work.inference.exchange import Reply, read_inquiry, reply, split
from service.work.inference.messages import ModelMetadata
from service.work.inference.packing import unpacked
from svm_core.model import Model


async def versioned_model(service: Service, name: str, version: str | None) -> tuple[str, Model]:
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


async def infer(
    service: Service, name: str, version: str | None, body: bytes, encoding: str, json_length: str
) -> Reply:
    model_id, model = await versioned_model(service, name, version)
    if encoding not in ("", "identity"):
        body = await asyncio.to_thread(unpacked, body, encoding, service.settings.max_body_bytes)
    document, binary = split(body, json_length)
    if len(document) <= MOST_MATRIX_BYTES:
        inquiry = read_inquiry(document)
    else:
        inquiry = await service.reader.call(read_inquiry, document, size=len(document))
    arguments = model, {"model_name": name, "model_version": model_id}, inquiry, binary
    if len(body) <= MOST_MATRIX_BYTES and is_quick(model, inquiry.n_rows, len(body), is_matrix=inquiry.is_matrix):
        return reply(*arguments)
    return await service.in_thread(reply, *arguments, service.cores)
