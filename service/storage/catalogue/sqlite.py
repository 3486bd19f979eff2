"""The SQLite file that holds the catalogue."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from service.errors import CannotStart
from service.storage.catalogue import migrations, tables
from service.storage.catalogue.database import Database, Identity
from svm_core.errors import StorageFailed

LOCK_SECONDS = 30
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# Above any stored model's position, and below the largest cursor.
TOP_POSITION = 2**61
# A row in memory hides the stored rows that share this column with it.
OVERLAY_KEYS = {
    tables.models: "id",
    tables.large_fields: "model_id",
    tables.tag_filters: "model_id",
    tables.aliases: "name",
    tables.alias_moves: "alias",
    tables.pairing: "id",
}


class Sqlite(Database):
    """SQLite, on its rollback journal: many Pythons link a version whose WAL can corrupt the file."""

    def __init__(self, path: Path | None) -> None:
        """Without a path, it is in memory."""
        if path and not path.exists():
            path.touch(mode=0o600)
        self._path = path
        self._yet_to_overlay: dict[sa.Table, str] = {}
        # One connection, at which our threads queue: that is faster than SQLite's sleeping on a locked file.
        self._turn = threading.Lock()
        self._engine = sa.create_engine(
            "sqlite://", creator=lambda: _connect(path), poolclass=sa.StaticPool, hide_parameters=True
        )
        with self.transaction() as db:
            if migrations.stored_version(db) != migrations.FORMAT_VERSION:
                db.exec_driver_sql("BEGIN IMMEDIATE")  # The driver would commit each change of schema by itself.
                migrations.bring_up_to_date(db)
        self._watcher = _Watcher(path.as_uri()) if path else None

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._turn, self._engine.begin() as connection:
                if self._yet_to_overlay:
                    self._overlay(connection)
                yield connection
        except sa.exc.DatabaseError as error:
            raise StorageFailed(
                f"The catalogue in the data folder failed: {error.orig}. "
                "Free some space or mend the folder, then try again."
            ) from error

    def revision(self) -> int | None:
        """Up to the moment, or None during a commit."""
        return self._watcher.revision() if self._watcher else 0

    def identity(self) -> Identity:
        assert self._path is not None
        status, boot = self._path.stat(), BOOT_ID.read_text().strip() if BOOT_ID.exists() else ""
        return Identity(str(os.statvfs(self._path).f_fsid), str(status.st_ino), run=f"{boot} {status.st_dev}")

    def lay_over(self, path: Path) -> None:
        """Show the catalogue at `path`, which is only ever read, beneath what this one holds in memory."""
        address = f"{path.as_uri()}?mode=ro"
        with self.transaction() as db:
            db.exec_driver_sql("ATTACH ? AS stored", (address,))
            if not migrations.is_readable(migrations.stored_version(db, "stored")):
                raise CannotStart(
                    f"{path} has an earlier format, which a read-only server cannot upgrade. "
                    "Start this release on the folder once without SVM_READ_ONLY."
                )
            db.execute(tables.models.update().values(position=tables.models.c.position + TOP_POSITION))
        self._yet_to_overlay, self._watcher = dict(OVERLAY_KEYS), _Watcher(address)

    def _overlay(self, db: sa.Connection) -> None:
        """SQLite looks a name up among the temporary ones first. A table may come later, as another server upgrades."""
        stored = sa.inspect(db).get_table_names("stored")
        for table in [table for table in self._yet_to_overlay if table.name in stored]:
            key, columns = self._yet_to_overlay[table], ", ".join(f'"{column.name}"' for column in table.c)
            db.exec_driver_sql(
                f"CREATE TEMP VIEW {table} AS SELECT {columns} FROM main.{table} UNION ALL "
                f"SELECT {columns} FROM stored.{table} WHERE {key} NOT IN (SELECT {key} FROM main.{table})"
            )
            del self._yet_to_overlay[table]

    def close(self) -> None:
        if self._watcher:
            self._watcher.connection.close()
        with self._turn:
            self._engine.dispose()


class _Watcher:
    def __init__(self, address: str) -> None:
        self.connection = sqlite3.connect(address, timeout=0, check_same_thread=False, uri=True)
        self._data_version: int | None = None
        self._revision = 0

    def revision(self) -> int | None:
        try:
            [(data_version,)] = self.connection.execute("PRAGMA data_version")
            if data_version != self._data_version:
                [(self._revision,)] = self.connection.execute("SELECT number FROM revision")
                self._data_version = data_version
        except sqlite3.DatabaseError:
            return None
        return self._revision


def _connect(path: Path | None) -> sqlite3.Connection:
    address = path.as_uri() if path else ":memory:"
    connection = sqlite3.connect(address, LOCK_SECONDS, check_same_thread=False, uri=True)
    connection.execute("PRAGMA synchronous = EXTRA")  # Below that, a power cut can undo the last commit.
    connection.execute("PRAGMA secure_delete = ON")  # A summary holds labels and column names.
    connection.execute("PRAGMA temp_store = MEMORY")  # There may be no writable temporary folder.
    return connection
