"""The program that a child process runs: it calls the functions that the server sends it, one by one."""

import logging
import os
import pickle
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from service.collector import import_for_good
from service.errors import InternalError, OutOfMemory
from service.monitoring import logs
from svm_core.errors import SvmError

PROGRESS_SECONDS = 0.1


class Link:
    """The socket to the server. This process ends when the lifeline closes, however the server ended."""

    def __init__(self, lifeline: int) -> None:
        connection = socket.socket(fileno=0)
        self._incoming, self._outgoing = connection.makefile("rb"), connection.makefile("wb")
        self._sending = threading.Lock()
        self._next_progress = 0.0
        threading.Thread(target=self._end_with, args=[lifeline], daemon=True).start()

    def receive(self) -> Any:
        try:
            return pickle.load(self._incoming)
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            os._exit(1)

    def send(self, kind: str, value: object) -> None:
        with self._sending, suppress(ConnectionError):
            pickle.dump((kind, value), self._outgoing, pickle.HIGHEST_PROTOCOL)
            self._outgoing.flush()

    def send_progress(self, progress: float) -> None:
        if (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + PROGRESS_SECONDS
            self.send("progress", float(progress))

    def ask(self, *question: object) -> Any:
        self.send("question", question)
        kind, value = self.receive()
        if kind == "error":
            raise value
        return value

    def _end_with(self, lifeline: int) -> None:
        try:
            os.read(lifeline, 1)
        finally:
            os._exit(1)


def answer_next_call(link: Link) -> None:
    """A failure halfway through a message ends the process, since the rest of the stream would make no sense."""
    function, args, reports_progress, asks = link.receive()
    callbacks: dict[str, object] = {"on_progress": link.send_progress} if reports_progress else {}
    if asks:
        callbacks["ask"] = link.ask
    link.send(*_outcome(partial(function, *args, **callbacks)))


def _outcome(work: Callable[[], object]) -> tuple[str, object]:
    try:
        return "result", work()
    except SvmError as error:
        return "error", error.with_traceback(None)
    except MemoryError:
        return "error", OutOfMemory("The server ran out of memory. Send fewer rows, or give it more.")
    except Exception:
        logging.getLogger("service.child").exception("A child's work failed.")
        return "error", InternalError.logged()


if __name__ == "__main__":
    with suppress(OSError):  # Linux only: when memory runs out, this process goes first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    logs.set_up()
    link = Link(int(sys.argv[1]))
    import_for_good(*sys.argv[2:])
    while True:
        answer_next_call(link)
