"""Rows as a file to stream. What must be converted first goes through a temporary file, not through memory."""

import io
import os
import re
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from svm_client.cells import dumps
from svm_client.errors import InvalidData
from svm_client.frames import Columns, Frame
from svm_client.progress import Progress, Report

CHUNK = 2**16
MOST_BYTES_IN_MEMORY = 2**20
JSON_FILE = "rows.json"
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+([eE][-+]?\d+)?\s*")


class Upload:
    """A binary file from where it stood when it was given. httpx measures it, and rewinds it for every attempt."""

    def __init__(self, file: IO[bytes], name: str, report: Report) -> None:
        self.name, self._file, self._report, self._start = name, file, report, file.tell()
        file.seek(0, os.SEEK_END)
        self._size = self.tell()
        self.seek(0)

    def tell(self) -> int:
        return self._file.tell() - self._start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(offset + self._start * (whence == os.SEEK_SET), whence)
        return self.tell()

    def read(self, size: int) -> bytes:
        # No further than was measured, though the file may have grown.
        if chunk := self._file.read(min(size, self._size - self.tell())):
            self._report(Progress("uploading", self.tell() / self._size))
        return chunk


def is_file(rows: Any) -> bool:
    return isinstance(rows, str | os.PathLike | bytes) or callable(getattr(rows, "read", None))


def is_sparse(rows: Any) -> bool:
    return hasattr(type(rows), "tocsr")


def spells_numbers(labels: Iterable[Any]) -> bool:
    """Whether the server would take these strings for numbers, in a file of lines."""
    texts = {label for label in labels if isinstance(label, str)}
    return bool(texts) and all(map(_NUMBER.fullmatch, texts))


class Uploads(ExitStack):
    """Makes one call's files, and closes those that it opened."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report

    def of_file(self, given: Any) -> Upload:
        if isinstance(given, str | os.PathLike):
            given = self.enter_context(Path(given).expanduser().open("rb"))
        elif isinstance(given, bytes):
            given = io.BytesIO(given)
        name = Path(str(getattr(given, "name", ""))).name.encode(errors="replace").decode() or "upload"
        if isinstance(given.read(0), bytes) and hasattr(given, "seekable") and given.seekable():
            return Upload(given, name, self.report)
        file = self._temporary()  # A pipe could not be sent twice, and text has yet to be encoded.
        while chunk := given.read(CHUNK):
            file.write(chunk.encode() if isinstance(chunk, str) else chunk)
        return self._written(file, name)

    def of_frame(self, frame: Frame, more: Columns) -> Upload:
        """Parquet where the frame's own library can write it, and else JSON."""
        if frame.names and frame.write_parquet(file := self._temporary(), more):
            return self._written(file, "frame.parquet")
        names, extra = [*frame.names, *more], list(map(iter, more.values()))
        return self.of_items(
            [dict(zip(names, cells, strict=True)) for cells in zip(*columns, *extra, strict=False)]
            for columns in frame.batches()
        )

    def of_items(self, batches: Iterable[list[Any]]) -> Upload:
        """Records, rows or strings, as one JSON list."""
        file, joint = self._temporary(), ""
        file.write(b"[")
        for items in filter(None, batches):
            file.write((joint + ",\n".join(map(dumps, items))).encode())
            joint = ",\n"
        file.write(b"]")
        return self._written(file, JSON_FILE)

    def of_matrix(self, matrix: Any, labels: list[Any] | None) -> Upload:
        """Dense or sparse, as npz."""
        numpy, file = import_module("numpy"), self._temporary()
        if is_sparse(matrix):
            matrix = matrix.tocsr()
            arrays = {name: getattr(matrix, name) for name in ("format", "shape", "data", "indices", "indptr")}
        else:
            arrays = {"X": matrix}
        if labels is not None:
            kinds = {float if type(label) is int else type(label) for label in labels if label is not None}
            if len(kinds) > 1 or not kinds <= {float, str, bool}:
                raise InvalidData("The labels mix types. Use strings for all of them, or numbers, or booleans.")
            gap = "" if str in kinds else numpy.nan
            arrays["y"] = numpy.array([gap if label is None else label for label in labels])
        numpy.savez(file, **arrays)
        return self._written(file, "matrix.npz")

    def _temporary(self) -> IO[bytes]:
        return self.enter_context(tempfile.SpooledTemporaryFile(MOST_BYTES_IN_MEMORY))

    def _written(self, file: IO[bytes], name: str) -> Upload:
        file.seek(0)
        return Upload(file, name, self.report)
