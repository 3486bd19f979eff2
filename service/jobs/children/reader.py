"""Python holds the GIL while it parses, encodes text or writes an answer, so all but a little is done in children."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from service.jobs.children.child import Ask, Child, Result
from service.jobs.children.disconnects import while_client_waits
from service.jobs.children.pool import Pool
from service.jobs.limits.budget import HELPERS_PER_WORKER, Allowance
from service.work.parse_cost import LARGE_BYTES
from svm_core.errors import SvmError

# Calls up to this size have a child of their own.
SMALL_BYTES = 2**16


class Reader:
    def __init__(self, allowance: Allowance) -> None:
        self._children = [Child(allowance) for _ in range(HELPERS_PER_WORKER)]
        *general, small, drawing = self._children
        self._general, self._small = Pool(general), Pool([small])
        self.drawing = Pool([drawing])  # For plots and the playground, which someone is watching.
        # Large calls that use a model take turns, and so do the others: no prediction holds up an upload.
        self._large_with_model, self._large_without = asyncio.Lock(), asyncio.Lock()
        self._telling: set[asyncio.Task[None]] = set()

    async def call(self, function: Callable[..., Result], *args: object, size: int, ask: Ask | None = None) -> Result:
        """`size` is the bytes of body that would take as long."""
        if size > LARGE_BYTES:
            turn = self._large_with_model if ask else self._large_without
            async with while_client_waits():
                await turn.acquire()
            try:
                return await self._general.call(function, *args, size=size, ask=ask)
            finally:
                turn.release()
        is_small = size <= SMALL_BYTES and (self._small.idle or not self._general.idle)
        is_crowded_out = self._large_with_model.locked() and self._large_without.locked()
        pool = self._small if is_small or is_crowded_out else self._general
        return await pool.call(function, *args, size=size, ask=ask)

    def tell_all(self, function: Callable[..., None], *args: object) -> None:
        """Have each living child run it, once its present call has ended."""

        async def tell(child: Child) -> None:
            with suppress(SvmError, OSError):  # It has died.
                await child.call(function, *args)

        for task in [asyncio.create_task(tell(child)) for child in self._children if child.alive]:
            self._telling.add(task)
            task.add_done_callback(self._telling.discard)

    def kill(self) -> None:
        for task in self._telling:
            task.cancel()
        for child in self._children:
            child.kill()
