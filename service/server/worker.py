"""One serving process: the service and its HTTP server, started and stopped together."""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection as Link

import uvicorn

from service.errors import CannotStart
from service.monitoring import logs
from service.monitoring.counters import Counters
from service.operations.service import Service
from service.server.app import create_app
from service.server.connection import Connection
from service.server.supervisor import Slot
from service.settings import Settings

# Under the ten seconds that Docker allows before it kills.
DRAIN_SECONDS = 8


class Server(uvicorn.Server):
    def __init__(self, service: Service, slot: Slot, announce: Callable[[str], None]) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(service, Counters(slot.counters, slot.number)),
                http=Connection,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=DRAIN_SECONDS,
            )
        )
        self.failure: Exception | None = None
        self._service, self._slot, self._announce = service, slot, announce

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets if self._slot.is_alone else [])
        self._announce("starting")
        self._starting = asyncio.create_task(self._start_service(sockets))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._starting.cancel()
        self._service.drain()
        await super().shutdown(sockets)
        await self._service.stop()

    async def _start_service(self, sockets: list[socket.socket] | None) -> None:
        try:
            await self._service.start()
            if not self._slot.is_alone:
                await super().startup(sockets)
        except Exception as error:
            if not self.should_exit:  # A service manager's signal ends our children too.
                self.failure = error
            self.should_exit = True
        else:
            self._announce("ready")


def work(settings: Settings, listener: socket.socket, announce: Callable[[str], None], slot: Slot) -> None:
    server = Server(Service(settings, runs_jobs=slot.number == 0), slot, announce)
    # After an orderly stop uvicorn raises the signal again, which would end us with a failure status.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, server.handle_exit)
    server.run([listener])
    if server.failure is not None:
        raise server.failure


def work_for_supervisor() -> None:
    link = Link(0)
    settings, descriptor, slot = link.recv()

    def tell(message: object) -> None:
        with suppress(ConnectionError):
            link.send(message)

    def stop_when_the_link_closes() -> None:
        """As it does however the supervisor ends."""
        link.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_when_the_link_closes, daemon=True).start()
    logs.set_up()
    try:
        work(settings, socket.socket(fileno=descriptor), tell, slot)
    except CannotStart as error:
        tell(error)


if __name__ == "__main__":
    work_for_supervisor()
