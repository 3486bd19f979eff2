"""The program that a child process runs: it calls the functions that the server sends it, one by one."""

import logging
import os
import pickle
import queue
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from service import logs
from service.errors import InternalError, OutOfMemory
from service.jobs.imports import import_for_good
from svm_core.errors import SvmError

PROGRESS_SECONDS = 0.1


class Link:
    """The socket to the server. This process ends when it closes, however the server ended."""

    def __init__(self) -> None:
        self._connection = Connection(0)
        self._sending = threading.Lock()
        self._next_progress = 0.0
        self.calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: str, value: object) -> None:
        with self._sending, suppress(ConnectionError):
            self._connection.send((kind, value))

    def send_progress(self, progress: float) -> None:
        if (now := time.monotonic()) >= self._next_progress:
            self._next_progress = now + PROGRESS_SECONDS
            self.send("progress", float(progress))

    def _listen(self) -> None:
        try:
            while True:
                self.calls.put(self._connection.recv_bytes())
        finally:
            os._exit(1)


def volunteer_for_the_oom_killer() -> None:
    with suppress(OSError):  # Linux only: when memory runs out, this process goes first.
        Path("/proc/self/oom_score_adj").write_text("1000")


def answer_next_call(link: Link) -> None:
    try:
        function, args, reports_progress = pickle.loads(link.calls.get())
        result = function(*args, on_progress=link.send_progress) if reports_progress else function(*args)
        link.send("result", result)
    except SvmError as error:
        link.send("error", error)
    except MemoryError:
        link.send("error", OutOfMemory("The server ran out of memory. Send fewer rows, or give it more."))
    except Exception:
        logging.getLogger("service.child").exception("A child's work failed.")
        link.send("error", InternalError.logged())


if __name__ == "__main__":
    volunteer_for_the_oom_killer()
    logs.set_up()
    link = Link()
    import_for_good(*sys.argv[1:])
    while True:
        answer_next_call(link)
