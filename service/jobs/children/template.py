"""The server's handle on its template: a warm process that does no work, of which every child is a fork.

So a child starts in milliseconds, when it is first needed, and shares the memory of the libraries and the compiled
code. multiprocessing's fork server would need a writable folder, which a read-only server must do without.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from service.errors import ProcessDied


class Template:
    """Only `start` and `stop` return at once. The rest wait until the template is warm."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._warm_ups: tuple[str, ...] = ()
        self._turn = threading.Lock()

    @cached_property
    def _lifeline(self) -> int:
        """The template and its forks end when this pipe's other end closes, as it does however the server ends."""
        return os.pipe()[0]

    def start(self, *warm_ups: str) -> None:
        """Each is a function for the template to run first, named as `module:function`."""
        self._warm_ups, (self._orders, its_end) = warm_ups, socket.socketpair()
        with its_end:
            # -P keeps the working folder off the import path. In a group of its own, Ctrl+C passes it by.
            command = [sys.executable, "-P", "-m", "service.jobs.children.main", str(its_end.fileno()), *warm_ups]
            self._process = subprocess.Popen(
                command, stdin=self._lifeline, pass_fds=[its_end.fileno()], process_group=0
            )

    def warm_up(self, *warm_ups: str) -> None:
        """Wait for those that it was started with, and then for these."""
        with self._turn:
            self._order("warm", *warm_ups)
            self._warm_ups += warm_ups

    def fork(self, niceness: int) -> tuple[int, socket.socket]:
        """The new child's process id, and the connection to it. A template that has died is replaced."""
        with self._turn:
            try:
                self._order("warm")
            except ProcessDied:
                self.start(*self._warm_ups)
            ours, childs_end = socket.socketpair()
            with ours, childs_end:
                return self._order("fork", niceness, sockets=[childs_end.fileno()]), ours.dup()

    def reap(self, pid: int) -> int:
        """A child's exit code. Until this is asked, its id is given to no other process."""
        with self._turn, suppress(ProcessDied):
            return self._order("reap", pid)
        return -signal.SIGKILL

    def stop(self) -> None:
        """Also frees the threads that wait for it."""
        self._warm_ups = ()
        if process := self._process:
            process.kill()
            process.wait()

    def _order(self, verb: str, *arguments: object, sockets: Sequence[int] = ()) -> int:
        if (process := self._process) is None:
            raise ProcessDied("The server has not started its children's template.")
        with suppress(OSError, ValueError):
            socket.send_fds(self._orders, [json.dumps([verb, *arguments]).encode()], sockets)
            return int(self._orders.recv(32))
        self._orders.close()
        raise death(process.wait())


TEMPLATE = Template()


def death(exit_code: int) -> ProcessDied:
    if exit_code == -signal.SIGKILL:
        return ProcessDied(
            "The process working on this data was killed (SIGKILL), most likely for want of memory. "
            "Send fewer rows, or give the server more memory."
        )
    how = f"on signal {-exit_code}" if exit_code < 0 else f"with exit code {exit_code}"
    return ProcessDied(f"The process working on this data ended {how}. See the server's log, and try again.")
