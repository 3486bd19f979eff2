"""The route that must be fastest."""

import asyncio
import json

from fastapi import APIRouter, Request, Response

from service.api.bodies import header, is_multipart, read_body, received
from service.api.openapi import documented_body
from service.api.problems import documented
from service.operations import predict as operation
from service.operations.service import Service
from service.schemas import Prediction, PredictRequest, PredictSettings
from service.work.answers import Answer, as_csv, as_json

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


def add_routes(router: APIRouter, service: Service) -> None:
    async def predict(request: Request) -> Response:
        """Predict a label for each row. `Accept: text/csv` returns a table."""
        wants_csv = b"text/csv" in header(request, b"accept").lower().partition(b"application/json")[0]
        may_see_rows = PREDICT_ONLY not in request.scope
        # A file needs `model_id` beside it, so anything else is JSON.
        if request.scope["query_string"] or is_multipart(request):
            async with received(request, service) as sent:
                answer = await operation.predict(service, sent, wants_csv, may_see_rows)
        else:
            body = await read_body(request, service.settings.max_body_bytes)
            answer = await operation.predict(service, body, wants_csv, may_see_rows)
        if wants_csv:
            return Response(await asyncio.to_thread(as_csv, answer), 200, _csv_headers(answer), "text/csv")
        return _JsonResponse(as_json(answer))

    router.add_api_route(
        "/predict",
        predict,
        methods=["POST"],
        response_model=Prediction,
        responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
        | documented(400, 404, 409, 413, 422, 503),
        openapi_extra=documented_body(PredictRequest, PredictSettings),
    )


def _csv_headers(answer: Answer) -> dict[str, str]:
    headers = {"SVM-Model-Id": answer["model_id"]}
    if warnings := answer.get("warnings"):
        headers["SVM-Warnings"] = json.dumps(warnings[:MOST_WARNINGS_IN_HEADER])
    return headers
