"""Parsing holds the GIL, so a large body is read in a child, one that never queues behind training."""

from collections.abc import Callable
from typing import TypeVar

from service.jobs.child import Child

Parsed = TypeVar("Parsed")

# A few milliseconds of parsing.
INLINE_BYTES = 2**20


class Reader:
    def __init__(self) -> None:
        self.child = Child()

    async def read(self, parse: Callable[..., Parsed], body: bytes, *args: object) -> Parsed:
        if len(body) <= INLINE_BYTES:
            return parse(body, *args)
        return await self.child.call(parse, body, *args)
