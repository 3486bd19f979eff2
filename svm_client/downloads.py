"""Files that arrive whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import httpx

from svm_client.connection import Connection
from svm_client.progress import Progress, Report


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the place and the permissions of `path` only if the block ends well."""
    path = path.resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def fetch(connection: Connection, route: str, query: dict[str, Any], file: IO[bytes], report: Report) -> None:
    def copy(response: httpx.Response) -> None:
        file.seek(0)
        file.truncate()  # An attempt before may have broken off.
        size = int(response.headers.get("content-length", 0))
        for chunk in response.iter_bytes():
            file.write(chunk)
            report(Progress("downloading", response.num_bytes_downloaded / size if size else 0))

    connection.call("GET", route, copy, repeatable=True, params=query)
