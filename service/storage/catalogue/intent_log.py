"""The files in a bucket that no record names: those on their way in, and those on their way out.

A file is entered before it is written, and again by the transaction that lets go of it. Only what is entered
here is ever swept, and the bucket is never listed. So a sweep cannot reach what another catalogue stored,
nor what this one stored after the backup that it was restored from.
"""

from collections.abc import Callable, Collection

import sqlalchemy as sa

from service.storage.catalogue.database import Database
from service.storage.catalogue.tables import loose_files
from service.storage.outages import Outage

# In place of a writer, for a file that is not ours to remove: see `ownership`.
WITHHELD = "withheld"


class IntentLog:
    """For a folder, which needs none: there, a lock shows for certain whether a file's writer is gone."""

    def add(self, name: str, writer: str) -> None:
        pass

    def remove(self, name: str) -> None:
        """The file has been removed."""

    def withhold(self, name: str) -> None:
        """The file is no orphan for as long as `WITHHELD` counts as alive."""

    def has_orphans(self, alive: Collection[str]) -> bool:
        return False

    def condemn_orphans(self, who_is_alive: Callable[[], Collection[str]]) -> list[str]:
        """Those returned can never be recorded, even by a writer that turns out to be alive."""
        return []

    # These are steps of an exclusive transaction.

    def record(self, db: sa.Connection, name: str) -> None:
        pass

    def release(self, db: sa.Connection, name: str | None) -> None:
        pass


class BucketIntentLog(IntentLog):
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, name: str, writer: str) -> None:
        with self._database.transaction() as db:
            db.execute(loose_files.insert(), {"name": name, "writer": writer})

    def remove(self, name: str) -> None:
        with self._database.transaction() as db:
            db.execute(loose_files.delete().where(loose_files.c.name == name))

    def withhold(self, name: str) -> None:
        with self._database.transaction() as db:
            db.execute(loose_files.update().where(loose_files.c.name == name).values(writer=WITHHELD))

    def has_orphans(self, alive: Collection[str]) -> bool:
        return not self._writers() <= set(alive)

    def condemn_orphans(self, who_is_alive: Callable[[], Collection[str]]) -> list[str]:
        # In this order: a server that joins after the poll must not pass for dead.
        if not (gone := self._writers() - set(who_is_alive())):
            return []
        with self._database.exclusive() as db:
            db.execute(loose_files.update().where(loose_files.c.writer.in_(gone - {None})).values(writer=None))
            return list(db.scalars(sa.select(loose_files.c.name).where(loose_files.c.writer.is_(None))))

    def record(self, db: sa.Connection, name: str) -> None:
        still_ours = loose_files.delete().where(loose_files.c.name == name, loose_files.c.writer.is_not(None))
        if not db.execute(still_ours).rowcount:
            raise Outage("database", "this server was out of touch with it for so long that its file was swept")

    def release(self, db: sa.Connection, name: str | None) -> None:
        if name:
            db.execute(loose_files.insert(), {"name": name, "writer": None})

    def _writers(self) -> set[str | None]:
        with self._database.transaction() as db:
            return set(db.scalars(sa.select(loose_files.c.writer).distinct()))
