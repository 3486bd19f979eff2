"""The catalogue's tables, and the SQLite file that holds them."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.schema import CreateIndex, CreateTable

from service.errors import StorageFailed

metadata = sa.MetaData()

models = sa.Table(
    "models",
    metadata,
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("id", sa.String, nullable=False, unique=True),
    sa.Column("status", sa.String, nullable=False, index=True),
    sa.Column("created_at", sa.DateTime, nullable=False),  # UTC
    sa.Column("progress", sa.Float, nullable=False, default=0.0),
    sa.Column("owner", sa.String),  # The server that is training it.
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    sa.Column("upload", sa.String),  # Until training ends.
    sa.Column("file", sa.String),  # Once ready.
    sa.Column("tags", sa.JSON, nullable=False),
    sa.Column("error", sa.JSON),
    sa.Column("summary", sa.JSON, nullable=False),
    sqlite_autoincrement=True,  # Positions are cursors, so they are never reused.
)

# Every `tag` filter that finds a model: "name" and "name:value".
tag_filters = sa.Table(
    "tag_filters",
    metadata,
    sa.Column("model_id", sa.String, primary_key=True),
    sa.Column("text", sa.String, primary_key=True, index=True),
)


class Database:
    """SQLite, on its rollback journal: many Pythons link a version whose WAL can corrupt the file."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            path.touch(mode=0o600)
        self._engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 30}, hide_parameters=True
        )
        # Below EXTRA, a power cut can undo the last commit.
        sa.event.listen(self._engine, "connect", lambda raw, _: raw.execute("PRAGMA synchronous = EXTRA"))
        # SQLite sleeps and retries on a locked file; our own threads queue faster than that.
        self._turn = threading.Lock()
        with self.transaction() as connection:
            for table in metadata.sorted_tables:
                connection.execute(CreateTable(table, if_not_exists=True))
                for index in table.indexes:
                    connection.execute(CreateIndex(index, if_not_exists=True))
        self._watcher = sqlite3.connect(path, timeout=0, check_same_thread=False)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._turn, self._engine.begin() as connection:
                yield connection
        except sa.exc.DatabaseError as error:
            raise StorageFailed(
                f"The catalogue in the data folder failed: {error.orig}. "
                "Free some space or mend the folder, then try again."
            ) from error

    def version(self) -> int | None:
        """A number that changes with every commit by any process; None during one. It never waits."""
        try:
            version: int = self._watcher.execute("PRAGMA data_version").fetchone()[0]
        except sqlite3.DatabaseError:
            return None
        return version

    def close(self) -> None:
        self._watcher.close()
        self._engine.dispose()
