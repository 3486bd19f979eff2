"""Parsing holds the GIL, so files and large bodies are read in a child that never trains."""

from collections.abc import Callable
from typing import TypeVar

from service.forms import Sent
from service.jobs.budget import Allowance
from service.jobs.child import Child

Parsed = TypeVar("Parsed")

# A few milliseconds of parsing.
INLINE_BYTES = 2**20


class Reader:
    def __init__(self, allowance: Allowance) -> None:
        self.child = Child("reader", allowance)

    async def read(self, parse: Callable[..., Parsed], sent: Sent, *args: object) -> Parsed:
        if isinstance(sent, bytes) and len(sent) <= INLINE_BYTES:
            return parse(sent, *args)
        return await self.child.call(parse, sent, *args)
