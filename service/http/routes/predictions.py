"""The routes that predict: `/predict`, which must be the fastest of all, and an evaluation."""

import json
from typing import Any

from fastapi import APIRouter, Request, Response

from service.http.bodies import header, is_multipart, read_body, received
from service.http.middleware.policies import PREDICT_ONLY
from service.http.negotiation import ANYTHING, CSV, JSON, preferred
from service.http.openapi import documented, documented_body
from service.http.responses import in_parts
from service.operations import predict as operation
from service.operations.evaluate import evaluate as evaluate_model
from service.operations.service import Service
from service.schemas import EvaluateRequest, Prediction, PredictRequest, PredictSettings
from svm_core.workflows.options import EvaluateSettings

# Clients and proxies refuse long headers.
MOST_WARNINGS_IN_HEADER = 5


class _JsonResponse(Response):
    """Without the general one's search of its headers."""

    status_code, background = 200, None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]


def add_routes(router: APIRouter, service: Service) -> None:
    @router.post(
        "/predict",
        response_model=Prediction,
        responses={200: {"content": {CSV: {"schema": {"type": "string"}}}}} | documented(404, 409),
        openapi_extra=documented_body(PredictRequest, PredictSettings),
    )
    async def predict(request: Request) -> Response:
        """Predict a label for each row. `Accept: text/csv` returns a table."""
        accept = header(request, b"accept")
        wants_csv = accept not in ANYTHING and preferred(accept, (JSON, CSV)) == CSV
        may_see_rows = PREDICT_ONLY not in request.scope
        # A file needs `model_id` beside it, so anything else is JSON.
        if request.scope["query_string"] or is_multipart(request):
            async with received(request, service) as payload:
                written = await operation.predict(service, payload, wants_csv, may_see_rows)
        else:
            body = await read_body(request, service.settings.max_body_bytes)
            written = await operation.predict(service, body, wants_csv, may_see_rows)
        if isinstance(written, bytes):
            return _JsonResponse(written)
        headers = {"SVM-Model-Id": written.model_id} if wants_csv else {}
        if wants_csv and written.warnings:
            headers["SVM-Warnings"] = json.dumps(written.warnings[:MOST_WARNINGS_IN_HEADER])
        return in_parts(service, written.parts, headers, CSV if wants_csv else JSON)

    @router.post(
        "/models/{id}/evaluate",
        responses=documented(404, 409),
        openapi_extra=documented_body(EvaluateRequest, EvaluateSettings),
    )
    async def evaluate(id: str, request: Request) -> dict[str, Any]:
        """Score a model on labelled rows."""
        async with received(request, service) as payload:
            return await evaluate_model(service, id, payload)
