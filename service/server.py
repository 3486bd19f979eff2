"""`svm serve`: the service and its HTTP server, started and stopped together."""

import asyncio
import logging
import signal
import socket
import sys

import uvicorn

from service.app import create_app
from service.connection import Connection
from service.errors import CannotStart
from service.operations.service import Service
from service.settings import Settings

# Under the ten seconds that Docker allows before it kills.
DRAIN_SECONDS = 8


class Server(uvicorn.Server):
    """Listens at once, so that probes get answers while the service warms up."""

    def __init__(self, service: Service, url: str) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(service),
                http=Connection,
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=DRAIN_SECONDS,
            )
        )
        self.failure: Exception | None = None
        self._service = service
        self._url = url

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        _say(f"Starting at {self._url} (the first start compiles the solver, which takes a while)")
        self._starting = asyncio.create_task(self._start_service())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._starting.cancel()
        self._service.drain()
        await super().shutdown(sockets)
        await self._service.stop()

    async def _start_service(self) -> None:
        try:
            await self._service.start()
        except Exception as error:
            self.failure = error
            self.should_exit = True
        else:
            _say(f"Ready at {self._url} (API at /docs, data in {self._service.settings.data_dir})")


def serve(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with _listen(settings.listen_host, settings.listen_port) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        server = Server(Service(settings), url)
        # After an orderly stop uvicorn raises the signal again, which would end us with a failure status.
        for stop_signal in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop_signal, server.handle_exit)
        server.run([listener])
    if server.failure is not None:
        raise server.failure


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise CannotStart(
            f"Cannot listen on {host}:{port}: {cause}. Choose another address with --port or --host."
        ) from None


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
