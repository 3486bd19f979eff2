"""The routes that train, import, show, follow and delete models."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from service.http.bodies import received
from service.http.negotiation import JSON
from service.http.openapi import documented, documented_body
from service.http.queries import STRICT, Cursor, Limit
from service.operations import show, transfer
from service.operations.service import Service
from service.operations.train import train as train_model
from service.operations.transfer import RANGE_FILE, ImportSettings
from service.schemas import MAX_WAIT_SECONDS, ModelInfo, Page, Status, TrainRequest, TrainSettings
from service.storage.catalogue.summaries import ListedModel

Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for training to end.")]
TagFilters = Annotated[
    list[str] | None, Query(max_length=100, description="`name` or `name:value`. Repeat it to ask for all.")
]
Key = Annotated[str, Header(alias="Idempotency-Key", description="Any unique text. A repeat returns the same model.")]
IMPORT = documented_body(None, ImportSettings, file="Our own model file, or LIBSVM's.", range=RANGE_FILE)
EVENTS = "text/event-stream"
EVENT = {
    "description": "Each event. Its `data` is JSON, with the model's `id`, `status`, `progress` and `error`.",
    "type": "object",
    "properties": {
        "data": {"type": "string", "contentMediaType": "application/json"},
        "id": {"type": "string", "description": f"`end`, on the last event, if `Accept` names `{EVENTS}`."},
    },
    "required": ["data"],
}
EVENT_RESPONSES: dict[int | str, dict[str, Any]] = {
    **documented(404),
    200: {"content": {EVENTS: {"schema": EVENT}}},
    204: {"description": "The client has had the last event."},
}
# Or a proxy would hold the events back until the last.
UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def add_routes(router: APIRouter, service: Service) -> None:
    @router.post(
        "/train",
        status_code=201,
        response_model=ModelInfo,
        response_description="Trained within `wait`",
        responses={202: {"model": ModelInfo, "description": "Accepted; follow `Location`"}} | documented(404),
        openapi_extra=documented_body(TrainRequest, TrainSettings, validation="A second file to score on, or a share."),
    )
    async def train(request: Request, key: Key = "") -> Response:
        """Train a model on labelled rows, and store it."""
        model = await train_model(service, received(request, service), key.encode("latin-1"), request.is_disconnected)
        return await _created(service, request, model)

    @router.post("/models", status_code=201, response_model=ModelInfo, responses=documented(), openapi_extra=IMPORT)
    async def import_model(request: Request) -> Response:
        """Store a model from our own file, or from LIBSVM's."""
        service.check_writable()
        async with received(request, service) as payload:
            model_id = await transfer.import_model(service, payload)
        return await _created(service, request, await show.describe(service, model_id))

    @router.get("/models", dependencies=STRICT, responses=documented())
    async def list_models(
        status: Status | None = None, tag: TagFilters = None, cursor: Cursor = None, limit: Limit = 100
    ) -> Page[ListedModel]:
        """The models, newest first. A large one is listed without its largest fields."""
        return await asyncio.to_thread(service.store.catalogue.page, status, tag or (), cursor, limit)

    @router.get("/models/{id}", dependencies=STRICT, response_model=ModelInfo, responses=documented(404))
    async def get_model(id: str, wait: Wait = 0) -> Response:
        """A model's status and, once it is ready, what training found."""
        return Response(await show.as_json(service, await show.describe(service, id, wait)), media_type=JSON)

    @router.get("/models/{id}/events", dependencies=STRICT, response_class=Response, responses=EVENT_RESPONSES)
    async def follow_training(request: Request, id: str, last_event_id: Annotated[str, Header()] = "") -> Response:
        """Server-sent events with the model's `status`, `progress` and `error`, until its training ends."""
        # A browser reconnects to every stream that closes, until it gets a 204. Only the last event has an id.
        if last_event_id and await show.has_ended(service, id):
            return Response(status_code=204, headers=UNBUFFERED)
        states = show.states(service, await show.describe(service, id))
        # Only a client that names this type knows the protocol. A script may take every line for `data`.
        last_id = "id: end\n" if EVENTS in request.headers.get("accept", "").lower() else ""
        events = (_event(state, last_id) async for state in states)
        return StreamingResponse(events, headers=UNBUFFERED, media_type=EVENTS)

    @router.delete("/models/{id}", dependencies=STRICT, status_code=204, responses=documented(404, 409))
    async def delete_model(id: str) -> None:
        """Delete a model, and stop its training if that is under way. No alias may point at it."""
        await service.delete_model(id)


async def _created(service: Service, request: Request, model: ModelInfo) -> Response:
    location = {"Location": f"{request.scope['root_path']}/models/{model.id}"}
    return Response(await show.as_json(service, model), 201 if model.status == "ready" else 202, location, JSON)


def _event(state: ModelInfo, last_id: str) -> str:
    data = state.model_dump_json(include={"id", "status", "progress", "error"})
    return f"data: {data}\n{'' if state.status in show.UNFINISHED else last_id}\n"
