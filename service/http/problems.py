"""Every error, as an RFC 9457 problem."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Scope

from service import errors
from service.schemas import Problem
from svm_core.errors import InvalidSetting, NoSupportVectors, PlotNotFound, StorageFailed, SvmError

MEDIA_TYPE = "application/problem+json"
NO_ROUTE = "route_not_found"
WRONG_METHOD = "method_not_allowed"
# In the scope of a request that was refused, for its log line.
ERROR_CODE = "svm.error_code"

# Any other code is about the request's data or settings: 422.
STATUS: dict[str, int] = {
    **{error.code: error.status for error in vars(errors).values() if hasattr(error, "status")},
    PlotNotFound.code: 404,
    NoSupportVectors.code: 409,
    StorageFailed.code: 503,
    NO_ROUTE: 404,
    WRONG_METHOD: 405,
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "2"},
    503: {"Retry-After": "2"},
}


def refusal(scope: Scope, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """A problem; or, under /v2, that protocol's own shape."""
    scope[ERROR_CODE] = code
    is_v2 = speaks_v2(scope["path"].removeprefix(scope["root_path"]))
    status = STATUS.get(code, 400 if is_v2 else 422)
    headers = HEADERS.get(status, headers)
    if is_v2:
        return Response(json.dumps({"error": detail}), status, headers, "application/json")
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return Response(json.dumps(body | {"code": code, "detail": detail}), status, headers, MEDIA_TYPE)


def speaks_v2(path: str) -> bool:
    return f"{path}/".startswith("/v2/")


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's error responses, for OpenAPI."""
    content = {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def answer_errors_with_problems(app: FastAPI) -> None:
    @app.exception_handler(SvmError)
    async def ours(request: Request, error: SvmError) -> Response:
        return refusal(request.scope, error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        (part, name, *_), remedy = first["loc"], first["msg"].removeprefix("Value error, ")
        detail = f"The {part}'s {name!r:.60} cannot be {first['input']!r:.80}. {remedy}."
        return refusal(request.scope, InvalidSetting.code, detail)

    @app.exception_handler(404)
    async def no_route(request: Request, error: HTTPException) -> Response:
        detail = f"There is no route {request.scope['path']!r:.100}. /docs lists them all."
        return refusal(request.scope, NO_ROUTE, detail)

    @app.exception_handler(405)
    async def wrong_method(request: Request, error: HTTPException) -> Response:
        detail = f"{request.scope['path']!r:.100} does not take {request.method}. /docs lists what it takes."
        # The router's own `Allow` has only the first route of the path.
        fitting = (route for route in app.routes if route.matches(request.scope)[0] is not Match.NONE)
        methods = {method for route in fitting for method in getattr(route, "methods", ())}
        allowed = ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))
        return refusal(request.scope, WRONG_METHOD, detail, {"Allow": allowed})

    @app.exception_handler(ClientDisconnect)
    async def cut_short(request: Request, error: ClientDisconnect) -> Response:
        return refusal(request.scope, errors.InvalidJson.code, "The connection closed before the body was complete.")

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        return refusal(request.scope, errors.InternalError.code, str(errors.InternalError.logged()))
