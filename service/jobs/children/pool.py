"""Children that take turns at requests' work. Each is held to its memory, and stopped when its client leaves."""

import asyncio
import heapq
import itertools
import math
import time
from collections.abc import Callable

from service.jobs.children.child import Ask, Child, Result
from service.jobs.children.disconnects import while_client_waits


class Pool:
    """Use it from the event loop only. The child that worked last goes first, so no more start than are needed."""

    def __init__(self, children: list[Child]) -> None:
        self.idle = children[::-1]
        self._waiting: list[tuple[float, int, asyncio.Future[Child]]] = []
        self._arrivals = itertools.count()

    async def call(
        self, function: Callable[..., Result], *args: object, size: int = 0, ask: Ask | None = None
    ) -> Result:
        """Of the calls that wait, those of a smaller `size` go first."""
        async with while_client_waits():
            child = self.idle.pop() if self.idle else await self._turn(size)
            try:
                return await child.call(function, *args, ask=ask)
            finally:
                self._offer(child)

    async def _turn(self, size: int) -> Child:
        # Twice the size counts as having come a second later, so a large call is overtaken only for a while.
        rank, turn = time.monotonic() + math.log2(size + 1), asyncio.Future[Child]()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        try:
            return await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._offer(turn.result())
            raise

    def _offer(self, child: Child) -> None:
        while self._waiting:
            if not (turn := heapq.heappop(self._waiting)[2]).done():
                turn.set_result(child)
                return
        self.idle.append(child)
