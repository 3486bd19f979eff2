"""Request bodies reach the operations as bytes, whatever their declared content type."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from service.errors import BodyTooLarge
from svm_core.errors import InvalidSetting


class LeanRoute(APIRoute):
    """Documented like any route, but its function is called with the bare request: nothing is injected."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


async def read_body(request: Request, limit: int) -> bytes:
    if request.scope["query_string"]:
        raise InvalidSetting(f"{request.url.path} takes nothing in the query. Put settings in the JSON body.")
    _check_size(int(request.headers.get("content-length", 0)), limit)
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        _check_size(size, limit)
        chunks.append(chunk)
    return b"".join(chunks)


def documented_body(schema: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI entry for a body that `read_body` reads."""
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema.__name__}"}}}
    return {"requestBody": {"required": True, "content": content}}


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise BodyTooLarge(
            f"The body is larger than this server's limit of {limit:,} bytes. "
            "Send fewer rows at a time, or raise SVM_MAX_BODY_BYTES."
        )
