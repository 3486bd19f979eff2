"""Uploads and model files.

No name is written twice, and each holds the id of the server that wrote it. So
a file that the catalogue does not name is known to be an orphan once its writer is gone.
"""

import errno
import hashlib
import json
import logging
import os
import re
import secrets
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from service.forms import DataFile, Form, Payload
from service.storage.files.folder import drafting, sync
from service.storage.outages import Heartbeat
from svm_core.errors import StorageFailed

NAME = re.compile(r"[0-9a-f]{32}\.(?P<writer>[0-9a-f]{12})(-[0-9a-f]+)?\.(json|form|svm|plots)(\.partial)?")
# A guest's tag comes between the writer and the random part: see `ownership`.
TAG_LENGTH = 8
TAG = re.compile(rf"-([0-9a-f]{{{TAG_LENGTH}}})[0-9a-f]{{8}}\.")
# In a form's folder, beside its files.
FORM_RECORD = "form.json"
# Beside files whose catalogue is elsewhere.
MARKER, OWNER_MARKER = "catalogue.id", "catalogue.owner"
# A write that timed out, and was repeated, may itself land this much later.
LATE_WRITE_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ModelFile:
    """As the catalogue records it."""

    file: str
    checksum: str
    side_checksum: str | None

    @classmethod
    def of(cls, name: str, content: bytes, side_content: bytes | None) -> "ModelFile":
        return cls(name, checksum(content), checksum(side_content) if side_content else None)


class Origin(NamedTuple):
    """What tells the stored files from a copy of them, wherever either is seen from: facts about their marker."""

    name: str
    written_at: float = 0

    def is_that_of(self, other: "Origin") -> bool:
        return self.name == other.name and abs(self.written_at - other.written_at) <= LATE_WRITE_SECONDS


class Marker(NamedTuple):
    text: str
    origin: Origin


