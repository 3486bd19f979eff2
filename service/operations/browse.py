"""Page through a model's support vectors, or its solver's steps."""

import asyncio
from collections.abc import Callable
from functools import partial

from service.errors import NoTrace
from service.operations.service import Service
from service.schemas import Item, Page
from svm_core.model.summary import TraceStep
from svm_core.model.support_vectors import SupportVector, support_page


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
