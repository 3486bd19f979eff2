"""The route that must be fastest."""

import asyncio
import json
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.types import Receive, Scope, Send

from service.http.accepting import ANYTHING, CSV, JSON, preferred
from service.http.bodies import header, is_multipart, read_body, received
from service.http.openapi import documented_body
from service.http.problems import documented
from service.operations import predict as operation
from service.operations.service import Service
from service.schemas import Prediction, PredictRequest, PredictSettings
from service.work.writing import Written

# Clients and proxies refuse long headers.
MOST_WARNINGS_IN_HEADER = 5
# In the scope of a request that came with the predict key.
PREDICT_ONLY = "svm.predict_only"


class _JsonResponse(Response):
    """Without the general one's search of its headers."""

    status_code, background = 200, None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


class LongResponse(Response):
    """Each part is let go of once it is sent, and all of them if the client stops reading."""

    def __init__(self, parts: list[bytes], headers: dict[str, str], media_type: str, patience: float) -> None:
        super().__init__(None, 200, headers | {"Content-Length": str(sum(map(len, parts)))}, media_type)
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


def add_routes(router: APIRouter, service: Service) -> None:
    async def predict(request: Request) -> Response:
        """Predict a label for each row. `Accept: text/csv` returns a table."""
        accept = header(request, b"accept")
        wants_csv = accept not in ANYTHING and preferred(accept, (JSON, CSV)) == CSV
        may_see_rows = PREDICT_ONLY not in request.scope
        # A file needs `model_id` beside it, so anything else is JSON.
        if request.scope["query_string"] or is_multipart(request):
            async with received(request, service) as sent:
                written = await operation.predict(service, sent, wants_csv, may_see_rows)
        else:
            body = await read_body(request, service.settings.max_body_bytes)
            written = await operation.predict(service, body, wants_csv, may_see_rows)
        if isinstance(written, bytes):
            return _JsonResponse(written)
        headers, media_type = (_csv_headers(written), CSV) if wants_csv else ({}, JSON)
        return LongResponse(written.parts, headers, media_type, service.settings.upload_stall_seconds)

    router.add_api_route(
        "/predict",
        predict,
        methods=["POST"],
        response_model=Prediction,
        responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
        | documented(400, 404, 409, 413, 422, 503),
        openapi_extra=documented_body(PredictRequest, PredictSettings),
    )


def _csv_headers(written: Written) -> dict[str, str]:
    headers = {"SVM-Model-Id": written.model_id}
    if written.warnings:
        headers["SVM-Warnings"] = json.dumps(written.warnings[:MOST_WARNINGS_IN_HEADER])
    return headers
