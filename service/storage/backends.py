"""Where a server keeps things: the parts that its settings choose, put together. `Store` is the logic over them."""

import logging
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from service.errors import CannotStart
from service.settings import Settings
from service.storage import catalogue_id
from service.storage.catalogue.database import Database
from service.storage.catalogue.intent_log import IntentLog
from service.storage.catalogue.sqlite import Sqlite
from service.storage.files import folder
from service.storage.files.cache import FileCache
from service.storage.files.local import MARKER, Files
from service.storage.liveness.leases import Leases
from service.storage.liveness.locks import Locks
from service.storage.outages import importing_extra
from service.storage.ownership import Ownership

if TYPE_CHECKING:
    from service.storage.catalogue.postgres import Postgres

log = logging.getLogger(__name__)


class Backends:
    """Making one uses neither the database nor the bucket. `open` does, and may be tried again after an outage."""

    def __init__(self, settings: Settings) -> None:
        data_dir, read_only = settings.data_dir.absolute(), settings.read_only
        self._data_dir, self._settings, self._read_only = data_dir, settings, read_only
        self._catalogue_path = data_dir / folder.CATALOGUE
        self._closing, self._is_laid_over = ExitStack(), False
        self._postgres = _postgres(settings)
        # Apart, so that no sweep can reach what the folder held before it became a replica's.
        root = data_dir / "replica" if settings.database_url and settings.storage_url else data_dir
        self.locks = Locks(root)
        own_id = self.locks.own_id
        self.membership = Leases(self._postgres, own_id, settings.lease_seconds) if self._postgres else self.locks
        self.file_cache = FileCache(self._folder_for_copies(root), settings.file_cache_bytes)
        self.files = open_files(root, own_id, read_only, settings.storage_url, self.file_cache)
        self.reserve = folder.Reserve(None if self._postgres else root)
        if not read_only:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.prepare(root)
        self._check_folder()
        self.database: Database = self._postgres or Sqlite(None if read_only else self._catalogue_path)
        self.intent_log = IntentLog(self.database, is_kept=bool(settings.storage_url))
        self.ownership = Ownership(self.database, self.files, is_shared=settings.has_remote_storage and not read_only)
        self.heartbeats = [heartbeat for heartbeat in (self.database.heartbeat, self.files.heartbeat) if heartbeat]
        if not read_only:
            self.locks.join()
            self.reserve.fill()

    def open(self, may_be_empty: bool) -> None:
        if self._postgres:
            self._postgres.prepare()
        elif self._read_only and not self._is_laid_over:
            self._lay_over_folder(may_be_empty)
        if self._settings.has_remote_storage:
            catalogue_id.bind(self.database, self.files, self._read_only)
        elif place := catalogue_id.recorded_place(self.database):
            raise CannotStart(f"This folder's catalogue keeps its files in {place}. Set SVM_STORAGE_URL to that.")
        self.ownership.check()
        if isinstance(self.membership, Leases) and not self._read_only:
            self.membership.join()
        for heartbeat in self.heartbeats:
            heartbeat.start()

    def temporary_folder(self) -> Path:
        """It lasts until `close`."""
        return Path(self._closing.enter_context(tempfile.TemporaryDirectory(prefix="svm-")))

    def close(self) -> None:
        for heartbeat in self.heartbeats:
            heartbeat.stop()
        self.membership.leave()
        self.locks.leave()
        self.database.close()
        self._closing.close()

    def _folder_for_copies(self, root: Path) -> Path | None:
        if self._settings.storage_url:
            with suppress(OSError):
                return self.temporary_folder() if self._read_only else root / "copies"
        return None

    def _check_folder(self) -> None:
        """With the wrong catalogue, the sweep would take every model in the folder for an orphan."""
        here, has_catalogue = self._data_dir, self._has_catalogue()
        if self._settings.database_url and self._settings.storage_url:
            if has_catalogue:
                log.warning("The catalogue in %s is not used. `svm migrate` copies it into the cluster.", here)
        elif self._settings.database_url and has_catalogue:
            raise CannotStart(
                f"{here} has a catalogue of its own. Unset SVM_DATABASE_URL, "
                f"or copy its models with: svm migrate {here} --data-dir NEW_FOLDER"
            )
        elif (here / MARKER).exists():
            if not self._settings.database_url:
                raise CannotStart(f"The catalogue of the models in {here} is in PostgreSQL. Set SVM_DATABASE_URL.")
        elif not self._read_only and any(self.files.with_writers()):
            # Looked for after the files: a server that starts beside us makes them in the other order.
            needed = MARKER if self._postgres else folder.CATALOGUE
            if not ((here / MARKER).exists() if self._postgres else self._has_catalogue()):
                raise CannotStart(
                    f"{here} holds models but no {needed}. Restore that file, or choose another folder with --data-dir."
                )

    def _has_catalogue(self) -> bool:
        return self._catalogue_path.exists() and self._catalogue_path.stat().st_size > 0

    def _lay_over_folder(self, may_be_empty: bool) -> None:
        assert isinstance(self.database, Sqlite)
        if self._has_catalogue():
            self.database.lay_over(self._catalogue_path)
        elif not may_be_empty:
            raise CannotStart(
                f"A read-only server has nothing to serve: {self._data_dir} holds no {folder.CATALOGUE}. "
                "Name a data folder with --data-dir, or a model file with --model ALIAS=FILE."
            )
        self._is_laid_over = True


def open_files(data_dir: Path, server_id: str, read_only: bool, url: str | None, cache: FileCache) -> Files:
    if not url:
        return Files(data_dir, server_id, read_only)
    with importing_extra("store", "s3"):
        from service.storage.files.bucket import BucketFiles
    return BucketFiles(data_dir, server_id, read_only, url, cache)


def _postgres(settings: Settings) -> "Postgres | None":
    if not settings.database_url:
        return None
    with importing_extra("database", "postgres"):
        from service.storage.catalogue.postgres import Postgres
    return Postgres(settings.database_url.get_secret_value(), settings.read_only)
