"""The OpenAPI entries that FastAPI cannot know: bodies that the routes read themselves, keys and limits."""

from http import HTTPStatus
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from service.forms import value_kinds
from service.http.negotiation import BINARY, JSON
from service.http.problems import MEDIA_TYPE, speaks_v2
from service.operations.playground import Scene
from service.schemas import AliasTarget, EvaluateRequest, PredictRequest, Problem, TrainRequest
from service.work.v2.messages import InferenceError, InferenceRequest

FILE = {"type": "string", "format": "binary", "contentMediaType": BINARY}
DATA_FILE = "CSV, xlsx, Parquet, JSON Lines, LIBSVM, npz and more; gzipped or not."
RAW_BODY = "The same kinds of file, as the whole body. Settings then go in the query."
REFERENCE = "#/components/schemas/{model}"
# Routes refer to these, but FastAPI never handles them.
UNSEEN = TrainRequest, PredictRequest, EvaluateRequest, InferenceRequest, AliasTarget, Scene, Problem, InferenceError


def complete(document: dict[str, Any]) -> None:
    schemas = models_json_schema([(schema, "validation") for schema in UNSEEN], ref_template=REFERENCE)[1]
    document["components"]["schemas"].update(schemas["$defs"])
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        refusal = content_of(InferenceError) if speaks_v2(path) else content_of(Problem, MEDIA_TYPE)
        for operation in operations.values():
            responses = operation["responses"]
            statuses = [int(status) for status in responses if status >= "400"]
            if not path.removeprefix("/v2").startswith("/health/"):
                operation["security"] = [{"key": []}, {}]  # It gives /docs its button. Not every server has a key.
                # The refusals that come before any route.
                statuses += (400, 401, 403, 408, 413, 429) if "requestBody" in operation else (401, 403)
                statuses += [406] * any(JSON in one.get("content", ()) for one in responses.values())
            for status in statuses:
                responses[str(status)] = {"description": HTTPStatus(status).phrase, "content": refusal}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's own errors, and those of any that takes input and uses the service. `complete` fills them in."""
    return {status: {} for status in (*statuses, 422, 503)}


def content_of(schema: type[BaseModel], media_type: str = JSON) -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": REFERENCE.format(model=schema.__name__)}}}


def documented_json(request: type[BaseModel], **other_content: Any) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content_of(request) | other_content}}


def documented_body(request: type[BaseModel] | None, settings: type[BaseModel], **files: str) -> dict[str, Any]:
    """A JSON `request`; or a file with `settings`, as form fields or in the query. `files` describes a form's files."""
    fields = _text_fields(settings)
    form = {"file": FILE | {"description": DATA_FILE}} | fields
    form |= {name: FILE | {"description": text} for name, text in files.items()}
    required = ["file", *(name for name, field in settings.model_fields.items() if field.is_required())]
    content = {
        **(content_of(request) if request else {}),
        "multipart/form-data": {"schema": {"type": "object", "properties": form, "required": required}},
        BINARY: {"schema": FILE | {"description": RAW_BODY}},
    }
    parameters = [
        {"name": name, "in": "query", "description": f"With a raw file. {schema['description']}", "schema": schema}
        for name, schema in fields.items()
    ]
    return {"requestBody": {"required": True, "content": content}, "parameters": parameters}


def _text_fields(settings: type[BaseModel]) -> dict[str, dict[str, Any]]:
    fields = {}
    for name, schema in settings.model_json_schema()["properties"].items():
        if value_kinds(settings)[name] & {"array", "object"}:
            schema = {"type": "string", "description": f"{schema['description']} A list or map is JSON text."}
        # Pages fill in every default, or make one up, and would then send settings that nobody chose.
        fields[name] = {key: value for key, value in schema.items() if key != "default"} | {"example": ""}
    return fields
