"""The routes that name models."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request

from service.http.bodies import read_body
from service.http.openapi import documented, documented_json
from service.http.queries import STRICT, Limit
from service.operations.service import Service
from service.schemas import ALIAS_PATTERN, ALIAS_RULE, Alias, AliasInfo, AliasName, AliasTarget, Page
from service.work.documents import read_settings

MOST_TARGET_BYTES = 2**12
TARGET_REMEDY = 'Send {"model_id": "…"} in UTF-8.'

NAME = Path(description=f"It should {ALIAS_RULE}.")
Name = Annotated[str, NAME]
Cursor = Annotated[str | None, Query(pattern=ALIAS_PATTERN, description="The `next` of the page before.")]


def add_routes(router: APIRouter, service: Service) -> None:
    @router.put(
        "/aliases/{alias}",
        dependencies=STRICT,
        responses=documented(404, 409),
        openapi_extra=documented_json(AliasTarget),
    )
    async def put_alias(alias: Annotated[AliasName, NAME], request: Request) -> AliasInfo:
        """Point an alias at a ready model: to promote it, or to roll back to it."""
        target = read_settings(await read_body(request, MOST_TARGET_BYTES), AliasTarget, TARGET_REMEDY)
        service.check_writable()
        # A model that cannot be loaded never goes live, and the first request finds this one in memory.
        await service.named_model(target.model_id)
        return await asyncio.to_thread(service.store.put_alias, alias, target.model_id)

    @router.get("/aliases", dependencies=STRICT, responses=documented())
    async def list_aliases(cursor: Cursor = None, limit: Limit = 100) -> Page[Alias]:
        """The aliases, in order of name."""
        return await asyncio.to_thread(service.store.aliases.page, cursor, limit)

    @router.get("/aliases/{alias}", dependencies=STRICT, responses=documented(404))
    async def get_alias(alias: Name) -> AliasInfo:
        """The model that an alias points at, and those that it pointed at before."""
        return await asyncio.to_thread(service.store.aliases.get, alias)

    @router.delete("/aliases/{alias}", dependencies=STRICT, status_code=204, responses=documented(404))
    async def delete_alias(alias: Name) -> None:
        """Delete an alias and its history. Its model stays."""
        service.check_writable()
        await asyncio.to_thread(service.store.delete_alias, alias)
