"""The program of the template and, once they are forked from it, of the children. See `template` and `child`."""

import json
import logging
import os
import pickle
import pkgutil
import signal
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from service import collector
from service.errors import InternalError, OutOfMemory
from service.monitoring import logs
from svm_core.errors import SvmError

PROGRESS_SECONDS = 0.1


class Link:
    """A child's socket to the server."""

    def __init__(self, connection: socket.socket) -> None:
        self._incoming, self._outgoing = connection.makefile("rb"), connection.makefile("wb")
        self._sending = threading.Lock()
        self._next_progress = 0.0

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


def end_with_the_server() -> None:
    def wait() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def be_a_child(connection: socket.socket, niceness: int) -> None:
    os.nice(niceness)  # While it has one thread, from which the others inherit this.
    with suppress(OSError):  # Linux only: when memory runs out, this process goes first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    end_with_the_server()
    link = Link(connection)
    while True:
        answer_next_call(link)


def warm_up(names: list[str]) -> None:
    for name in names:
        collector.import_for_good(name.partition(":")[0])
        with ThreadPoolExecutor(1) as thread:  # Its scratch buffers go with it.
            if thread.submit(_outcome, pkgutil.resolve_name(name)).result()[0] == "error":
                sys.exit(1)
        collector.tune_for_serving()  # A collection in a child would also copy every page that it searched.


def take_orders(orders: socket.socket) -> None:
    # Our other threads are idle, and both pools, ours and BLAS's, start afresh in a fork.
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
    while (order := socket.recv_fds(orders, 4096, 1))[0]:
        message, descriptors, *_ = order
        answer = 0
        match json.loads(message):
            case "warm", *names:
                warm_up(names)
            case "fork", niceness:
                with socket.socket(fileno=descriptors[0]) as connection:
                    if (answer := os.fork()) == 0:
                        orders.close()
                        be_a_child(connection, niceness)
            case "reap", pid:
                answer = -signal.SIGKILL  # If it was an earlier template's.
                with suppress(ChildProcessError):
                    answer = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        orders.sendall(b"%d" % answer)


if __name__ == "__main__":
    logs.set_up()
    end_with_the_server()
    warm_up(sys.argv[2:])
    with suppress(ConnectionError):  # The server has gone.
        take_orders(socket.socket(fileno=int(sys.argv[1])))
