"""Files that a user keeps: written whole or not at all, and a LIBSVM model with its range file beside it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from svm_core.formats import files
from svm_core.formats.libsvm import text as libsvm_text
from svm_core.model.trained import TrainedModel


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """`path` changes only once the new file is whole."""
    path = path.resolve()
    partial = path.with_name(f".svm-{os.urandom(8).hex()}.partial")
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


def range_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.range")


def read_model(path: Path) -> TrainedModel:
    data, beside = path.read_bytes(), range_path(path)
    return files.loads(data, beside.read_bytes() if libsvm_text.is_model(data) and beside.exists() else None)
