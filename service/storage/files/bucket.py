"""Uploads and model files in an S3 bucket. The local folder holds only copies, and files in passing."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from service.forms import Payload
from service.storage.files.cache import FileCache
from service.storage.files.local import (
    MARKER,
    Files,
    Marker,
    ModelFile,
    checksum,
    describe_form,
    side_file,
    verified,
)
from service.storage.outages import missing_extra
from svm_core.errors import StorageFailed


class BucketFiles(Files):
    def __init__(self, data_dir: Path, server_id: str, read_only: bool, url: str, cache: FileCache) -> None:
        try:
            from service.storage.files.s3 import Bucket
        except ImportError:
            raise missing_extra("store", "s3") from None
        super().__init__(data_dir, server_id, read_only)
        self._bucket, self._cache = Bucket(url), cache
        self.place, self.heartbeat = url, self._bucket.heartbeat

    def save_upload(self, name: str, sent: Payload) -> None:
        """A form's folder becomes one archive, so it is stored and removed whole."""
        if isinstance(sent, bytes):
            self._bucket.put(name, sent)
            return
        with self._writing():
            folder = describe_form(sent)
            with tempfile.TemporaryFile(dir=folder) as packed:
                with ZipFile(packed, "w") as archive:
                    for path in folder.iterdir():
                        archive.write(path, path.name)
                self._bucket.put(name, packed)

    def save_model(self, name: str, content: bytes, side_content: bytes | None = None) -> ModelFile:
        file = ModelFile.of(name, content, side_content)
        if side_content:
            self._bucket.put(side_file(name), side_content)
        self._bucket.put(name, content)
        self._cache.keep(name, file.checksum, content)
        return file

    def read(self, name: str, expected: str | None) -> bytes:
        if (copy := self._cache.read(name, str(expected))) is not None and checksum(copy) == expected:
            return copy
        content = io.BytesIO()
        self._bucket.get(name, content)
        self._cache.keep(name, str(expected), verified(content.getvalue(), expected))
        return content.getvalue()

    def has(self, name: str) -> bool:
        return self._bucket.has(name)

    def local_path(self, name: str, expected: str | None) -> Path:
        content = self.read(name, expected)
        with self._writing():
            return self._cache.lend(name, str(expected), content)

    @contextmanager
    def local_upload(self, name: str) -> Iterator[Path]:
        with self.new_upload_folder() as folder:
            try:
                with (folder / "stored").open("wb") as file:
                    self._bucket.get(name, file)
                if name.endswith(".form"):
                    shutil.unpack_archive(folder / "stored", folder / "form", "zip")
                    (folder / "stored").unlink()
            except (FileNotFoundError, BadZipFile, shutil.ReadError):
                raise StorageFailed(f"The upload {name} is missing or damaged in {self.place}. Train again.") from None
            yield folder / ("form" if name.endswith(".form") else "stored")

    def discard(self, name: str) -> None:
        for part in {name, side_file(name)}:
            self._bucket.delete(part)

    def check_set_up(self) -> None:
        self._bucket.check_set_up()

    def read_marker(self, name: str = MARKER) -> Marker | None:
        self._bucket.heartbeat.require()
        return self._bucket.peek(name)

    def write_marker(self, text: str, name: str = MARKER) -> None:
        self._bucket.put_aside(name, text.encode())

    def trouble(self) -> str | None:
        return self._bucket.trouble()

    def abandon(self, name: str) -> None:
        self._bucket.abort_parts(name)
