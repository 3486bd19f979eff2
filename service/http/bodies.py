"""A request's body is a JSON request, which stays in memory, or holds files, which go to disk."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from fastapi import Request
from starlette.requests import ClientDisconnect

from service.errors import BodyTooLarge
from service.forms import DataFile, Form, Payload
from service.http.multipart import MultipartReader
from service.jobs.limits.memory import require_room
from service.operations.service import Service
from svm_core.errors import InvalidSetting

# How much of a body is looked at to tell a JSON request from a file.
HEAD_BYTES = 2**20
# Written sooner than a thread is woken.
INLINE_FILE_BYTES = 2**16
# So often, a body that stays in memory asks whether there is room for it.
STRIDE_BYTES = 2**24
OPENS_AN_OBJECT = re.compile(rb"(\xef\xbb\xbf)?\s*(\{|\Z)")
OPENS_A_REQUEST = re.compile(rb'\s*\{.*"features"\s*:\s*\[', re.DOTALL)
# No single JSON document holds this; JSON Lines do.
SECOND_OBJECT = re.compile(rb"\}[ \t\r]*\n\s*\{")


def header(request: Request, name: bytes) -> bytes:
    """Some microseconds sooner than `request.headers`, which a small prediction would feel."""
    for key, value in request.scope["headers"]:
        if key == name:
            return bytes(value)
    return b""


def is_multipart(request: Request) -> bool:
    return header(request, b"content-type").lower().startswith(b"multipart/form-data")


async def read_body(request: Request, limit: int) -> bytes:
    return await _Body(request, limit).rest()


@asynccontextmanager
async def received(request: Request, service: Service) -> AsyncIterator[Payload]:
    """What was sent. Its files last until the block ends, unless they have become a job's."""
    body = _Body(request, service.settings.max_body_bytes)
    query, multipart = request.query_params.multi_items(), is_multipart(request)
    head = await body.head()
    if not multipart and _is_json_request(head, bool(query)):
        yield await body.rest(head)
        return
    with service.store.files.new_upload_folder() as folder:
        if multipart:
            with closing(MultipartReader(request.headers["content-type"], folder)) as reader:
                await body.pour(head, reader.write)
            yield reader.form(query)
        else:
            with (folder / "file").open("wb") as file:
                await body.pour(head, file.write)
            yield Form(query, DataFile(folder / "file"))


def _is_json_request(head: bytes, has_query: bool) -> bool:
    """By content: curl declares every body a URL-encoded form, and a file of records is JSON too."""
    if not OPENS_AN_OBJECT.match(head) or SECOND_OBJECT.search(head):
        return False
    if has_query and OPENS_A_REQUEST.match(head):
        raise InvalidSetting("A JSON request takes nothing in the query. Put its settings in the body.")
    return not has_query


class _Body:
    """Not a generator: making one would cost a small prediction a twentieth of its time."""

    def __init__(self, request: Request, limit: int) -> None:
        self._receive, self._limit, self._size, self._has_more = request.receive, limit, 0, True
        self._check_size(int(header(request, b"content-length") or 0))

    async def head(self) -> bytes:
        head = bytearray()
        while len(head) < HEAD_BYTES and self._has_more:
            head += await self._next_chunk()
        return bytes(head)

    async def pour(self, head: bytes, write: Callable[[bytes], object]) -> None:
        if len(head) > INLINE_FILE_BYTES:
            await asyncio.to_thread(write, head)
        else:
            write(head)
        while self._has_more:
            await asyncio.to_thread(write, await self._next_chunk())

    async def rest(self, *before: bytes) -> bytes:
        chunks = list(before)
        while self._has_more:
            chunks.append(await self._next_chunk())
            if self._size // STRIDE_BYTES > (self._size - len(chunks[-1])) // STRIDE_BYTES:
                require_room(2 * self._size)
        if self._size < STRIDE_BYTES:
            return b"".join(chunks)
        return await asyncio.to_thread(b"".join, chunks)  # It lets go of the GIL.

    async def _next_chunk(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk: bytes = message.get("body", b"")
        self._size, self._has_more = self._size + len(chunk), message.get("more_body", False)
        self._check_size(self._size)
        return chunk

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise BodyTooLarge(
                f"The body is larger than this server's limit of {self._limit:,} bytes. "
                "Compress the file with gzip, send fewer rows at a time, or raise SVM_MAX_BODY_BYTES."
            )
