"""The files that a command reads and writes."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service.forms import DataFile
from svm_core.errors import InvalidModelFile, InvalidSetting
from svm_core.formats.disk import read_model
from svm_core.model.trained import TrainedModel

STANDARD_INPUT = Path("-")


@contextmanager
def data_file(path: Path) -> Iterator[DataFile]:
    """The readers look ahead and back, so what comes through a pipe is first copied to a temporary file."""
    with sys.stdin.buffer if path == STANDARD_INPUT else path.open("rb") as source:
        if path != STANDARD_INPUT and path.is_file():
            yield DataFile(path, path.name)
            return
        with tempfile.NamedTemporaryFile(prefix="svm-") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            yield DataFile(Path(copy.name))


def load_model(path: Path) -> TrainedModel:
    try:
        return read_model(path)
    except InvalidModelFile as error:
        raise InvalidModelFile(f"{path}: {error}") from None


def check_output(path: Path, *inputs: Path) -> None:
    """Before training, so that no work is lost."""
    if path == STANDARD_INPUT or (path.exists() and not path.is_file()):
        raise InvalidSetting(f"-o {path} is not a file. Name one, such as model.svm.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InvalidSetting(f"-o {path} is in a folder that is missing or read-only. Name another.")
    for source in inputs if path.exists() else ():
        if os.path.samestat(path.stat(), os.fstat(0) if source == STANDARD_INPUT else source.stat()):
            raise InvalidSetting(f"-o {path} would overwrite the data. Name another file, such as model.svm.")
