"""The server's handle on a child process, which does slow work and can be killed."""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

from service.errors import ProcessDied
from service.jobs.limits.budget import Allowance
from service.jobs.limits.watch import MemoryWatch
from svm_core.errors import SvmError

Result = TypeVar("Result")
OnProgress = Callable[[float], None]
Ask = Callable[..., Awaitable[Any]]

NICENESS = 10


class Child:
    """Calls take turns. Cancelling one kills the process, and the next starts another."""

    def __init__(self, role: str = "", allowance: Allowance | None = None) -> None:
        self._allowance = allowance
        self._gives_way = role == "trainer"  # A client is waiting for any other child.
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
        ask: Ask | None = None,
        compiles: bool = False,
    ) -> Result:
        """`function` is given `on_progress` and `ask` too, if they are given here, as plain functions.

        A warm-up `compiles`: everyone waits for it, so it has normal priority and no limit on its memory.
        """
        async with self._turn:
            if self._process is None or not self.alive:
                self.kill()
                self._process = _Process()
            process = self._process
            if self._gives_way and not compiles:
                process.give_way()

            def exchange(message: object) -> Awaitable[tuple[str, Any]]:
                return asyncio.wrap_future(self._thread.submit(process.exchange, message, on_progress))

            try:
                with process.memory.holding_to(None if compiles else self._allowance):
                    kind, value = await exchange((function, args, on_progress is not None, ask is not None))
                    while ask and kind == "question":
                        kind, value = await exchange(await _reply(ask, value))
            except BaseException:  # The process is still at work, or halfway through a message.
                self.kill()
                raise
        if kind == "error":
            raise value
        return cast(Result, value)

    def kill(self) -> None:
        if self._process is not None:
            self._process.popen.kill()
            self._thread.submit(self._process.close)
            self._process = None


async def _reply(ask: Ask, question: tuple[object, ...]) -> tuple[str, Any]:
    try:
        return "result", await ask(*question)
    except SvmError as error:
        return "error", error


class _Pickler(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """A model in use gains cached values while it is being sent, so send a copy of its parts, without those."""
        kind = type(item)
        if not (is_dataclass(kind) or kind.__module__.startswith("scipy.sparse")):
            return NotImplemented
        make, arguments, state, *rest = item.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(state, dict):
            parts = state.copy().items()
            state = {name: part for name, part in parts if not isinstance(getattr(kind, name, None), cached_property)}
        return make, arguments, state, *rest


class _Process:
    """Messages are pickled straight to the socket. That copies no large body, and lets go of the GIL every 64 kB."""

    def __init__(self, *modules: str) -> None:
        (ours, childs_end), (lifeline, self._lifeline) = socket.socketpair(), socket.socketpair()
        with ours, childs_end, lifeline:
            # -P keeps the working folder off the import path. In a group of its own, Ctrl+C passes it by.
            command = [sys.executable, "-P", "-m", "service.jobs.children.main", str(lifeline.fileno()), *modules]
            self.popen = subprocess.Popen(
                command, stdin=childs_end.fileno(), pass_fds=[lifeline.fileno()], process_group=0
            )
            self._incoming, self._outgoing = ours.makefile("rb"), ours.makefile("wb")
        self.memory = MemoryWatch(self.popen)

    def give_way(self) -> None:
        """For good: only root may raise a priority. Naming the group reaches every thread."""
        with suppress(ProcessLookupError, PermissionError):
            os.setpriority(os.PRIO_PGRP, self.popen.pid, os.getpriority(os.PRIO_PROCESS, 0) + NICENESS)

    def exchange(self, message: object, on_progress: OnProgress | None) -> tuple[str, Any]:
        try:
            _Pickler(self._outgoing, pickle.HIGHEST_PROTOCOL).dump(message)
            self._outgoing.flush()
            kind, value = pickle.load(self._incoming)
            while kind == "progress" and on_progress is not None:
                on_progress(value)
                kind, value = pickle.load(self._incoming)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise ProcessDied(_explain_exit(self.popen.wait())) from None
        return kind, value

    def close(self) -> None:
        self.popen.wait()
        for end in self._lifeline, self._incoming, self._outgoing:
            with suppress(OSError):  # Closing sends what is left.
                end.close()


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
