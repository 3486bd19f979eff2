"""Train a model, look at it, delete it."""

import asyncio
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from service.errors import ModelNotFound, NoTrace
from service.forms import Payload
from service.jobs.runner import POLL_SECONDS
from service.operations.service import Service
from service.schemas import ALIAS_RULE, Item, ModelInfo, Page, Status, Tags, is_alias
from service.storage.catalogue.records import JobRequest, Retry
from service.storage.catalogue.summaries import ListedModel
from service.storage.files.local import checksum
from service.storage.outages import Outage
from service.work.fingerprint import fingerprint
from service.work.training import check_training
from svm_core.errors import InvalidSetting
from svm_core.formats import native
from svm_core.model.summary import SupportVector, TraceStep
from svm_core.model.trained import TrainedModel


async def check_room(service: Service, idempotency_key: bytes = b"") -> None:
    """Refuse a job that has no chance, before its body is read."""
    service.check_writable()
    if not (catalogue := service.store.catalogue).has_ample_room:
        await asyncio.to_thread(catalogue.check_room, checksum(idempotency_key) if idempotency_key else None)


async def train(service: Service, sent: Payload, idempotency_key: bytes = b"") -> ModelInfo:
    """Check the request, store it as a job, and wait for as long as it asks."""
    arrived = time.monotonic()  # The client's own timeout is running already.
    service.check_writable()
    await service.until_warm()
    limits = (service.settings.max_training_seconds, service.runner.room_for_parsed())
    checked = await service.reader.read(check_training, sent, *limits)
    retry = Retry(checksum(idempotency_key), await service.reader.read(fingerprint, sent)) if idempotency_key else None
    order = JobRequest(checked.params, checked.tags, checked.promotion, retry)
    model_id, is_new = await asyncio.to_thread(service.store.enqueue, sent, order)
    if is_new:
        service.runner.offer(model_id, checked.parsed)
    # The job is safe, so an outage from here on must not read as a refusal.
    queued = {"id": model_id, "status": "queued", "created_at": datetime.now(UTC), "progress": 0, "error": None}
    accepted = ModelInfo.model_validate(queued | {"tags": order.tags, "params": order.params, "aliases": []})
    return await describe(service, model_id, checked.wait - (time.monotonic() - arrived), accepted if is_new else None)


async def adopt(service: Service, model: TrainedModel, tags: Tags, alias: str | None) -> ModelInfo:
    """Store a model that was trained elsewhere, as ready."""
    service.check_writable()
    if alias is not None and not is_alias(alias):
        raise InvalidSetting(f"'alias' cannot be {alias!r:.80}. It should {ALIAS_RULE}.")
    content, summary = await asyncio.to_thread(lambda: (native.dumps(model), model.summary.model_dump(mode="json")))
    model_id = await asyncio.to_thread(service.store.adopt, content, summary, tags, alias)
    return await describe(service, model_id, 0)


async def describe(service: Service, name: str, wait: float, model: ModelInfo | None = None) -> ModelInfo:
    """The model, once its training has ended or `wait` seconds have passed. In an outage, as last seen.

    A large model lacks its largest fields, which `as_json` and `with_fields` fetch.
    """
    deadline = time.monotonic() + wait
    while True:
        wait_for_change = service.runner.changes.subscribe()
        try:
            model = await asyncio.to_thread(service.store.catalogue.get, name)
        except Outage:
            if model is None:
                raise
        remaining = deadline - time.monotonic()
        if model.status in ("ready", "failed") or remaining <= 0 or service.draining:
            return model
        await wait_for_change(min(remaining, POLL_SECONDS))


async def as_json(service: Service, model: ModelInfo) -> bytes:
    """The whole of a model that `describe` gave. If the rest cannot be had now, its `omitted` says what is lacking."""
    if isinstance(model, ListedModel) and model.omitted:
        with suppress(ModelNotFound, Outage):
            return await asyncio.to_thread(service.store.catalogue.whole_json, model)
    return model.model_dump_json().encode()


async def with_fields(service: Service, name: str, whole: Collection[str]) -> ModelInfo:
    return await asyncio.to_thread(service.store.catalogue.get, name, whole)


async def page(
    service: Service, status: Status | None, tags: Sequence[str], cursor: int | None, limit: int
) -> Page[ListedModel]:
    return await asyncio.to_thread(service.store.catalogue.page, status, tags, cursor, limit)


async def delete(service: Service, name: str) -> None:
    """Whichever server is training the model stops when it next finds the record gone."""
    service.check_writable()
    model_id = await asyncio.to_thread(service.store.delete, name)
    service.cache.forget(model_id)
    service.runner.parsed.pop(model_id, None)


async def support_vectors(service: Service, name: str, start: int, limit: int) -> Page[SupportVector]:
    model = await service.ready_model(name)
    return await _page_of(model.support_vectors, model.summary.n_support, start, limit)


async def trace(service: Service, name: str, start: int, limit: int) -> Page[TraceStep]:
    model = await service.ready_model(name)
    if (solver := model.summary.fit.solver) not in ("platt", "simplified"):
        raise NoTrace(f"The {solver} solver records no trace. Train with solver 'platt' or 'simplified'.")
    return await _page_of(model.trace_steps, len(model.trace), start, limit)


async def _page_of(fetch: Callable[[int, int], list[Item]], total: int, start: int, limit: int) -> Page[Item]:
    """`fetch` may give fewer items than asked, if they are large."""
    items = await asyncio.to_thread(fetch, min(start, total), min(start + limit, total))
    stop = start + len(items)
    return Page(items=items, next=str(stop) if stop < total else None)
