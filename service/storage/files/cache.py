"""Local copies of a bucket's files, each named for its model and checksum. The least recently used go first."""

import errno
import os
import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from glob import glob
from pathlib import Path

from service.storage.files.folder import drafting

# How long a copy whose path was handed out is safe from eviction. Its time stamp is set that far ahead.
LOAN_SECONDS = 60
# A copy is written under this prefix. One that is older than a loan was left by a crash.
DRAFT = "draft-"


class FileCache:
    """Several processes may share the folder. Reading and removing never raise."""

    def __init__(self, folder: Path | None, max_bytes: int) -> None:
        """Without a folder, it keeps nothing."""
        self._folder, self._max_bytes = folder, max_bytes

    def read(self, name: str, checksum: str) -> bytes | None:
        try:
            path, now = self._path(name, checksum), time.time()
            os.utime(path, (now, max(now, path.stat().st_mtime)))
            return path.read_bytes()
        except OSError:
            return None

    def keep(self, name: str, checksum: str, content: bytes) -> None:
        """If there is room."""
        if len(content) <= self._max_bytes:
            with suppress(OSError):
                self._write(self._path(name, checksum), content)

    def lend(self, name: str, checksum: str, content: bytes) -> Path:
        path = self._path(name, checksum)
        until = time.time() + LOAN_SECONDS
        with suppress(OSError):
            os.utime(path, (until, until))
            if path.read_bytes() == content:
                return path
        self._write(path, content, until)
        return path

    def model_ids(self) -> set[str]:
        return {path.name.partition(".")[0] for path in self._glob("*.*")}

    def drop(self, model_ids: Collection[str]) -> None:
        for model_id in model_ids:
            for path in self._glob(f"{model_id}.*"):
                with suppress(OSError):
                    path.unlink()

    def trim(self, room: int = 0) -> None:
        now, found = time.time(), []
        for path in self._glob("*"):
            with suppress(OSError):
                status = path.stat()
                if not path.name.startswith(DRAFT):
                    found.append((status.st_mtime, status.st_size, path))
                elif status.st_ctime < now - LOAN_SECONDS:
                    path.unlink()
        excess = room + sum(size for _, size, _ in found) - self._max_bytes
        for used, size, path in sorted(found):
            if excess > 0 and used <= now:
                excess -= size
                with suppress(OSError):
                    path.unlink()

    def _glob(self, pattern: str) -> list[Path]:
        return [self._folder / name for name in glob(pattern, root_dir=self._folder)] if self._folder else []

    def _path(self, name: str, checksum: str) -> Path:
        if self._folder is None:
            raise OSError(errno.EROFS, "There is no writable /tmp or TMPDIR for a copy of the model")
        return self._folder / f"{Path(name).name.partition('.')[0]}.{checksum}"

    def _write(self, path: Path, content: bytes, stamp: float | None = None) -> None:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        self.trim(0 if path.exists() else len(content))
        with drafting(draft := path.with_name(DRAFT + secrets.token_hex(8)), content):
            os.utime(draft, (stamp, stamp) if stamp else None)
            draft.replace(path)
