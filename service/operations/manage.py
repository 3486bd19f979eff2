"""Delete a model; point an alias at one, or take the alias away."""

import asyncio

from service.operations.service import Service
from service.schemas import AliasInfo


async def delete_model(service: Service, name: str) -> None:
    """Whichever server is training the model stops when it next finds the record gone."""
    service.check_writable()
    model_id = await asyncio.to_thread(service.store.delete, name)
    service.cache.forget(model_id)
    service.runner.parsed.pop(model_id, None)


async def put_alias(service: Service, alias: str, name: str) -> AliasInfo:
    service.check_writable()
    # A model that cannot be loaded never goes live, and the first request finds this one in memory.
    await service.named_model(name)
    return await asyncio.to_thread(service.store.put_alias, alias, name)


async def delete_alias(service: Service, alias: str) -> None:
    service.check_writable()
    await asyncio.to_thread(service.store.delete_alias, alias)
