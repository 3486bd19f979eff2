"""The Open Inference Protocol, under /v2. `problems.refusal` gives its errors their shape."""

import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from service.http.bodies import header, read_body
from service.http.negotiation import JSON
from service.http.responses import in_parts
from service.operations import infer as operation
from service.operations.service import Service
from service.work.v2 import messages
from service.work.v2.compression import ENCODINGS, Body
from service.work.v2.exchange import JSON_LENGTH

Endpoint = Callable[[Request], Awaitable[BaseModel | Response]]

BINARY = "application/octet-stream"
WITH_BINARY_TENSORS = {
    "schema": {"type": "string", "format": "binary", "description": "The JSON, then each binary tensor's bytes."}
}
JSON_LENGTH_HEADER = {
    "description": "If binary tensors follow the JSON: its length in bytes.",
    "schema": {"type": "integer", "minimum": 1},
}
PATH_PARAMETERS = {"name": "A model's id, or an alias.", "version": "The id that the name stands for."}


def add_routes(router: APIRouter, service: Service) -> None:
    about_server = messages.ServerMetadata(version=version("svm-service"))

    async def server_metadata(request: Request) -> BaseModel:
        """The server's name, its version and the protocol's extensions that it has."""
        return about_server

    async def server_live(request: Request) -> BaseModel:
        """Answers for as long as the process does."""
        return messages.ServerLiveness()

    async def server_ready(request: Request) -> BaseModel:
        """503 while the server is starting or stopping."""
        service.check_ready()
        return messages.ServerReadiness()

    async def model_metadata(request: Request) -> BaseModel:
        """The tensors that a model takes and gives."""
        return await operation.describe(service, *_name_and_version(request))

    async def model_ready(request: Request) -> BaseModel:
        """200 only if the model can predict now."""
        await operation.versioned_model(service, *_name_and_version(request))
        return messages.ModelReadiness(name=request.path_params["name"])

    async def infer(request: Request) -> Response:
        """Predict for each row. The first output is the prediction."""
        body = await read_body(request, service.settings.max_body_bytes)
        encoding = header(request, b"content-encoding").decode("latin-1").strip().lower()
        json_length = header(request, JSON_LENGTH.lower().encode()).decode("latin-1").strip()
        reply = await operation.infer(service, *_name_and_version(request), Body(body, encoding, json_length))
        headers, media_type = ({JSON_LENGTH: str(reply.json_length)}, BINARY) if reply.json_length else ({}, JSON)
        return in_parts(service, reply.parts, headers, media_type)

    _add(router, "GET", "/v2", server_metadata, messages.ServerMetadata)
    _add(router, "GET", "/v2/health/live", server_live, messages.ServerLiveness)
    _add(router, "GET", "/v2/health/ready", server_ready, messages.ServerReadiness, 503)
    for model in "/v2/models/{name}", "/v2/models/{name}/versions/{version}":
        _add(router, "GET", model, model_metadata, messages.ModelMetadata, 404, 409, 503)
        _add(router, "GET", f"{model}/ready", model_ready, messages.ModelReadiness, 404, 409, 503)
        _add(router, "POST", f"{model}/infer", infer, messages.InferenceResponse, 400, 404, 409, 413, 503)


def _name_and_version(request: Request) -> tuple[str, str | None]:
    return request.path_params["name"], request.path_params.get("version")


def _add(
    router: APIRouter, method: str, path: str, endpoint: Endpoint, answer: type[BaseModel], *statuses: int
) -> None:
    responses: dict[int | str, dict[str, Any]] = {
        status: {"description": HTTPStatus(status).phrase, "model": messages.InferenceError} for status in statuses
    }
    parameters: list[dict[str, Any]] = [
        {"name": name, "in": "path", "required": True, "description": text, "schema": {"type": "string"}}
        for name, text in PATH_PARAMETERS.items()
        if f"{{{name}}}" in path
    ]
    described: dict[str, Any] = {"parameters": parameters}
    if method == "POST":
        content = {"application/json": {"schema": _inlined(messages.InferenceRequest)}, BINARY: WITH_BINARY_TENSORS}
        described["requestBody"] = {"required": True, "content": content}
        parameters.append({"name": JSON_LENGTH, "in": "header", **JSON_LENGTH_HEADER})
        parameters.append({"name": "Content-Encoding", "in": "header", "schema": {"enum": list(ENCODINGS)}})
        responses[200] = {"content": {BINARY: WITH_BINARY_TENSORS}, "headers": {JSON_LENGTH: JSON_LENGTH_HEADER}}
    router.add_api_route(
        path,
        endpoint,
        methods=[method],
        name=f"v2_{endpoint.__name__}" + "_by_version" * ("{version}" in path),
        tags=["Open Inference Protocol"],
        response_model=answer,
        responses=responses,
        openapi_extra=described,
    )


def _inlined(model: type[BaseModel]) -> Any:
    """Its JSON schema with no references: FastAPI lists only the schemas that it handles itself."""
    schema = model.model_json_schema(ref_template="{model}")
    definitions = schema.pop("$defs")

    def resolved(node: dict[str, Any]) -> Any:
        return json.loads(json.dumps(definitions[node["$ref"]]), object_hook=resolved) if "$ref" in node else node

    return json.loads(json.dumps(schema), object_hook=resolved)
