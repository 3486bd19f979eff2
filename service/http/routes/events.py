"""The route that streams a model's progress."""

from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import StreamingResponse

from service.http.problems import documented
from service.http.queries import STRICT
from service.operations import follow
from service.operations.service import Service
from service.schemas import ModelState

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
RESPONSES: dict[int | str, dict[str, Any]] = {
    **documented(404, 422, 503),
    200: {"content": {EVENTS: {"schema": EVENT}}},
    204: {"description": "The client has had the last event."},
}
FIELDS = {"id", "status", "progress", "error"}
# Or a proxy would hold the events back until the last.
UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get("/models/{id}/events", dependencies=STRICT, response_class=Response, responses=RESPONSES)
    async def follow_training(request: Request, id: str, last_event_id: Annotated[str, Header()] = "") -> Response:
        """Server-sent events with the model's `status`, `progress` and `error`, until its training ends."""
        # A browser reconnects to every stream that closes, until it gets a 204. Only the last event has an id.
        if last_event_id and await follow.has_ended(service, id):
            return Response(status_code=204, headers=UNBUFFERED)
        states = follow.states(service, await follow.describe(service, id))
        # Only a client that names this type knows the protocol. A script may take every line for `data`.
        last_id = "id: end\n" if EVENTS in request.headers.get("accept", "").lower() else ""
        events = (_event(state, last_id) async for state in states)
        return StreamingResponse(events, headers=UNBUFFERED, media_type=EVENTS)


def _event(state: ModelState, last_id: str) -> str:
    return f"data: {state.model_dump_json(include=FIELDS)}\n{'' if state.status in follow.UNFINISHED else last_id}\n"
