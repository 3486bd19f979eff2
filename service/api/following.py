"""The route that streams a model's progress."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from service.api.problems import documented
from service.api.queries import STRICT
from service.operations import following, models
from service.operations.service import Service
from service.schemas import ModelState

EVENTS = "text/event-stream"
EVENT = {
    "description": "Each event. Its `data` is JSON, with the model's `id`, `status`, `progress` and `error`.",
    "type": "object",
    "properties": {"data": {"type": "string", "contentMediaType": "application/json"}},
    "required": ["data"],
}
# Or a proxy would hold the events back until the last.
UNBUFFERED = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get(
        "/models/{id}/events",
        dependencies=STRICT,
        response_class=Response,
        responses={200: {"content": {EVENTS: {"schema": EVENT}}}} | documented(404, 422, 503),
    )
    async def follow_training(id: str) -> Response:
        """Server-sent events with the model's `status`, `progress` and `error`, until its training ends."""
        states = following.states(service, await models.describe(service, id, 0))
        fields = set(ModelState.model_fields) - {"tags", "created_at"}
        events = (f"data: {state.model_dump_json(include=fields)}\n\n" async for state in states)
        return StreamingResponse(events, headers=UNBUFFERED, media_type=EVENTS)
