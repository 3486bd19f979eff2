"""Uploads and model files in an S3 bucket. The local folder holds only copies, and files in passing."""

import io
import logging
import math
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from service.errors import CannotStart
from service.forms import Payload
from service.storage.files import local, s3
from service.storage.files.cache import FileCache
from service.storage.files.local import MARKER, Files, Marker, ModelFile, Origin, side_file
from service.storage.outages import Heartbeat, Outage, Refused
from svm_core.errors import StorageFailed

HEARTBEAT_SECONDS = 2.0
# How long health shows a failure that may have passed, unless a success comes first.
TROUBLE_SECONDS = 25

log = logging.getLogger(__name__)


class BucketFiles(Files):
    def __init__(self, data_dir: Path, server_id: str, read_only: bool, url: str, cache: FileCache) -> None:
        super().__init__(data_dir, server_id, read_only)
        self.place, self._cache = url, cache
        self.heartbeat: Heartbeat = Heartbeat("store", self._check, HEARTBEAT_SECONDS)
        self._client, self._checker = s3.connect()
        self._failing: dict[str, tuple[str, float]] = {}  # For each action whose last try failed: why, and until when.

    def save_upload(self, name: str, sent: Payload) -> None:
        """A form's folder becomes one archive, so it is stored and removed whole."""
        if isinstance(sent, bytes):
            self._put(name, sent)
            return
        with self._writing():
            folder = local.describe_form(sent)
            with tempfile.TemporaryFile(dir=folder) as packed:
                with ZipFile(packed, "w") as archive:
                    for path in folder.iterdir():
                        archive.write(path, path.name)
                self._put(name, packed)

    def save_model(self, name: str, content: bytes, side_content: bytes | None = None) -> ModelFile:
        file = ModelFile.of(name, content, side_content)
        if side_content:
            self._put(side_file(name), side_content)
        self._put(name, content)
        self._cache.keep(name, file.checksum, content)
        return file

    def read(self, name: str, expected: str | None) -> bytes:
        if (copy := self._cache.read(name, str(expected))) is not None and local.checksum(copy) == expected:
            return copy
        content = io.BytesIO()
        self._get(name, content)
        self._cache.keep(name, str(expected), local.verified(content.getvalue(), expected))
        return content.getvalue()

    def has(self, name: str) -> bool:
        with suppress(FileNotFoundError), self._calling(name) as where:
            return bool(self._client.head_object(**where))
        return False

    def local_path(self, name: str, expected: str | None) -> Path:
        content = self.read(name, expected)
        with self._writing():
            return self._cache.lend(name, str(expected), content)

    @contextmanager
    def local_upload(self, name: str) -> Iterator[Path]:
        with self.new_upload_folder() as folder:
            try:
                with (folder / "stored").open("wb") as file:
                    self._get(name, file)
                if name.endswith(".form"):
                    shutil.unpack_archive(folder / "stored", folder / "form", "zip")
                    (folder / "stored").unlink()
            except (FileNotFoundError, BadZipFile, shutil.ReadError):
                raise StorageFailed(f"The upload {name} is missing or damaged in {self.place}. Train again.") from None
            yield folder / ("form" if name.endswith(".form") else "stored")

    def discard(self, name: str) -> None:
        for part in {name, side_file(name)}:
            with self._watching("delete", part), suppress(FileNotFoundError), self._calling(part) as where:
                self._client.delete_object(**where)

    def check_set_up(self) -> None:
        try:
            self._peek(MARKER)
        except Outage as outage:
            if outage.cause in s3.WRONG_SET_UP:
                raise CannotStart(
                    f"The store refused {self.place} ({outage.cause}). Make the bucket, or correct SVM_STORAGE_URL "
                    "and the AWS_* variables. The server needs to get, put, delete and list objects."
                ) from None
            raise

    def read_marker(self, name: str = MARKER) -> Marker | None:
        self.heartbeat.require()
        return self._peek(name)

    def write_marker(self, text: str, name: str = MARKER) -> None:
        """Its fate says nothing of whether the store takes files."""
        with self._calling(name, refusable="take") as where:
            s3.put(self._client, text.encode(), where)

    def trouble(self) -> str | None:
        failing = [action for action, (_, until) in sorted(self._failing.items()) if time.monotonic() < until]
        return f"fails to {' or '.join(failing)} files" if failing else None

    def abandon(self, name: str) -> None:
        """The parts of an object that was never completed, as far as our rights allow."""
        with suppress(Outage, FileNotFoundError), self._calling(name) as where:
            found = self._client.list_multipart_uploads(Bucket=where["Bucket"], Prefix=where["Key"])
            for upload in found.get("Uploads", ()):
                self._client.abort_multipart_upload(UploadId=upload["UploadId"], **where)

    def _put(self, name: str, content: bytes | IO[bytes]) -> None:
        with self._watching("take", name), self._calling(name, refusable="take") as where:
            s3.put(self._client, content, where)

    def _get(self, name: str, into: IO[bytes]) -> None:
        try:
            with self._calling(name, "give") as where, closing(self._client.get_object(**where)["Body"]) as body:
                shutil.copyfileobj(body, into, 2**20)
        except Refused:
            self._peek(MARKER)  # To refuse everything is an outage, which queued jobs wait out.
            raise

    def _peek(self, name: str) -> Marker | None:
        """It asks even during an outage."""
        with suppress(FileNotFoundError), s3.addressing(self.place, name) as where:
            answer = self._checker.get_object(**where)
            written_at = written.timestamp() if (written := answer.get("LastModified")) else 0
            return Marker(answer["Body"].read().decode(errors="replace").strip(), Origin(self.place, written_at))
        return None

    def _check(self) -> None:
        try:
            self._peek(MARKER)
        except Outage:
            self._failing.clear()  # The outage explains them.
            raise

    def _calling(self, name: str, refusable: str | None = None) -> AbstractContextManager[dict[str, str]]:
        self.heartbeat.require()
        return s3.addressing(self.place, name, refusable)

    @contextmanager
    def _watching(self, action: str, name: str) -> Iterator[None]:
        """A store that fails only at this would pass every check."""
        self.heartbeat.require()
        try:
            yield
        except (Outage, Refused) as failure:
            if self._failing.get(action, ("", 0))[0] != failure.cause:
                log.error("The store at SVM_STORAGE_URL failed to %s %s: %s.", action, name, failure.cause)
            until = math.inf if isinstance(failure, Refused) else time.monotonic() + TROUBLE_SECONDS
            self._failing[action] = (failure.cause, until)
            raise
        self._failing.pop(action, None)
