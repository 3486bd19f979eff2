"""Show a model: wait for its training to end, follow its progress, or page through its support vectors and steps."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial

from service.errors import ModelNotFound, NoTrace
from service.jobs.runner import POLL_SECONDS
from service.operations.service import Service
from service.schemas import Failure, Item, ModelInfo, Page
from service.storage.catalogue.summaries import ListedModel
from service.storage.outages import Outage
from svm_core.model.summary import TraceStep
from svm_core.model.support_vectors import SupportVector, support_page

TICK_SECONDS = 0.25
UNFINISHED = ("queued", "training")


async def describe(service: Service, name: str, wait: float = 0, model: ModelInfo | None = None) -> ModelInfo:
    """The model, once its training has ended or `wait` seconds have passed. In an outage, as last seen.

    A large model lacks its largest fields, which `as_json` fetches.
    """
    deadline = time.monotonic() + wait
    if model and wait > 0 and not service.draining:  # It was seen only just now.
        await service.runner.changes.subscribe()(min(wait, POLL_SECONDS))
    while True:
        wait_for_change = service.runner.changes.subscribe()
        try:
            model = await asyncio.to_thread(service.store.catalogue.get, name)
        except Outage:
            if model is None:
                raise
        remaining = deadline - time.monotonic()
        if model.status not in UNFINISHED or remaining <= 0 or service.draining:
            return model
        await wait_for_change(min(remaining, POLL_SECONDS))


async def as_json(service: Service, model: ModelInfo) -> bytes:
    """The whole of a model that `describe` gave. If the rest cannot be had now, its `omitted` says what is lacking."""
    if isinstance(model, ListedModel) and model.omitted:
        with suppress(ModelNotFound, Outage):
            return await asyncio.to_thread(service.store.catalogue.whole_json, model)
    return model.model_dump_json().encode()


async def has_ended(service: Service, name: str) -> bool:
    try:
        return (await describe(service, name)).status not in UNFINISHED
    except ModelNotFound:
        return True


async def states(service: Service, model: ModelInfo) -> AsyncIterator[ModelInfo]:
    """From `model` on, until its training ends or the server stops. A model that is deleted has failed."""
    yield model
    while model.status in UNFINISHED and not service.draining:
        try:
            model = await describe(service, model.id, TICK_SECONDS, model)
        except ModelNotFound as error:
            failure = Failure(code=error.code, detail="The model was deleted before its training ended.")
            model = model.model_copy(update={"status": "failed", "error": failure})
        yield model


async def support_vectors(service: Service, name: str, start: int, limit: int) -> Page[SupportVector]:
    model = await service.ready_model(name)
    return await _page_of(partial(support_page, model), model.summary.n_support, start, limit)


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
