"""The route that must be fastest."""

import orjson
from fastapi import APIRouter, Request, Response

from service.api.bodies import LeanRoute, documented_body, read_body
from service.api.problems import documented
from service.operations import predict as operation
from service.operations.service import Service
from service.schemas import Prediction, PredictRequest


def add_routes(router: APIRouter, service: Service) -> None:
    async def predict(request: Request) -> Response:
        """Predict a label for each row."""
        answer = await operation.predict(service, await read_body(request, service.settings.max_body_bytes))
        return Response(
            orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
        )

    router.add_api_route(
        "/predict",
        predict,
        methods=["POST"],
        route_class_override=LeanRoute,
        response_model=Prediction,
        responses=documented(400, 404, 409, 413, 422, 503),
        openapi_extra=documented_body(PredictRequest),
    )
