"""Python holds the GIL while it parses, encodes text or writes an answer, so all but a little is done in children."""

import asyncio
from collections.abc import Callable

from service.forms import Payload, size_of
from service.jobs.children.child import Ask, Child, Result
from service.jobs.children.disconnects import while_client_waits
from service.jobs.children.pool import Pool
from service.jobs.limits.budget import Allowance
from service.work.asked import warm_up_reader
from service.work.parse_cost import is_light_training

# Calls up to this size have a child of their own.
SMALL_BYTES = 2**16
# Calls over this size take one of the other two children at a time.
LARGE_BYTES = 2**23


class Reader:
    def __init__(self, allowance: Allowance, lend: Ask) -> None:
        self._lend = lend
        self._general = Pool([Child("reader", allowance), Child(allowance=allowance)], warm_up_reader)
        self._small = Pool([Child(allowance=allowance)], warm_up_reader)
        self._one_large = asyncio.Lock()

    async def start(self) -> None:
        """The small calls' child is not waited for: until it is warm, they borrow the other."""
        if warming := self._general.grow(compiles=True):
            await warming

    def start_the_rest(self) -> None:
        self._small.grow()

    async def read(self, parse: Callable[..., Result], sent: Payload, *args: object) -> Result:
        """`parse(sent, *args)`: at once if `sent` is a little to train on, and otherwise in a child."""
        if isinstance(sent, bytes) and is_light_training(sent):
            return parse(sent, *args)
        return await self.call(parse, sent, *args, size=size_of(sent))

    async def call(
        self, function: Callable[..., Result], *args: object, size: int, with_models: bool = False
    ) -> Result:
        """`size` is the bytes of body that would take as long. `with_models` adds the `ask` of `lent.borrow`."""
        ask = self._lend if with_models else None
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
