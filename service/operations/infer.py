"""Describe a model and predict with it, in the Open Inference Protocol's terms."""

import asyncio
from typing import TYPE_CHECKING

from service.errors import ModelNotFound
from service.operations import placement
from service.work.child_cache import Ask, cached_model
from service.work.parse_cost import MOST_MATRIX_BYTES
from service.work.v2 import inputs, outputs
from service.work.v2.messages import ModelMetadata
from service.work.v2.replies import Heading, Reply, reply
from service.work.v2.requests import Body, read_if_light, read_request
from svm_core.model.trained import TrainedModel
from svm_core.runtime.threads import available_cores

if TYPE_CHECKING:
    from service.operations.service import Service

# For the choice of a child, before a compressed body is unpacked.
USUAL_EXPANSION = 10


def check_version(name: str, model_id: str, version: str | None) -> None:
    """A name has one version: the id that it stands for."""
    if version not in (None, model_id):
        raise ModelNotFound(
            f"Model {name!r:.80} has no version {version!r:.80}: its version is its id, {model_id}. "
            "Leave the version out. To reach a model that an alias has left, use its id as the name."
        )


async def describe(service: "Service", name: str, version: str | None = None) -> ModelMetadata:
    model_id, model = await service.named_model(name)
    check_version(name, model_id, version)
    taken = await asyncio.to_thread(inputs.described, model.schema)
    return ModelMetadata(name=name, versions=[model_id], inputs=taken, outputs=outputs.described(model))


async def infer(service: "Service", body: Body, name: str, version: str | None = None) -> Reply:
    most_body_bytes, most_bytes = service.settings.max_body_bytes, service.settings.max_answer_bytes

    async def with_model(model_id: str, model: TrainedModel) -> Reply:
        check_version(name, model_id, version)
        heading = {"model_name": name, "model_version": model_id}
        size = max(USUAL_EXPANSION * len(body.content), MOST_MATRIX_BYTES) if body.encoding else len(body.content)
        if parsed := read_if_light(body, most_body_bytes):
            first, *others = parsed.request.inputs
            n_rows, is_matrix = first.shape[0], not others and first.datatype != "BYTES"
            place = placement.for_rows(model, n_rows, parsed.n_bytes, is_matrix)
            if place == "loop":
                return reply(model, heading, parsed, most_bytes)
            if place == "thread":
                return await service.in_thread(reply, model, heading, parsed, most_bytes, service.cores)
            size = parsed.n_bytes + n_rows * model.work_per_row // placement.WORK_OF_A_BYTE
        return await service.with_models(_infer_in_child, heading, body, most_body_bytes, most_bytes, size=size)

    return await service.using(name, with_model)


def _infer_in_child(heading: Heading, body: Body, most_body_bytes: int, most_bytes: int, *, ask: Ask) -> Reply:
    _, model = cached_model(ask, heading["model_version"], known_id=heading["model_version"])
    return reply(model, heading, read_request(body, most_body_bytes), most_bytes, available_cores(), in_pieces=True)
