"""Work that is done for a client stops when that client has gone."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

from service.errors import ClientGone
from svm_core.errors import SvmError

Receive = Callable[[], Awaitable[Mapping[str, Any]]]

# The current request's ASGI `receive`, which says when its connection closes. None if its work goes on anyway.
CLIENT: ContextVar[Receive | None] = ContextVar("client")
# Work that ends sooner is left to end: a child that is killed takes longer than this to replace.
GRACE_SECONDS = 0.1


@asynccontextmanager
async def while_client_waits() -> AsyncIterator[None]:
    """Cancels its block with `ClientGone`. Enter it only once the request's body has been read."""
    if (receive := CLIENT.get(None)) is None:
        yield
        return
    watching: list[asyncio.Task[None]] = []
    deadline, loop = asyncio.timeout(None), asyncio.get_running_loop()

    async def watch() -> None:
        with suppress(SvmError):  # A body that the route has no use for may stall.
            while (await receive())["type"] != "http.disconnect":
                pass
            deadline.reschedule(loop.time())

    beginning = loop.call_later(GRACE_SECONDS, lambda: watching.append(loop.create_task(watch())))
    try:
        async with deadline:
            yield
    except TimeoutError:
        if not deadline.expired():
            raise
        raise ClientGone("The connection closed before the answer was ready, so the work was stopped.") from None
    finally:
        beginning.cancel()
        for task in watching:
            task.cancel()
