"""The OpenAPI entries that FastAPI cannot know: bodies that the routes read themselves, keys and limits."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from service.forms import value_kinds
from service.http.negotiation import JSON
from service.http.problems import documented, speaks_v2
from service.operations.playground import Scene
from service.schemas import AliasTarget, EvaluateRequest, PredictRequest, Problem, TrainRequest
from service.work.v2.messages import InferenceError

FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
RAW_BODY = "The same kinds of file, as the whole body. Settings then go in the query."
REFERENCE = "#/components/schemas/{model}"
# Routes refer to these, but FastAPI never handles them.
UNSEEN_SCHEMAS = (TrainRequest, PredictRequest, EvaluateRequest, AliasTarget, Scene, Problem)


def complete(document: dict[str, Any]) -> None:
    schemas = models_json_schema([(schema, "validation") for schema in UNSEEN_SCHEMAS], ref_template=REFERENCE)[1]
    document["components"]["schemas"].update(schemas["$defs"])
    _document_access(document)


def json_content(request: type[BaseModel]) -> dict[str, Any]:
    return {JSON: {"schema": {"$ref": REFERENCE.format(model=request.__name__)}}}


def documented_json(request: type[BaseModel]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": json_content(request)}}


def _document_access(document: dict[str, Any]) -> None:
    """Add the key, which gives /docs its Authorize button, and the refusals that come before any route."""
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if path.removeprefix("/v2").startswith("/health/"):
                continue
            operation["security"] = [{"key": []}, {}]  # Not every server has one.
            answers = (one.get("content", {}) for status, one in operation["responses"].items() if status < "300")
            statuses = [406] if any(JSON in content for content in answers) else []
            statuses += (401, 403, 408, 429) if "requestBody" in operation else (401, 403)
            for status, response in documented(*statuses).items():
                if speaks_v2(path):
                    response["content"] = json_content(InferenceError)
                operation["responses"].setdefault(str(status), response)


def documented_body(request: type[BaseModel] | None, settings: type[BaseModel]) -> dict[str, Any]:
    """A JSON `request`; or a file with `settings`, as form fields or in the query."""
    fields = _text_fields(settings)
    file = FILE | {"description": "CSV, xlsx, Parquet, JSON Lines, LIBSVM, npz and more; gzipped or not."}
    form = {"file": file} | fields
    if "validation" in fields:
        form["validation"] = FILE | {"description": "A second file, to score on; or a share of the rows."}
    required = ["file", *(name for name, field in settings.model_fields.items() if field.is_required())]
    content = {
        **(json_content(request) if request else {}),
        "multipart/form-data": {"schema": {"type": "object", "properties": form, "required": required}},
        "application/octet-stream": {"schema": FILE | {"description": RAW_BODY}},
    }
    return {
        "requestBody": {"required": True, "content": content},
        "parameters": [
            {"name": name, "in": "query", "description": f"With a raw file. {text}", "schema": schema}
            for name, schema in fields.items()
            for text in [schema.get("description", "")]
        ],
    }


def _text_fields(settings: type[BaseModel]) -> dict[str, dict[str, Any]]:
    fields = {}
    for name, schema in settings.model_json_schema()["properties"].items():
        if value_kinds(settings)[name] & {"array", "object"}:
            schema = {"type": "string", "description": f"{schema['description']} A list or map is JSON text."}
        # Pages fill in every default, or make one up, and would then send settings that nobody chose.
        fields[name] = {key: value for key, value in schema.items() if key != "default"} | {"example": ""}
    return fields
