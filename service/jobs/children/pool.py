"""Children that take turns at requests' work. Each is held to its memory, and stopped when its client leaves."""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Callable
from contextlib import suppress

from service.jobs.children.child import Ask, Child, Result
from service.jobs.children.disconnects import while_client_waits
from svm_core.errors import SvmError

# A call that has waited this long for a busy child has another started.
PATIENCE_SECONDS = 0.2


class Pool:
    """Use it from the event loop only. Calls go to warm children alone, so none waits on a start for nothing."""

    def __init__(self, children: list[Child], warm_up: Callable[[], object]) -> None:
        self._children, self._warm_up = children, warm_up
        self._cold, self._idle = children[::-1], list[Child]()
        self._warming: set[asyncio.Task[None]] = set()
        self._waiting: list[tuple[float, int, asyncio.Future[Child]]] = []
        self._arrivals = itertools.count()

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)

    def grow(self, *, compiles: bool = False) -> "asyncio.Task[None] | None":
        """Begin to warm one more child, unless all are started."""
        if not self._cold:
            return None
        task = asyncio.create_task(self._warm(self._cold.pop(), compiles))
        self._warming.add(task)
        task.add_done_callback(self._warming.discard)
        return task

    async def call(
        self, function: Callable[..., Result], *args: object, size: int = 0, ask: Ask | None = None
    ) -> Result:
        """Of the calls that wait, those of a smaller `size` go first."""
        async with while_client_waits():
            child = self._idle.pop() if self._idle else await self._turn(size)
            try:
                return await child.call(function, *args, ask=ask)
            finally:
                self._give_back(child)

    def kill(self) -> None:
        for task in self._warming:
            task.cancel()
        for child in self._children:
            child.kill()
        self._children, self._cold = [], []

    async def _turn(self, size: int) -> Child:
        loop = asyncio.get_running_loop()
        # Twice the size counts as having come a second later, so a large call is overtaken only for a while.
        rank, turn = time.monotonic() + math.log2(size + 1), loop.create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        none_started = len(self._cold) == len(self._children)
        impatience = loop.call_later(0 if none_started else PATIENCE_SECONDS, lambda: self._warming or self.grow())
        try:
            child: Child = await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._offer(turn.result())
            raise
        finally:
            impatience.cancel()
        return child

    def _give_back(self, child: Child) -> None:
        if child.alive:
            self._offer(child)
        elif child in self._children:
            self._cold.append(child)
            self.grow()

    def _offer(self, child: Child) -> None:
        while self._waiting:
            if not (turn := heapq.heappop(self._waiting)[2]).done():
                turn.set_result(child)
                return
        self._idle.append(child)

    async def _warm(self, child: Child, compiles: bool) -> None:
        with suppress(SvmError, OSError):  # The first call will meet the same trouble, and has someone to tell.
            await child.call(self._warm_up, compiles=compiles)
        self._offer(child)
        if any(not turn.done() for *_, turn in self._waiting):  # They ran out of patience while this one warmed.
            self.grow()
