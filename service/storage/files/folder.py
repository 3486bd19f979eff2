"""The data folder itself: its parts, its privacy, writing a file whole, and some room kept back for a full disk."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from svm_core.errors import StorageFailed

Result = TypeVar("Result")

CATALOGUE, RESERVE = "catalogue.sqlite", "catalogue.reserve"
SUBFOLDERS = ("uploads", "models", "servers")
# For the journal of a change to the largest of records.
RESERVE_BYTES = 4 * 2**20
OTHERS = stat.S_IRWXG | stat.S_IRWXO


def prepare(data_dir: Path) -> None:
    """Make what is missing, and close to other users whatever is ours to close."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in SUBFOLDERS:
        (data_dir / name).mkdir(mode=0o700, exist_ok=True)
    for name in (*SUBFOLDERS, CATALOGUE, RESERVE):
        _make_private(data_dir / name)
    with suppress(OSError):
        if not _is_shared(data_dir):
            _make_private(data_dir)


class Reserve:
    """Even deleting a record takes room, for SQLite's journal. This file holds that room until it is needed."""

    def __init__(self, data_dir: Path | None) -> None:
        """Without a folder, it keeps nothing back."""
        self._path = data_dir and data_dir / RESERVE

    def fill(self) -> None:
        """As far as there is room."""
        if self._path is None:
            return
        with suppress(OSError), open(self._path, "ab", buffering=0, opener=_open_privately) as file:
            # Zeros would take no room on a file system that compresses.
            file.write(os.urandom(max(RESERVE_BYTES - file.tell(), 0)))

    def with_room(self, change: Callable[[], Result]) -> Result:
        """Make a change that must work on a full disk too."""
        try:
            return change()
        except StorageFailed:
            if self._path is None:
                raise
            with suppress(OSError):
                os.truncate(self._path, 0)
        try:
            return change()
        finally:
            self.fill()


@contextmanager
def drafting(draft: Path, content: bytes) -> Iterator[None]:
    """Write a private file, to which the block gives its real name. So no name ever stands for a part of one."""
    try:
        with open(draft, "wb", opener=_open_privately) as file:
            file.write(content)
        yield
    finally:
        draft.unlink(missing_ok=True)


def sync(*paths: Path) -> None:
    """Make the contents of these files, or the names in these folders, survive a power cut."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _is_shared(folder: Path) -> bool:
    """Such as /tmp or a home folder: closing it would take more than our data from other users."""
    theirs = (path for path in folder.iterdir() if not path.name.startswith(CATALOGUE))
    return bool(folder.stat().st_mode & stat.S_ISVTX) or any(path.lstat().st_mode & OTHERS for path in theirs)


def _make_private(path: Path) -> None:
    with suppress(OSError):  # It is yet to be made, or its volume keeps no modes.
        status = path.stat()
        if status.st_uid == os.geteuid() and status.st_mode & OTHERS:
            path.chmod(stat.S_IMODE(status.st_mode) & ~OTHERS)
