"""Files that a user keeps: written whole or not at all, and a LIBSVM model with its range file beside it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, get_args

from svm_core.errors import CannotExport, InvalidSetting
from svm_core.formats import files
from svm_core.formats.libsvm import text as libsvm_text
from svm_core.model.trained import TrainedModel

FilePath = str | os.PathLike[str]


def check_writable(path: Path, called: str) -> None:
    """A folder or a device must not be replaced, and a failure should not name the partial file."""
    if path.exists() and not path.is_file():
        raise InvalidSetting(f"{called} is not a file. Name one, such as model.svm.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InvalidSetting(f"{called} is in a folder that is missing or read-only. Name another.")


@contextmanager
def replacing(given: FilePath) -> Iterator[BinaryIO]:
    """A new file, which takes the given one's place and permissions only once it is whole."""
    path = Path(given).expanduser().resolve()
    check_writable(path, str(given))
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


def write_model(model: TrainedModel, path: Path, format: files.Format, *, number_classes: bool = False) -> None:
    if format not in (known := get_args(files.Format)):
        raise InvalidSetting(f"There is no format {format!r:.60}. Choose from: {', '.join(known)}.")
    content = files.dumps(model, format, number_classes=number_classes)
    with replacing(path) as file:
        file.write(content)
        if format == "libsvm":
            try:
                write_model(model, range_path(path), "libsvm-range")
            except CannotExport:  # It needs none, or the model would have been refused too.
                range_path(path).unlink(missing_ok=True)  # An earlier model's would be taken for this one's.
