"""A request's body is a JSON request, which stays in memory, or holds files, which go to disk."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from fastapi import Request
from starlette.requests import ClientDisconnect

from service.api.multipart import MultipartReader
from service.errors import BodyTooLarge
from service.forms import DataFile, Form, Sent
from service.operations.service import Service
from svm_core.errors import InvalidSetting

# How much of a body is looked at to tell a JSON request from a file.
HEAD_BYTES = 2**20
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
    return b"".join([chunk async for chunk in _chunks(request, limit)])


@asynccontextmanager
async def received(request: Request, service: Service) -> AsyncIterator[Sent]:
    """What was sent. Its files last until the block ends, unless they have become a job's."""
    chunks = _chunks(request, service.settings.max_body_bytes)
    query, multipart = request.query_params.multi_items(), is_multipart(request)
    head = await _head(chunks)
    if not multipart and _is_json_request(head, bool(query)):
        yield b"".join([head] + [chunk async for chunk in chunks])
        return
    with service.store.files.new_upload_folder() as folder:
        if multipart:
            with closing(MultipartReader(request.headers["content-type"], folder)) as reader:
                await _pour(head, chunks, reader.write)
            yield reader.form(query)
        else:
            with (folder / "file").open("wb") as file:
                await _pour(head, chunks, file.write)
            yield Form(query, DataFile(folder / "file"))


def _is_json_request(head: bytes, has_query: bool) -> bool:
    """By content: curl declares every body a URL-encoded form, and a file of records is JSON too."""
    if not OPENS_AN_OBJECT.match(head) or SECOND_OBJECT.search(head):
        return False
    if has_query and OPENS_A_REQUEST.match(head):
        raise InvalidSetting("A JSON request takes nothing in the query. Put its settings in the body.")
    return not has_query


async def _head(chunks: AsyncIterator[bytes]) -> bytes:
    head = bytearray()
    while len(head) < HEAD_BYTES and (chunk := await anext(chunks, None)) is not None:
        head += chunk
    return bytes(head)


async def _pour(head: bytes, chunks: AsyncIterator[bytes], write: Callable[[bytes], object]) -> None:
    await asyncio.to_thread(write, head)
    async for chunk in chunks:
        await asyncio.to_thread(write, chunk)


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    _check_size(int(header(request, b"content-length") or 0), limit)
    size, more = 0, True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunk, more = message.get("body", b""), message.get("more_body", False)
        size += len(chunk)
        _check_size(size, limit)
        yield chunk


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise BodyTooLarge(
            f"The body is larger than this server's limit of {limit:,} bytes. "
            "Compress the file with gzip, send fewer rows at a time, or raise SVM_MAX_BODY_BYTES."
        )
