"""An inference request's body: unpacked, split into its JSON and its binary tensors, and checked."""

import zlib
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from service.errors import BodyTooLarge, InvalidJson
from service.work.documents import read_json
from service.work.parse_cost import MOST_MATRIX_BYTES, MOST_TABLE_BYTES
from service.work.v2 import inputs, tensors
from service.work.v2.messages import InferenceRequest
from svm_core.data.readers import limits
from svm_core.data.table import spelled
from svm_core.errors import InvalidData, InvalidSetting

ENCODINGS = ("gzip", "deflate")
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
JSON_LENGTH = "Inference-Header-Content-Length"
REMEDY = (
    'Send {"inputs": [{"name": …, "datatype": …, "shape": […], "data": […]}]} in UTF-8. '
    f"If binary tensors follow it, give its length in the header {JSON_LENGTH}."
)
# Quotes or braces: enough for the names and settings around one tensor of numbers.
MOST_MARKS = 100


class Body(NamedTuple):
    """As it was sent, with the headers that say how to read it."""

    content: bytes
    encoding: str  # Empty unless it is compressed.
    json_length: str


class Parsed(NamedTuple):
    request: InferenceRequest
    arrays: list[np.ndarray | None]  # For each input; None if its bytes follow the JSON.
    binary: memoryview  # What follows the JSON.
    n_bytes: int  # Of the whole body, unpacked.


def read_request(body: Body, most_bytes: int) -> Parsed:
    return _parsed(*_split(body, most_bytes))


def read_if_light(body: Body, most_bytes: int) -> Parsed | None:
    """None if reading it would hold up the event loop."""
    if len(body.content) > MOST_MATRIX_BYTES:
        return None
    try:
        document, binary = _split(body, min(most_bytes, MOST_MATRIX_BYTES))
    except BodyTooLarge:
        return None
    # Strings and tensors are checked one by one, in Python, so a long one must be nearly all numbers.
    is_light = len(document) <= MOST_TABLE_BYTES or (_has_few(document, b'"') and _has_few(document, b"{"))
    return _parsed(document, binary) if is_light else None


def _unpacked(body: bytes, encoding: str, max_bytes: int) -> bytes:
    if encoding not in ENCODINGS:
        raise InvalidJson(f"Content-Encoding cannot be {encoding!r:.40}. Use gzip or deflate, or send the body plain.")
    most = min(max_bytes, max(limits.ALWAYS_UNPACKED_BYTES, limits.MOST_EXPANSION * len(body)))
    damaged = InvalidJson(f"The body is not one whole {encoding} stream. Compress it again, or drop Content-Encoding.")
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = stream.decompress(body, most + 1)
    except zlib.error:
        raise damaged from None
    if len(plain) > most:
        raise BodyTooLarge(
            f"The body decompresses to more than {most:,} bytes, the limit for {len(body):,} compressed bytes. "
            "Send fewer rows at a time."
        )
    if not stream.eof or stream.unused_data:
        raise damaged
    return plain


def _split(body: Body, most_bytes: int) -> tuple[bytes, memoryview]:
    """The JSON, and the binary tensors after it."""
    plain = _unpacked(body.content, body.encoding, most_bytes) if body.encoding else body.content
    length = body.json_length or str(len(plain))
    if not length.isdecimal() or len(length) > 20 or int(length) > len(plain):
        raise InvalidJson(
            f"{JSON_LENGTH} is {length!r:.40}, and the body has {len(plain):,} bytes. "
            "Set it to the number of bytes of JSON that the body starts with."
        )
    return plain[: int(length)], memoryview(plain)[int(length) :]


def _parsed(document: bytes, binary: memoryview) -> Parsed:
    request, arrays = read_json(document, _from_document, REMEDY, allow_nan=True)  # Triton's client writes NaN.
    return Parsed(request, arrays, binary, len(document) + len(binary))


def _has_few(document: bytes, mark: bytes) -> bool:
    start = 0
    for _ in range(MOST_MARKS):  # A search for one byte is many times quicker than a count.
        start = document.find(mark, start) + 1
        if not start:
            return True
    return False


def _from_document(document: dict[str, Any]) -> tuple[InferenceRequest, list[np.ndarray | None]]:
    try:
        request = InferenceRequest.model_validate(document)
    except ValidationError as error:
        raise InvalidSetting(_explain(error)) from None
    inputs.check_shapes(request.inputs)
    arrays = []
    for tensor in request.inputs:
        if tensor.binary_size is not None and tensor.data is not None:
            raise InvalidData(f"{tensors.named(tensor)} has both data and a binary_data_size. Remove one of them.")
        arrays.append(tensors.from_json(tensor) if tensor.binary_size is None else None)
        tensor.data = None  # The array alone is held on to.
    return request, arrays


def _explain(error: ValidationError) -> str:
    first = error.errors(include_url=False)[0]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).removeprefix(".")
    if first["type"] == "missing":
        return f"The request's {place} is missing. {REMEDY}"
    if first["type"] == "none_required":
        return f"The request's {place} is for an extension that this server does not have. Remove it."
    wanted = "be an object" if first["type"] == "model_type" else first["msg"].split("should ", 1)[-1]
    wanted = wanted.replace(" after validation", "").removeprefix("Value error, ")
    return f"The request's {place} cannot be {spelled(first['input'])}. It should {wanted}."


def all_arrays(parsed: Parsed) -> list[np.ndarray]:
    binary, declared = parsed.binary, sum(tensor.binary_size or 0 for tensor in parsed.request.inputs)
    if declared != len(binary):
        raise InvalidData(
            f"The inputs' binary_data_size comes to {spelled(declared)} bytes, but {len(binary):,} follow the JSON. "
            f"Send each binary input's bytes after it, in order, and its length in the header {JSON_LENGTH}."
        )
    arrays, end = [], 0
    for tensor, array in zip(parsed.request.inputs, parsed.arrays, strict=True):
        start, end = end, end + (tensor.binary_size or 0)
        arrays.append(tensors.from_bytes(tensor, binary[start:end]) if array is None else array)
    return arrays
