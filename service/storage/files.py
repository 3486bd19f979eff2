"""Uploads and model files.

A file is named for its model and for the server that wrote it. So two servers never write the same
file, and a file that the catalogue does not name is known to be an orphan once its writer is gone.
"""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from service.errors import StorageFailed

NAME = re.compile(r"[0-9a-f]{32}\.(?P<writer>[0-9a-f]{12})\.(json|svm)(\.partial)?")

log = logging.getLogger(__name__)


class Files:
    def __init__(self, data_dir: Path, server_id: str) -> None:
        self._root = data_dir
        self._server_id = server_id
        self._folders = [data_dir / "uploads", data_dir / "models"]
        for folder in self._folders:
            folder.mkdir(mode=0o700, exist_ok=True)

    def save_upload(self, model_id: str, content: bytes) -> str:
        return self._save(f"uploads/{model_id}.{self._server_id}.json", content)

    def save_model(self, model_id: str, content: bytes) -> str:
        return self._save(f"models/{model_id}.{self._server_id}.svm", content)

    def path(self, name: str) -> Path:
        return self._root / name

    def remove(self, *names: str | None) -> None:
        for name in filter(None, names):
            try:
                self.path(name).unlink(missing_ok=True)
            except OSError as error:
                log.warning("Could not remove %s (%s); the next start will try again.", name, error.strerror)

    def with_writers(self) -> Iterator[tuple[str, str]]:
        """Each file of ours, and the id of the server that wrote it. Anybody else's are passed over."""
        for folder in self._folders:
            for name in os.listdir(folder):
                if match := NAME.fullmatch(name):
                    yield f"{folder.name}/{name}", match["writer"]

    def _save(self, name: str, content: bytes) -> str:
        """Once this returns, the whole file survives a power cut."""
        partial = f"{name}.partial"
        try:
            with open(self.path(partial), "wb", opener=_open_privately) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            self.path(partial).replace(self.path(name))
            _sync_folder(self.path(name).parent)
        except OSError as error:
            self.remove(partial, name)
            raise StorageFailed(
                f"The server could not write to its data folder: {error.strerror}. "
                "Free some space or mend the folder, then try again."
            ) from error
        return name


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
