"""The variables of a mat file, checked first: SciPy unpacks any size, and crashes on a damaged tag."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any

from scipy.io import loadmat, whosmat

from svm_core.data.readers import limits
from svm_core.errors import InvalidData

HEADER_BYTES = 128
# The format's codes for elements, and for the classes of variables that hold no others.
MATRIX, COMPRESSED, UINT32 = 14, 15, 6
DATA_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
PLAIN_CLASSES = range(4, 16)
# SciPy's name for the nameless bytes in which MATLAB keeps the contents of tables, strings and other objects.
OBJECTS = "__function_workspace__"


def variables(file: IO[bytes]) -> dict[str, bytes]:
    """Each matrix as a mat file of its own, so that a fault in one cannot lead a read into the next."""
    data = file.read()
    header, order = data[:HEADER_BYTES], "<" if data[126:128] == b"IM" else ">"
    if header.startswith(b"MATLAB 7.3"):
        raise InvalidData("The mat file is of version 7.3, which is HDF5. Save it again with `save -v7`.")
    found, unpacked = {}, 0
    for code, body in _elements(memoryview(data)[HEADER_BYTES:], order):
        if code == COMPRESSED:
            code, size = struct.unpack(f"{order}II", zlib.decompressobj().decompress(body[:4096], 8))
            unpacked += size
            limits.check_unpacked(unpacked, len(data))
            body = memoryview(zlib.decompressobj().decompress(body, 8 + size))[8:]
        kind, size, flags = struct.unpack_from(f"{order}III", body)
        if (code, kind, size) != (MATRIX, UINT32, 8):
            raise ValueError("not a variable")
        if flags & 0xFF in PLAIN_CLASSES:
            if not {code for code, _ in _elements(body, order)} <= DATA_TYPES:
                raise ValueError("unknown type of data")
            alone = header + struct.pack(f"{order}II", MATRIX, len(body)) + body
            found[whosmat(io.BytesIO(alone))[0][0]] = alone
    found.pop(OBJECTS, None)
    if not found:
        raise InvalidData("The mat file holds no matrix. Take the rows out of any struct, cell or table.")
    return found


def load(name: str, variable: bytes) -> Any:
    return loadmat(io.BytesIO(variable), spmatrix=False)[name]


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        code, size = struct.unpack_from(f"{order}II", data, at)
        if code >> 16:  # Up to four bytes of data share the tag.
            code, size = code & 0xFFFF, 0
        if at + 8 + size > len(data):
            raise EOFError
        yield code, data[at + 8 : at + 8 + size]
        at += 8 + size + (0 if code == COMPRESSED else -size % 8)
