"""The files that a command reads and writes."""

import os
import sys
from pathlib import Path
from typing import BinaryIO

from svm_core.errors import InvalidSetting
from svm_core.formats.disk import check_writable

STANDARD_INPUT = Path("-")


def source(path: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if path == STANDARD_INPUT else path


def check_output(path: Path, *inputs: Path) -> None:
    """Before training, so that no work is lost."""
    if path == STANDARD_INPUT:
        raise InvalidSetting("-o - is not a file. Name one, such as model.svm.")
    check_writable(path, f"-o {path}")
    for read in inputs if path.exists() else ():
        if os.path.samestat(path.stat(), os.fstat(0) if read == STANDARD_INPUT else read.stat()):
            raise InvalidSetting(f"-o {path} would overwrite the data. Name another file, such as model.svm.")
