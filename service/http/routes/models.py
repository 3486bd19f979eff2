"""The routes that train, show and delete models."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from service.errors import ModelNotFound
from service.http.bodies import header, received
from service.http.openapi import documented_body
from service.http.problems import documented, refusal
from service.http.queries import STRICT
from service.operations import models, predict
from service.operations.service import Service
from service.schemas import MAX_WAIT_SECONDS, EvaluateRequest, ModelInfo, Page, Status, TrainRequest, TrainSettings
from service.storage.catalogue.summaries import ListedModel
from svm_core.model.summary import SupportVector, TraceStep
from svm_core.workflows.options import EvaluateSettings

Cursor = Annotated[int | None, Query(ge=0, le=2**62, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most items on a page.")]
Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for training to end.")]
TagFilters = Annotated[
    list[str] | None, Query(max_length=100, description="`name` or `name:value`. Repeat it to ask for all.")
]
IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text. Sending the request again under it returns the same model.",
    "schema": {"type": "string"},
}


async def model_answer(service: Service, model: ModelInfo, status: int = 200) -> Response:
    return Response(await models.as_json(service, model), status, media_type="application/json")


async def made_answer(service: Service, request: Request, model: ModelInfo) -> Response:
    response = await model_answer(service, model, 201 if model.status == "ready" else 202)
    response.headers["Location"] = f"{request.scope['root_path']}/models/{model.id}"
    return response


def add_routes(router: APIRouter, service: Service) -> None:
    train_body = documented_body(TrainRequest, TrainSettings)

    @router.post(
        "/train",
        status_code=201,
        response_model=ModelInfo,
        response_description="Trained within `wait`",
        responses={202: {"model": ModelInfo, "description": "Accepted; follow `Location`"}}
        | documented(400, 403, 404, 413, 422, 429, 503),
        openapi_extra=train_body | {"parameters": [*train_body["parameters"], IDEMPOTENCY_KEY]},
    )
    async def train(request: Request) -> Response:
        """Train a model on labelled rows, and store it."""
        key = header(request, b"idempotency-key").strip()
        await models.check_room(service, key)
        async with received(request, service) as sent:
            model = await models.train(service, sent, key)
        if model.error is not None:
            # A refusal leaves nothing behind, unless the record is the only way left to learn of it,
            # or a request under the same key may be waiting on it.
            if not key and not await request.is_disconnected():
                with suppress(ModelNotFound):
                    await models.delete(service, model.id)
            return refusal(request.scope, model.error.code, model.error.detail)
        return await made_answer(service, request, model)

    @router.get("/models", dependencies=STRICT, responses=documented(422, 503))
    async def list_models(
        status: Status | None = None, tag: TagFilters = None, cursor: Cursor = None, limit: Limit = 100
    ) -> Page[ListedModel]:
        """The models, newest first. A large one is listed without its largest fields."""
        return await models.page(service, status, tag or (), cursor, limit)

    @router.get("/models/{id}", dependencies=STRICT, response_model=ModelInfo, responses=documented(404, 422, 503))
    async def get_model(id: str, wait: Wait = 0) -> Response:
        """A model's status and, once it is ready, what training found."""
        return await model_answer(service, await models.describe(service, id, wait))

    @router.delete("/models/{id}", dependencies=STRICT, status_code=204, responses=documented(403, 404, 409, 422, 503))
    async def delete_model(id: str) -> None:
        """Delete a model, and stop its training if that is under way. No alias may point at it."""
        await models.delete(service, id)

    @router.post(
        "/models/{id}/evaluate",
        responses=documented(400, 404, 409, 413, 422, 503),
        openapi_extra=documented_body(EvaluateRequest, EvaluateSettings),
    )
    async def evaluate(id: str, request: Request) -> dict[str, Any]:
        """Score a model on labelled rows."""
        async with received(request, service) as sent:
            return await predict.evaluate(service, id, sent)

    @router.get("/models/{id}/support-vectors", dependencies=STRICT, responses=documented(404, 409, 422, 503))
    async def list_support_vectors(id: str, cursor: Cursor = None, limit: Limit = 100) -> Page[SupportVector]:
        """The training rows that the model rests on."""
        return await models.support_vectors(service, id, cursor or 0, limit)

    @router.get("/models/{id}/trace", dependencies=STRICT, responses=documented(404, 409, 422, 503))
    async def list_trace(id: str, cursor: Cursor = None, limit: Limit = 100) -> Page[TraceStep]:
        """The steps that a textbook solver took."""
        return await models.trace(service, id, cursor or 0, limit)
