"""Tells the server whether its Dask cluster could train now. A child asks, so the server never imports Dask."""

import asyncio
import time

from service.jobs.children.child import Child
from service.jobs.dask.status import trouble_at
from svm_core.errors import SvmError

FRESH_SECONDS = 2.0
WAIT_SECONDS = 0.5
_LONGEST_SECONDS = 60.0  # Of one question, the child's start included.


class DaskProbe:
    def __init__(self, address: str) -> None:
        self._address, self._child = address, Child()
        self._trouble: str | None = f"The Dask scheduler at {address} has not answered yet."
        self._asking: asyncio.Task[None] | None = None
        self._fresh_until = 0.0

    async def trouble(self) -> str | None:
        """None if the scheduler is there, with workers. Past `WAIT_SECONDS`, it gives the last answer."""
        if time.monotonic() >= self._fresh_until:
            if self._asking is None or self._asking.done():
                self._asking = asyncio.create_task(self._ask())
            await asyncio.wait([self._asking], timeout=WAIT_SECONDS)
        return self._trouble

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()
        self._child.kill()

    async def _ask(self) -> None:
        try:
            self._trouble = await asyncio.wait_for(self._child.call(trouble_at, self._address), _LONGEST_SECONDS)
        except (SvmError, TimeoutError):
            self._trouble = f"The Dask scheduler at {self._address} could not be asked. See the server's log."
        self._fresh_until = time.monotonic() + FRESH_SECONDS
