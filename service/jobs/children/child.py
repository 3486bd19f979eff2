"""The server's handle on a child process, which does slow work and can be killed."""

import asyncio
import os
import pickle
import select
import signal
import socket
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cached_property, partial
from typing import Any, TypeVar, cast

from service.jobs.children.template import TEMPLATE, death
from service.jobs.limits.budget import Allowance
from service.jobs.limits.watch import MemoryWatch
from svm_core.errors import SvmError

Result = TypeVar("Result")
OnProgress = Callable[[float], None]
Ask = Callable[..., Awaitable[Any]]


class Child:
    """Calls take turns, and the first starts the process. Cancelling one kills it, and the next starts another."""

    def __init__(self, allowance: Allowance | None = None, niceness: int = 0) -> None:
        self._allowance, self._niceness = allowance, niceness
        self._process = _Process()
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "child")

    @property
    def alive(self) -> bool:
        return self._process.alive

    async def call(
        self,
        function: Callable[..., Result],
        *args: object,
        on_progress: OnProgress | None = None,
        ask: Ask | None = None,
    ) -> Result:
        """`function` is given `on_progress` and `ask` too, if they are given here, as plain functions."""
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        call = function, args, on_progress is not None, ask is not None
        async with self._turn:
            try:
                if not (process := self._process).alive:
                    self.kill()
                    await in_thread((process := self._process).start, self._niceness)
                with process.memory.holding_to(self._allowance):
                    kind, value = await in_thread(process.exchange, call, on_progress)
                    while ask and kind == "question":
                        kind, value = await in_thread(process.exchange, await _reply(ask, value), on_progress)
            except BaseException:  # The process is still at work, or halfway through a message.
                self.kill()
                raise
        if kind == "error":
            raise value
        return cast(Result, value)

    def kill(self) -> None:
        process, self._process = self._process, _Process()
        process.kill()
        self._thread.submit(process.close)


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

    def __init__(self) -> None:
        self._connection: socket.socket | None = None

    def start(self, niceness: int) -> None:
        self._pid, connection = TEMPLATE.fork(niceness)
        self._incoming, self._outgoing = connection.makefile("rb"), connection.makefile("wb")
        self.memory, self._connection = MemoryWatch(self._pid), connection

    @property
    def alive(self) -> bool:
        if not (connection := self._connection) or (descriptor := connection.fileno()) < 0:
            return False
        hang_ups = select.poll()
        hang_ups.register(descriptor, select.POLLHUP)
        return not hang_ups.poll(0)

    def exchange(self, message: object, on_progress: OnProgress | None) -> tuple[str, Any]:
        try:
            _Pickler(self._outgoing, pickle.HIGHEST_PROTOCOL).dump(message)
            self._outgoing.flush()
            kind, value = pickle.load(self._incoming)
            while kind == "progress" and on_progress is not None:
                on_progress(value)
                kind, value = pickle.load(self._incoming)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise death(self.close()) from None
        return kind, value

    def kill(self) -> None:
        if self.alive:
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)

    def close(self) -> int:
        """Returns the exit code, unless it was closed before or never started."""
        self.kill()  # It may have been starting when it was given up.
        connection, self._connection = self._connection, None
        if connection is None:
            return 0
        for end in self._incoming, self._outgoing, connection:
            with suppress(OSError):  # Closing sends what is left.
                end.close()
        return TEMPLATE.reap(self._pid)
