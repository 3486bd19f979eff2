"""Stops a child that takes too much memory, before the kernel does. A limit on addresses would misfire with BLAS."""

import asyncio
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from service.errors import MemoryLimitReached, ProcessDied
from service.jobs.limits import memory
from service.jobs.limits.budget import PROCESS_BYTES, Allowance

# A process can fill some tens of megabytes in this time.
LOOK_SECONDS = 0.02


class MemoryWatch:
    """Use it from the event loop only."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        # A template that has compiled is larger, and its forks share those pages.
        self._idle_bytes = max(memory.resident_bytes(pid), PROCESS_BYTES)
        self._is_busy, self._bytes_before = False, 0
        self._next_look: asyncio.TimerHandle | None = None
        self._refusal: MemoryLimitReached | None = None

    @contextmanager
    def holding_to(self, allowance: Allowance | None) -> Iterator[None]:
        """Around one call. If the process is killed for its memory, the call's `ProcessDied` becomes a refusal."""
        if self._next_look:
            self._next_look.cancel()
        # What it held before, its libraries above all, is not this call's doing.
        self._is_busy, self._bytes_before = True, max(memory.resident_bytes(self._pid), PROCESS_BYTES)
        if allowance:
            self._look_soon(allowance)
        try:
            yield
        except ProcessDied as death:
            raise self._refusal or death from None
        finally:
            self._is_busy = False

    def _look_soon(self, allowance: Allowance) -> None:
        self._next_look = asyncio.get_running_loop().call_later(LOOK_SECONDS, self._look, allowance)

    def _look(self, allowance: Allowance) -> None:
        if not (resident := memory.resident_bytes(self._pid)):
            return
        borrows = resident - self._idle_bytes > allowance.share
        if self._is_busy and resident - self._bytes_before > allowance.most:
            self._stop(
                f"{allowance.work} took more than this server's limit of {allowance.most:,} bytes of memory. "
                f"Send fewer rows or columns, or raise {allowance.setting}."
            )
        elif borrows and memory.spare_bytes() < 0:
            self._stop(
                f"{allowance.work} took more than its share of {allowance.share:,} bytes of memory, and the server "
                "had no more to spare. Send fewer rows or columns, try again when the server is less busy, "
                "or give it more memory."
            )
        elif self._is_busy and memory.container_is_full():
            self._stop(
                f"{allowance.work} was stopped, since the server's container is at its limit of "
                f"{memory.total_bytes():,} bytes of memory. Try again when it is less busy, or raise the limit."
            )
        elif self._is_busy or borrows:  # An idle process may not have given back what it borrowed.
            self._look_soon(allowance)

    def _stop(self, reason: str) -> None:
        self._refusal = MemoryLimitReached(reason)
        with suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)
