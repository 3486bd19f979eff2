"""One serving process: the service and its HTTP server, started and stopped together."""

import asyncio
import signal
import socket

import uvicorn

from service.monitoring.counters import Counters
from service.operations.service import Service
from service.server.app import create_app
from service.server.connection import Connection
from service.server.supervisor import STOP_SIGNALS, Slot
from service.settings import Settings

# Under the ten seconds that Docker allows before it kills.
DRAIN_SECONDS = 8


class Server(uvicorn.Server):
    def __init__(self, service: Service, slot: Slot, counters: Counters) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(service, counters),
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
        self._service, self._slot = service, slot

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets if self._slot.is_alone else [])
        self._slot.announce("starting")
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
            self._slot.announce("ready")


def work(settings: Settings, listener: socket.socket, slot: Slot, counters: Counters) -> None:
    counters.worker = slot.number
    server = Server(Service(settings, runs_jobs=slot.number == 0), slot, counters)
    # After an orderly stop uvicorn raises the signal again, which would end us with a failure status.
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, server.handle_exit)
    server.run([listener])
    if server.failure is not None:
        raise server.failure
