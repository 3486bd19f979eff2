"""The routes that name models."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from service.errors import InvalidJson
from service.http.bodies import read_body
from service.http.problems import documented
from service.http.queries import STRICT
from service.http.routes.models import Limit
from service.operations import aliases
from service.operations.service import Service
from service.schemas import ALIAS_PATTERN, ALIAS_RULE, Alias, AliasInfo, AliasTarget, Page, is_alias
from service.work.documents import read_json
from svm_core.errors import InvalidSetting
from svm_core.params import parse_settings

MOST_TARGET_BYTES = 2**12

Name = Annotated[str, Path(description=f"It should {ALIAS_RULE}.")]
Cursor = Annotated[str | None, Query(pattern=ALIAS_PATTERN, description="The `next` of the page before.")]


def add_routes(router: APIRouter, service: Service) -> None:
    target = {"required": True, "content": {"application/json": {"schema": AliasTarget.model_json_schema()}}}

    @router.put(
        "/aliases/{alias}",
        dependencies=STRICT,
        responses=documented(400, 403, 404, 409, 413, 422, 503),
        openapi_extra={"requestBody": target},
    )
    async def put_alias(alias: Name, request: Request) -> AliasInfo:
        """Point an alias at a ready model: to promote it, or to roll back to it."""
        service.check_writable()
        if not is_alias(alias):
            raise InvalidSetting(f"An alias cannot be {alias!r:.80}. It should {ALIAS_RULE}.")
        body = await read_body(request, MOST_TARGET_BYTES)
        return await aliases.put(service, alias, _read_target(body).model_id)

    @router.get("/aliases", dependencies=STRICT, responses=documented(422, 503))
    async def list_aliases(cursor: Cursor = None, limit: Limit = 100) -> Page[Alias]:
        """The aliases, in order of name."""
        return await aliases.page(service, cursor, limit)

    @router.get("/aliases/{alias}", dependencies=STRICT, responses=documented(404, 422, 503))
    async def get_alias(alias: Name) -> AliasInfo:
        """The model that an alias points at, and those that it pointed at before."""
        return await aliases.describe(service, alias)

    @router.delete("/aliases/{alias}", dependencies=STRICT, status_code=204, responses=documented(403, 404, 422, 503))
    async def delete_alias(alias: Name) -> None:
        """Delete an alias and its history. Its model stays."""
        await aliases.delete(service, alias)


def _read_target(body: bytes) -> AliasTarget:
    try:
        return read_json(body, lambda document: parse_settings(AliasTarget, document))
    except InvalidJson:  # Its remedy is for a body of rows.
        raise InvalidJson('The body is not a JSON object. Send {"model_id": "…"} in UTF-8.') from None
