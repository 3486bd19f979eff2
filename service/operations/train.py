"""Train a model: check the request, store it as a job, and wait for as long as it asks."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, datetime

from service.errors import ModelNotFound, TrainingFailed
from service.forms import Payload
from service.jobs.children.disconnects import CLIENT
from service.operations import show
from service.operations.service import Service
from service.schemas import ModelInfo
from service.storage.catalogue.records import JobRequest, Retry
from service.storage.files.local import checksum
from service.work.parse_cost import is_light_training
from service.work.training import check_training


async def train(
    service: Service,
    upload: AbstractAsyncContextManager[Payload],
    idempotency_key: bytes,
    has_client_left: Callable[[], Awaitable[bool]],
) -> ModelInfo:
    """A job that has no chance is refused before its `upload` is read."""
    service.check_writable()
    key = checksum(idempotency_key.strip()) if idempotency_key.strip() else None
    if not (catalogue := service.store.catalogue).has_ample_room:
        await asyncio.to_thread(catalogue.check_room, key)
    async with upload as payload:
        model = await _submit(service, payload, key)
    if model.error is None:
        return model
    # A refusal leaves nothing behind, unless the record is the only way left to learn of it,
    # or a request under the same key may be waiting on it.
    if not key and not await has_client_left():
        with suppress(ModelNotFound):
            await service.delete_model(model.id)
    raise TrainingFailed(model.error.code, model.error.detail)


async def _submit(service: Service, payload: Payload, key: str | None) -> ModelInfo:
    arrived = time.monotonic()  # The client's own timeout is running already.
    await service.until_warm()
    arguments = payload, service.settings.max_training_seconds, service.runner.room_for_parsed(), bool(key)
    if isinstance(payload, bytes) and is_light_training(payload):
        checked = check_training(*arguments)
    else:
        CLIENT.set(None)  # The model is wanted whether or not its client stays to hear of it.
        checked = await service.read(check_training, *arguments)
    job = JobRequest(checked.params, checked.tags, checked.promotion, Retry(key, checked.fingerprint) if key else None)
    model_id, is_new = await asyncio.to_thread(service.store.enqueue, payload, job)
    accepted = None
    if is_new:
        service.runner.offer(model_id, checked.parsed)
        # The job is safe, so an outage from here on must not read as a refusal.
        queued = {"id": model_id, "status": "queued", "created_at": datetime.now(UTC), "progress": 0, "error": None}
        accepted = ModelInfo.model_validate(queued | {"tags": job.tags, "params": job.params, "aliases": []})
    return await show.describe(service, model_id, checked.wait - (time.monotonic() - arrived), accepted)
