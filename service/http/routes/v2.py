"""The Open Inference Protocol, under /v2. `problems.refusal` gives its errors their shape."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response

from service.http.bodies import header, read_body
from service.http.negotiation import BINARY, JSON
from service.http.openapi import documented_json
from service.http.responses import in_parts
from service.operations import infer as operation
from service.operations.service import Service
from service.work.v2 import messages
from service.work.v2.requests import ENCODINGS, JSON_LENGTH, Body

TAGS: list[Any] = ["Open Inference Protocol"]
WITH_TENSORS = {
    BINARY: {"schema": {"type": "string", "format": "binary", "description": "The JSON, then each tensor's bytes."}}
}
LENGTH = {"description": "If binary tensors follow the JSON: its bytes.", "schema": {"type": "integer", "minimum": 1}}
PATH_PARAMETERS = [
    {"name": name, "in": "path", "required": True, "description": text, "schema": {"type": "string"}}
    for name, text in (("name", "A model's id, or an alias."), ("version", "The id that the name stands for."))
]
HEADER_PARAMETERS = [
    {"name": JSON_LENGTH, "in": "header", **LENGTH},
    {"name": "Content-Encoding", "in": "header", "schema": {"enum": list(ENCODINGS)}},
]


def add_routes(router: APIRouter, service: Service) -> None:
    about_server = messages.ServerMetadata(version=version("svm-service"))

    @router.get("/v2", tags=TAGS)
    async def v2_server_metadata() -> messages.ServerMetadata:
        """The server's name, its version and the protocol's extensions that it has."""
        return about_server

    @router.get("/v2/health/live", tags=TAGS)
    async def v2_server_live() -> messages.ServerLiveness:
        """Answers for as long as the process does."""
        return messages.ServerLiveness()

    @router.get("/v2/health/ready", tags=TAGS, responses={503: {}})
    async def v2_server_ready() -> messages.ServerReadiness:
        """503 while the server is starting or stopping."""
        service.check_ready()
        return messages.ServerReadiness()

    async def model_metadata(request: Request) -> messages.ModelMetadata:
        """The tensors that a model takes and gives."""
        return await operation.describe(service, **request.path_params)

    async def model_ready(request: Request) -> messages.ModelReadiness:
        """200 only if the model can predict now."""
        name = request.path_params["name"]
        operation.check_version(name, (await service.named_model(name))[0], request.path_params.get("version"))
        return messages.ModelReadiness(name=name)

    async def infer(request: Request) -> Response:
        """Predict for each row. The first output is the prediction."""
        content = await read_body(request, service.settings.max_body_bytes)
        encoding = header(request, b"content-encoding").decode("latin-1").strip().lower()
        json_length = header(request, JSON_LENGTH.lower().encode()).decode("latin-1").strip()
        body = Body(content, "" if encoding == "identity" else encoding, json_length)
        reply = await operation.infer(service, body, **request.path_params)
        headers, media_type = ({JSON_LENGTH: str(reply.json_length)}, BINARY) if reply.json_length else ({}, JSON)
        return in_parts(service, reply.parts, headers, media_type)

    _add_for_models(router, "", model_metadata)
    _add_for_models(router, "/ready", model_ready)
    _add_for_models(router, "/infer", infer)


def _add_for_models(router: APIRouter, ending: str, endpoint: Callable[[Request], Any]) -> None:
    """By name, and by version. Endpoints read their own parameters, which is quicker than FastAPI's way."""
    for by, path, n_parameters in ("", "{name}", 1), ("_by_version", "{name}/versions/{version}", 2):
        responses: dict[int | str, dict[str, Any]] = {404: {}, 409: {}, 503: {}}
        described: dict[str, Any] = {"parameters": PATH_PARAMETERS[:n_parameters]}
        options: dict[str, Any] = {"name": f"v2_{endpoint.__name__}{by}", "tags": TAGS}
        if ending == "/infer":
            described["parameters"] += HEADER_PARAMETERS
            described |= documented_json(messages.InferenceRequest, **WITH_TENSORS)
            responses[200] = {"content": WITH_TENSORS, "headers": {JSON_LENGTH: LENGTH}}
            options |= {"methods": ["POST"], "response_model": messages.InferenceResponse}
        router.add_api_route(
            f"/v2/models/{path}{ending}", endpoint, responses=responses, openapi_extra=described, **options
        )
