"""Every error, as an RFC 9457 problem."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from service import errors
from service.schemas import Problem
from svm_core.errors import InvalidSetting, SvmError

MEDIA_TYPE = "application/problem+json"
NO_ROUTE = "route_not_found"
WRONG_METHOD = "method_not_allowed"

# Any other code is about the request's data or settings: 422.
STATUS = {
    errors.InvalidJson.code: 400,
    errors.InvalidForm.code: 400,
    errors.KeyRequired.code: 401,
    errors.KeyNotAllowed.code: 403,
    errors.ForeignHost.code: 403,
    errors.ForeignOrigin.code: 403,
    errors.ReadOnly.code: 403,
    errors.ModelNotFound.code: 404,
    errors.AliasNotFound.code: 404,
    errors.PlotNotFound.code: 404,
    NO_ROUTE: 404,
    WRONG_METHOD: 405,
    errors.ModelNotReady.code: 409,
    errors.ModelInUse.code: 409,
    errors.NoTrace.code: 409,
    errors.ModelDamaged.code: 409,
    errors.BodyTooLarge.code: 413,
    errors.QueueFull.code: 429,
    errors.TooManyUploads.code: 429,
    errors.InternalError.code: 500,
    errors.NotServing.code: 503,
    errors.ProcessDied.code: 503,
    errors.OutOfMemory.code: 503,
    errors.StorageFailed.code: 503,
}


def problem(code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    status = STATUS.get(code, 422)
    if status in (429, 503):
        headers = {"Retry-After": "2"}
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    return Response(json.dumps(body | {"code": code, "detail": detail}), status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's error responses, for OpenAPI."""
    content = {MEDIA_TYPE: {"schema": {"$ref": f"#/components/schemas/{Problem.__name__}"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


def answer_errors_with_problems(app: FastAPI) -> None:
    @app.exception_handler(SvmError)
    async def ours(request: Request, error: SvmError) -> Response:
        return problem(error.code, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        detail = f"The query's {first['loc'][1]!r:.60} cannot be {first['input']!r:.60}. {first['msg']}."
        return problem(InvalidSetting.code, detail)

    @app.exception_handler(404)
    async def no_route(request: Request, error: HTTPException) -> Response:
        return problem(NO_ROUTE, f"There is no route {request.scope['path']!r:.100}. /docs lists them all.")

    @app.exception_handler(405)
    async def wrong_method(request: Request, error: HTTPException) -> Response:
        detail = f"{request.scope['path']!r:.100} does not take {request.method}. /docs lists what it takes."
        return problem(WRONG_METHOD, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def cut_short(request: Request, error: ClientDisconnect) -> Response:
        return problem(errors.InvalidJson.code, "The connection closed before the body was complete.")

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        return problem(errors.InternalError.code, str(errors.InternalError.logged()))
