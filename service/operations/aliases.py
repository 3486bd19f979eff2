"""Name a model, move the name, take it away."""

import asyncio

from service.operations.service import Service
from service.schemas import Alias, AliasInfo, Page


async def put(service: Service, alias: str, name: str) -> AliasInfo:
    service.check_writable()
    # A model that cannot be loaded never goes live, and the first request finds this one in memory.
    await service.named_model(name)
    return await asyncio.to_thread(service.store.put_alias, alias, name)


async def describe(service: Service, alias: str) -> AliasInfo:
    return await asyncio.to_thread(service.store.aliases.get, alias)


async def page(service: Service, cursor: str | None, limit: int) -> Page[Alias]:
    return await asyncio.to_thread(service.store.aliases.page, cursor, limit)


async def delete(service: Service, alias: str) -> None:
    service.check_writable()
    await asyncio.to_thread(service.store.delete_alias, alias)
