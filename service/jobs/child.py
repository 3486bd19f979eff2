"""The server's handle on a child process, which does slow work at low priority and can be killed."""

import asyncio
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from typing import Any, TypeVar, cast

from service.errors import ProcessDied
from service.jobs import memory

Result = TypeVar("Result")
OnProgress = Callable[[float], None]


class Child:
    """Calls take turns. Cancelling one kills the process, and the next starts another."""

    def __init__(self, role: str = "") -> None:
        self._process = _started_early.pop(role, None)
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "child")

    @property
    def alive(self) -> bool:
        return self._process is not None and self._process.popen.poll() is None

    def resident_bytes(self) -> int:
        return memory.resident_bytes(self._process.popen.pid) if self._process else 0

    async def call(
        self, function: Callable[..., Result], *args: object, on_progress: OnProgress | None = None
    ) -> Result:
        async with self._turn:
            if self._process is None or not self.alive:
                self._process = _Process()
            answer = self._thread.submit(self._process.call, function, args, on_progress)
            try:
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
