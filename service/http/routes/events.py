"""The route that streams a model's progress."""

from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.responses import StreamingResponse

from service.http.problems import documented
from service.http.queries import STRICT
from service.operations import following, models
from service.operations.service import Service
from service.schemas import ModelState

EVENTS = "text/event-stream"
EVENT = {
    "description": "Each event. Its `data` is JSON, with the model's `id`, `status`, `progress` and `error`.",
    "type": "object",
    "properties": {
        "data": {"type": "string", "contentMediaType": "application/json"},
        "id": {"type": "string", "description": "`end`, on the event that ends the training."},
    },
    "required": ["data"],
}
FIELDS = {"id", "status", "progress", "error"}
# Or a proxy would hold the events back until the last.
UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get(
        "/models/{id}/events",
        dependencies=STRICT,
        response_class=Response,
        responses={
            200: {"content": {EVENTS: {"schema": EVENT}}},
            204: {"description": "The client has had the last event."},
        }
        | documented(404, 422, 503),
    )
    async def follow_training(id: str, last_event_id: Annotated[str, Header()] = "") -> Response:
        """Server-sent events with the model's `status`, `progress` and `error`, until its training ends."""
        # A browser reconnects to every stream that closes, until it gets a 204. Only the last event has an id.
        if last_event_id and await following.has_ended(service, id):
            return Response(status_code=204, headers=UNBUFFERED)
        states = following.states(service, await models.describe(service, id, 0))
        return StreamingResponse((_event(state) async for state in states), headers=UNBUFFERED, media_type=EVENTS)


def _event(state: ModelState) -> str:
    last_line = "" if state.status in following.UNFINISHED else "id: end\n"
    return f"data: {state.model_dump_json(include=FIELDS)}\n{last_line}\n"