class Files:
    """In the data folder. `BucketFiles` keeps them in S3 instead."""

    heartbeat: Heartbeat | None = None  # If they are reached over a network.

    def __init__(self, data_dir: Path, server_id: str, read_only: bool) -> None:
        self.place = str(data_dir)
        self.tag = ""
        self._root, self._server_id = data_dir, server_id
        # A place for a form's files. It goes when the block ends, unless `save_upload` has taken it.
        self.new_upload_folder = temporary_folder if read_only else self._partial_upload

    @contextmanager
    def _partial_upload(self) -> Iterator[Path]:
        name = f"uploads/{uuid.uuid4().hex}.{self._server_id}.form.partial"
        try:
            with self._writing():
                self.path(name).mkdir(mode=0o700)
                yield self.path(name)
        finally:
            self.remove(name)

    def name_upload(self, model_id: str, sent: Payload) -> str:
        return self._new_name("uploads", model_id, "json" if isinstance(sent, bytes) else "form")

    def name_model(self, model_id: str) -> str:
        return self._new_name("models", model_id, "svm")

    def save_upload(self, name: str, sent: Payload) -> None:
        if isinstance(sent, bytes):
            self._save({name: sent})
            return
        with self._writing():
            folder = describe_form(sent)
            sync(*folder.iterdir(), folder)
            folder.replace(self.path(name))
            sync(self.path(name).parent)

    def save_model(self, name: str, content: bytes, side_content: bytes | None = None) -> ModelFile:
        self._save({side_file(name): side_content, name: content} if side_content else {name: content})
        return ModelFile.of(name, content, side_content)

    def read(self, name: str, expected: str | None) -> bytes:
        """An `OSError` if it is missing, or has another checksum."""
        return verified(self.path(name).read_bytes(), expected)

    def has(self, name: str) -> bool:
        return os.path.exists(self.path(name))

    def local_path(self, name: str, expected: str | None) -> Path:
        """For a child to read soon."""
        self.path(name).stat()
        return self.path(name)

    @contextmanager
    def local_upload(self, name: str) -> Iterator[Path]:
        """For `load_upload`."""
        yield self.path(name)

    def discard(self, name: str) -> None:
        """An upload, or a model with its side file."""
        for part in {name, side_file(name)}:
            self.remove(part)

    def check_set_up(self) -> None:
        """A store that is away raises an `Outage`, and one that waiting would not mend, `CannotStart`."""

    def read_marker(self, name: str = MARKER) -> Marker | None:
        path = self.path(name)
        with self._writing(), suppress(FileNotFoundError):
            return Marker(path.read_text(errors="replace").strip(), Origin(str(path.stat().st_ino)))
        return None

    def write_marker(self, text: str, name: str = MARKER) -> None:
        """Other servers may be writing it too, and a failure must leave the old one."""
        self._save({name: text.encode()}, draft=self.name_upload(uuid.uuid4().hex, b""))

    def trouble(self) -> str | None:
        """What a store that answers has been failing to do."""
        return None

    def abandon(self, name: str) -> None:
        """Remove what a server that died had stored of this file, and `discard` does not see."""

    # These three are about the local folder, wherever the stored files are.

    def path(self, name: str) -> Path:
        return self._root / name

    def remove(self, name: str) -> None:
        try:
            if self.path(name).is_dir():
                shutil.rmtree(self.path(name))
            else:
                self.path(name).unlink(missing_ok=True)
        except OSError as error:
            log.warning("Could not remove %s (%s); the next start will try again.", name, error.strerror)

    def with_writers(self) -> Iterator[tuple[str, str]]:
        """Each file of ours, and the id of the server that wrote it. Anybody else's are passed over."""
        for folder in "uploads", "models":
            for name in os.listdir(self.path(folder)):
                if match := NAME.fullmatch(name):
                    yield f"{folder}/{name}", match["writer"]

    def _new_name(self, folder: str, model_id: str, suffix: str) -> str:
        return f"{folder}/{model_id}.{self._server_id}-{self.tag}{secrets.token_hex(4)}.{suffix}"

    def _save(self, contents: dict[str, bytes], draft: str | None = None) -> None:
        """Files of one folder. Once this returns, they survive a power cut. After a failure, the sweeper has them."""
        with self._writing():
            for name, content in contents.items():
                with drafting(partial := self.path(f"{draft or name}.partial"), content):
                    sync(partial)
                    partial.replace(self.path(name))
            sync(self.path(name).parent)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageFailed(
                f"The server could not write to its data folder: {error.strerror}. "
                "Free some space or mend the folder, then try again."
            ) from error


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def verified(content: bytes, expected: str | None) -> bytes:
    if checksum(content) != expected:
        raise OSError(errno.EIO, "It is not the file that was stored")
    return content


def side_file(model_file: str) -> str:
    """The name of the file that holds what a model's plots need. An upload's name stays as it is."""
    return re.sub(r"\.svm$", ".plots", model_file)


def tag_of(name: str) -> str:
    return match[1] if (match := TAG.search(name)) else ""


def describe_form(form: Form) -> Path:
    """Returns the form's folder, which `load_upload` can now read."""
    files = [(file.path.name, file.name) for file in (form.file, form.validation) if file]
    (form.file.path.parent / FORM_RECORD).write_text(json.dumps({"fields": form.fields, "files": files}))
    return form.file.path.parent


def load_upload(path: Path) -> Payload:
    if not path.is_dir():
        return path.read_bytes()
    record = json.loads((path / FORM_RECORD).read_bytes())
    return Form(record["fields"], *(DataFile(path / stored, name) for stored, name in record["files"]))


@contextmanager
def temporary_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="svm-upload-") as folder:
            yield Path(folder)
    except OSError as error:
        raise StorageFailed(
            f"This read-only server needs a temporary folder to receive a file or draw a plot: {error.strerror}. "
            "Give it a writable /tmp or TMPDIR with room. Predicting from JSON needs none."
        ) from error
