"""Python holds the GIL while it parses, encodes text or writes an answer, so all but a little is done in children."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from service.jobs.children.child import Ask, Child, Result
from service.jobs.children.disconnects import while_client_waits
from service.jobs.children.pool import Pool
from service.jobs.limits.budget import Allowance
from service.work.parse_cost import LARGE_BYTES
from svm_core.errors import SvmError
from svm_core.warmup import warm_up_prediction

# Calls up to this size have a child of their own.
SMALL_BYTES = 2**16
# Until then the second trainer is starting, and two starts at once would slow the first requests.
SMALL_CHILD_DELAY_SECONDS = 1.0


class Reader:
    def __init__(self, allowance: Allowance, warm_up: Callable[[], object]) -> None:
        self._children = [Child("reader", allowance), *(Child(allowance=allowance) for _ in range(3))]
        self._general, self._small = Pool(self._children[:2], warm_up), Pool(self._children[2:3], warm_up)
        # For plots and the playground, which someone is watching. Its first call starts it.
        self.drawing = Pool(self._children[3:], warm_up_prediction)
        # Large calls that use a model take turns, and so do the others: no prediction holds up an upload.
        self._large_with_model, self._large_without = asyncio.Lock(), asyncio.Lock()
        self._telling: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        """The small calls' child is not waited for: until it is warm, they borrow the other."""
        if warming := self._general.grow(compiles=True):
            await warming

    def start_the_rest(self) -> None:
        asyncio.get_running_loop().call_later(SMALL_CHILD_DELAY_SECONDS, self._small.grow)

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
        is_small = size <= SMALL_BYTES and (self._small.has_idle or not self._general.has_idle)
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
        for pool in self._general, self._small, self.drawing:
            pool.kill()
