"""Every error, as an RFC 9457 problem."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Scope

from service import errors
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


async def answer_error(request: Request, error: Exception) -> Response:
    scope, path = request.scope, request.scope["path"]
    match error:
        case SvmError():
            return refusal(scope, error.code, str(error))
        case RequestValidationError():
            first = error.errors()[0]
            (part, name, *_), remedy = first["loc"], first["msg"].removeprefix("Value error, ")
            detail = f"The {part}'s {name!r:.60} cannot be {first['input']!r:.80}. {remedy}."
            return refusal(scope, InvalidSetting.code, detail)
        case ClientDisconnect():
            return refusal(scope, errors.InvalidJson.code, "The connection closed before the body was complete.")
        case HTTPException(status_code=404):
            return refusal(scope, NO_ROUTE, f"There is no route {path!r:.100}. /docs lists them all.")
        case HTTPException(status_code=405):
            detail = f"{path!r:.100} does not take {request.method}. /docs lists what it takes."
            # The router's own `Allow` has only the first route of the path.
            fitting = (route for route in request.app.routes if route.matches(scope)[0] is not Match.NONE)
            methods = {method for route in fitting for method in route.methods}
            allowed = ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))
            return refusal(scope, WRONG_METHOD, detail, {"Allow": allowed})
    return refusal(scope, errors.InternalError.code, str(errors.InternalError.logged()))


HANDLERS: Any = dict.fromkeys((SvmError, RequestValidationError, ClientDisconnect, 404, 405, Exception), answer_error)
