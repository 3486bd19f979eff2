"""Python holds the GIL while it parses, encodes text or writes an answer, so all but a little is done in children."""

import asyncio
from collections.abc import Callable

from service.jobs.children.child import Ask, Child, Result
from service.jobs.children.disconnects import while_client_waits
from service.jobs.children.pool import Pool
from service.jobs.limits.budget import Allowance
from service.work.parse_cost import LARGE_BYTES

# Calls up to this size have a child of their own.
SMALL_BYTES = 2**16


class Reader:
    def __init__(self, allowance: Allowance, warm_up: Callable[[], object]) -> None:
        self._general = Pool([Child("reader", allowance), Child(allowance=allowance)], warm_up)
        self._small = Pool([Child(allowance=allowance)], warm_up)
        self._one_large = asyncio.Lock()

    async def start(self) -> None:
        """The small calls' child is not waited for: until it is warm, they borrow the other."""
        if warming := self._general.grow(compiles=True):
            await warming

    def start_the_rest(self) -> None:
        self._small.grow()

    async def call(self, function: Callable[..., Result], *args: object, size: int, ask: Ask | None = None) -> Result:
        """`size` is the bytes of body that would take as long."""
        if size > LARGE_BYTES:
            async with while_client_waits():
                await self._one_large.acquire()
            try:
                return await self._general.call(function, *args, size=size, ask=ask)
            finally:
                self._one_large.release()
        is_small = size <= SMALL_BYTES and (self._small.has_idle or not self._general.has_idle)
        return await (self._small if is_small else self._general).call(function, *args, size=size, ask=ask)

    def kill(self) -> None:
        self._general.kill()
        self._small.kill()
