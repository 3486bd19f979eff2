"""The server's handle on a child process, which does slow work at low priority and can be killed."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, TypeVar, cast

from service.errors import ProcessDied
from service.jobs.budget import Allowance
from service.jobs.memory_watch import MemoryWatch

Result = TypeVar("Result")
OnProgress = Callable[[float], None]

NICENESS = 10


class Child:
    """Calls take turns. Cancelling one kills the process, and the next starts another."""

    def __init__(self, role: str = "", allowance: Allowance | None = None) -> None:
        self._allowance = allowance
        self._process = _started_early.pop(role, None)
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "child")

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.popen.poll() is None

    async def call(
        self,
        function: Callable[..., Result],
        *args: object,
        on_progress: OnProgress | None = None,
        compiles: bool = False,
    ) -> Result:
        """A warm-up `compiles`: everyone waits for it, so it has normal priority and no limit on its memory."""
        async with self._turn:
            if self._process is None or not self.alive:
                self._process = _Process()
            if not compiles:
                self._process.give_way()
            answer = self._thread.submit(self._process.call, function, args, on_progress)
            try:
                with self._process.memory.holding_to(None if compiles else self._allowance):
                    return cast(Result, await asyncio.wrap_future(answer))
            except asyncio.CancelledError:
                self.kill()
                raise

    def kill(self) -> None:
        if self._process is not None:
            self._process.popen.kill()
            self._thread.submit(self._process.popen.wait)
            self._process = None


class _Process:
    def __init__(self, *modules: str) -> None:
        self._connection, childs_end = Pipe()
        with childs_end:
            # -P keeps the working folder off the import path. In a group of its own, Ctrl+C passes it by.
            command = [sys.executable, "-P", "-m", "service.jobs.child_main", *modules]
            self.popen = subprocess.Popen(command, stdin=childs_end.fileno(), process_group=0)
        self.memory = MemoryWatch(self.popen)

    def give_way(self) -> None:
        """For good: only root may raise a priority. Naming the group reaches every thread."""
        with suppress(ProcessLookupError, PermissionError):
            os.setpriority(os.PRIO_PGRP, self.popen.pid, os.getpriority(os.PRIO_PROCESS, 0) + NICENESS)

    def call(self, function: Callable[..., Any], args: tuple[object, ...], on_progress: OnProgress | None) -> Any:
        try:
            self._connection.send((function, args, on_progress is not None))
            kind, value = self._connection.recv()
            while kind == "progress" and on_progress is not None:
                on_progress(value)
                kind, value = self._connection.recv()
        except (EOFError, OSError):
            raise ProcessDied(_explain_exit(self.popen.wait())) from None
        if kind == "error":
            raise value
        return value


_started_early: dict[str, _Process] = {}


def start_early(role: str, *modules: str) -> None:
    """Start the process of the first child with this role now, to import `modules` while this one imports its own."""
    _started_early[role] = _Process(*modules)


def _explain_exit(code: int) -> str:
    if code == -signal.SIGKILL:
        return (
            "The process working on this data was killed (SIGKILL), most likely for want of memory. "
            "Send fewer rows, or give the server more memory."
        )
    how = f"on signal {-code}" if code < 0 else f"with exit code {code}"
    return f"The process working on this data ended {how}. See the server's log, and try again."
