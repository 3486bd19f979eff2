"""The parent of `--workers N`. It starts the workers, replaces one that dies, and stops them all together.

uvicorn's own parent keeps the port open while its workers drain, leaves them running if it is killed, and cannot give
them a server that answers waiting requests before it drains.
"""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from multiprocessing.context import ForkProcess
from typing import Any

from service.errors import CannotStart

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
POLL_SECONDS = 0.1
# Between one worker's death and the next start, so that a lasting fault does not take a whole core.
RESPITE_SECONDS = 1.0
# Well past a worker's own limit on draining.
STOP_SECONDS = 25

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Slot:
    """A worker's place among the others."""

    number: int
    # While no other can answer, a worker listens before it is warm, so that probes get answers.
    is_alone: bool
    announce: Callable[[str], None]  # That it is "starting", and then "ready".


@dataclass
class Worker:
    process: ForkProcess
    link: Connection
    is_ready: bool = False


class Supervisor:
    """Workers are forks of this process, which has no other thread and none of the large libraries."""

    def __init__(
        self, n_workers: int, listener: socket.socket, work: Callable[[Slot], None], announce: Callable[[str], None]
    ) -> None:
        self._n_workers, self._listener, self._work, self._announce = n_workers, listener, work, announce
        self._workers: dict[int, Worker] = {}
        self._next_start = 0.0
        self._has_served = self._was_ready = self._should_stop = False

    def run(self) -> None:
        for stop_signal in STOP_SIGNALS:
            signal.signal(stop_signal, self._ask_to_stop)
        try:
            while not self._should_stop:
                self._fill_slots()
                numbers: dict[Any, int] = {worker.link: number for number, worker in self._workers.items()}
                for link in wait(numbers, POLL_SECONDS):
                    self._hear(numbers[link])
        finally:
            self._stop()

    def _ask_to_stop(self, *_: object) -> None:
        self._should_stop = True

    def _fill_slots(self) -> None:
        # The first compiles and sets up the data folder; the others find that done.
        for number in range(self._n_workers if self._has_served else 1):
            if number not in self._workers and time.monotonic() >= self._next_start:
                link, workers_end = Pipe()
                self._workers[number] = Worker(ForkProcess(target=self._be_worker, args=(number, workers_end)), link)
                with workers_end:
                    self._workers[number].process.start()

    def _be_worker(self, number: int, link: Connection) -> None:
        os.setpgid(0, 0)  # In a group of its own, it hears of Ctrl+C only through the supervisor.
        for stop_signal in STOP_SIGNALS:
            signal.signal(stop_signal, signal.SIG_DFL)
        for worker in self._workers.values():
            worker.link.close()

        def tell(message: object) -> None:
            with suppress(ConnectionError):
                link.send(message)

        def stop_when_the_link_closes() -> None:
            """As it does however the supervisor ends."""
            link.poll(None)
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_when_the_link_closes, daemon=True).start()
        try:
            self._work(Slot(number, not self._has_served, tell))
        except CannotStart as error:
            tell(error)

    def _hear(self, number: int) -> None:
        worker = self._workers[number]
        try:
            message = worker.link.recv()
        except (EOFError, OSError):
            self._reap(number)
            return
        if isinstance(message, CannotStart):
            if not self._was_ready:
                raise message
            log.error("Worker %d cannot start. %s", number, message)
        elif message == "ready":
            worker.is_ready = self._has_served = True
            if not self._was_ready and sum(one.is_ready for one in self._workers.values()) == self._n_workers:
                self._was_ready = True
                self._announce(message)
        elif not self._has_served:
            self._announce(message)

    def _reap(self, number: int) -> None:
        worker = self._workers.pop(number)
        worker.link.close()
        worker.process.join()
        status = worker.process.exitcode
        if self._should_stop:  # A service manager signals us and the workers at once.
            return
        if not self._was_ready:
            raise CannotStart(f"Worker {number} ended with status {status} during the start. See the log above.")
        log.warning("Worker %d ended with status %d, and will be replaced.", number, status)
        self._next_start = time.monotonic() + RESPITE_SECONDS

    def _stop(self) -> None:
        self._listener.close()  # Or new connections would queue for nobody.
        for worker in self._workers.values():
            worker.link.close()
        deadline = time.monotonic() + STOP_SECONDS
        for worker in self._workers.values():
            worker.process.join(max(0, deadline - time.monotonic()))
            worker.process.kill()
