"""Responses that several routes give."""

import asyncio
from contextlib import suppress

from fastapi import Response
from starlette.types import Receive, Scope, Send

from service.jobs.limits.memory import require_room
from service.operations.service import Service
from service.work.parse_cost import LARGE_BYTES


class LongResponse(Response):
    """Each part is let go of once it is sent, and all of them if the client stops reading."""

    def __init__(self, parts: list[bytes], headers: dict[str, str], media_type: str, patience: float) -> None:
        if (n_bytes := sum(map(len, parts))) > LARGE_BYTES:
            require_room(n_bytes)  # It is held for as long as its client takes to read it.
        super().__init__(None, 200, headers | {"Content-Length": str(n_bytes)}, media_type)
        self._parts, self._patience = parts, patience

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        self._parts.reverse()
        with suppress(TimeoutError):
            while self._parts:
                part = self._parts.pop()
                async with asyncio.timeout(self._patience):
                    await send({"type": "http.response.body", "body": part, "more_body": bool(self._parts)})
                await asyncio.sleep(0)  # Only now does the connection learn how much is waiting.


def in_parts(service: Service, parts: list[bytes], headers: dict[str, str], media_type: str) -> Response:
    if len(parts) == 1:
        return Response(parts[0], 200, headers, media_type)
    return LongResponse(parts, headers, media_type, service.settings.upload_stall_seconds)
