"""One tensor's cells, from and to JSON lists and the binary extension's bytes."""

import math
import struct
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import orjson

from service.work.v2.messages import InputTensor
from svm_core.data.table import objects, spelled
from svm_core.errors import InvalidData

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BF16": np.dtype("<f2"),  # For its kind and its size only: numpy has no such type.
    "BYTES": np.dtype(object),
}
# By the dtype's kind.
_JSON_TYPES: dict[str, set[type]] = {"b": {bool}, "u": {int}, "i": {int}, "f": {int, float}, "O": {str}}
_TEXT_LENGTH = struct.Struct("<I")


def from_json(tensor: InputTensor) -> np.ndarray:
    """Rows × columns."""
    cells, dtype = _flattened(tensor), DTYPES[tensor.datatype]
    if (array := _converted(cells, dtype)) is None:
        at = _first_unfit(cells, dtype)
        raise InvalidData(
            f"{_place(tensor, at)} is {spelled(cells[at])}, which is no {tensor.datatype} value. "
            "Correct the cell or the datatype; null is an empty cell."
        )
    return _shaped(tensor, array)


def from_bytes(tensor: InputTensor, data: memoryview) -> np.ndarray:
    """Rows × columns."""
    dtype, count = DTYPES[tensor.datatype], math.prod(tensor.shape)
    if tensor.datatype == "BYTES":
        return _shaped(tensor, _texts(tensor, bytes(data), count))
    if len(data) != count * dtype.itemsize:
        raise InvalidData(
            f"{named(tensor)} has {len(data):,} bytes, but {tensor.datatype} of shape {tensor.shape} takes "
            f"{count * dtype.itemsize:,}. Correct its shape, its datatype or its binary_data_size."
        )
    if tensor.datatype == "BF16":  # The upper half of a float32.
        return _shaped(tensor, (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32))
    if tensor.datatype == "BOOL":
        return _shaped(tensor, np.frombuffer(data, np.uint8) != 0)
    return _shaped(tensor, np.frombuffer(data, dtype))


def as_bytes(cells: Any, datatype: str) -> bytes:
    if datatype != "BYTES":
        return np.asarray(cells, DTYPES[datatype]).tobytes()
    packed = {text: _TEXT_LENGTH.pack(len(text.encode())) + text.encode() for text in set(cells)}
    return b"".join(map(packed.__getitem__, cells))


def named(tensor: InputTensor) -> str:
    return f"Input {tensor.name!r:.60}"


def _place(tensor: InputTensor, at: int) -> str:
    width = math.prod(tensor.shape[1:])
    return f"{named(tensor)}, row {at // width}" + f", column {at % width}" * (width > 1)


def _flattened(tensor: InputTensor) -> list[Any]:
    cells: list[Any] | None = tensor.data
    if not isinstance(cells, list):
        raise InvalidData(
            f"{named(tensor)} has no list of cells: its data is {spelled(cells)}. "
            "Give a list such as [1, 2], or send its bytes and set parameters.binary_data_size."
        )
    if cells and isinstance(cells[0], list):
        cells = [cells]
        for size in tensor.shape:
            if set(map(type, cells)) != {list} or set(map(len, cells)) != {size}:
                odd = next(part for part in cells if not isinstance(part, list) or len(part) != size)
                found = f"a list of {len(odd):,}" if isinstance(odd, list) else spelled(odd)
                raise InvalidData(
                    f"{named(tensor)} has {found} where its shape {tensor.shape} calls for a list of {size:,}. "
                    "Nest its data as its shape says, or send it flat."
                )
            cells = list(chain.from_iterable(cells))
    if len(cells) != math.prod(tensor.shape):
        raise InvalidData(
            f"{named(tensor)} has {len(cells):,} cells, but its shape {tensor.shape} takes "
            f"{math.prod(tensor.shape):,}. Correct its shape or its data."
        )
    return cells


def _converted(cells: list[Any], dtype: np.dtype[Any]) -> np.ndarray | None:
    """None if a cell does not fit. Floats keep every digit that was sent, whatever their stated width."""
    types = set(map(type, cells))
    if types - {NoneType} <= _JSON_TYPES[dtype.kind]:
        with suppress(OverflowError, UnicodeEncodeError):
            if dtype.kind == "f":
                return np.array(cells, np.float64)
            if dtype.kind == "O":
                "".join(filter(None, cells)).encode()  # JSON can spell half a character.
                return objects(cells)
            array = np.array(list(filter(None, cells)) if NoneType in types else cells, dtype)
            return objects(cells) if NoneType in types else array
    return None


def _first_unfit(cells: list[Any], dtype: np.dtype[Any]) -> int:
    start, stop = 0, len(cells)
    while stop - start > 1:
        middle = (start + stop) // 2
        start, stop = (start, middle) if _converted(cells[start:middle], dtype) is None else (middle, stop)
    return start


def _texts(tensor: InputTensor, data: bytes, count: int) -> np.ndarray:
    texts: list[str] = []
    end = 0
    try:
        while len(texts) < count and (start := end + _TEXT_LENGTH.size) <= len(data):
            end = start + _TEXT_LENGTH.unpack_from(data, end)[0]
            texts.append(data[start:end].decode())
    except UnicodeDecodeError:
        if end <= len(data):
            raise InvalidData(f"{_place(tensor, len(texts))} is not UTF-8. Encode each text as UTF-8.") from None
    if len(texts) != count or end != len(data):
        raise InvalidData(
            f"{named(tensor)} has {len(data):,} bytes, which are not the {count:,} texts of its shape {tensor.shape}. "
            "Send each text after its length, a little-endian number of 4 bytes."
        )
    return objects(texts)


def _shaped(tensor: InputTensor, cells: np.ndarray) -> np.ndarray:
    if tensor.datatype == "BYTES" and tensor.parameters and tensor.parameters.content_type == "pd_json":
        # How MLServer sends a column of objects that are not all strings.
        for at, text in enumerate(cells):
            try:
                cells[at] = orjson.loads("null" if text is None else text)
            except orjson.JSONDecodeError:
                raise InvalidData(
                    f"{_place(tensor, at)} is {spelled(text)}, which is not JSON. "
                    "Correct it, or remove the content_type 'pd_json'."
                ) from None
    return cells.reshape(tensor.shape[0], math.prod(tensor.shape[1:]))
