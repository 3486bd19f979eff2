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
    def __init__(self, database: Database, is_kept: bool) -> None:
        """A folder keeps none: there, a lock shows for certain whether a file's writer is gone."""
        self._database, self._is_kept = database, is_kept

    def add(self, name: str, writer: str) -> None:
        self._execute(loose_files.insert().values(name=name, writer=writer))

    def remove(self, name: str) -> None:
        """The file is gone."""
        self._execute(loose_files.delete().where(loose_files.c.name == name))

    def withhold(self, name: str) -> None:
        """The file is no orphan for as long as `WITHHELD` counts as alive."""
        self._execute(loose_files.update().where(loose_files.c.name == name).values(writer=WITHHELD))

    def writers(self) -> set[str | None]:
        """None stands for the files that no writer may record any more."""
        if not self._is_kept:
            return set()
        with self._database.transaction() as db:
            return set(db.scalars(sa.select(loose_files.c.writer).distinct()))

    def condemn_orphans(self, who_is_alive: Callable[[], Collection[str]]) -> list[str]:
        """Those returned can never be recorded, even by a writer that turns out to be alive."""
        # In this order: a server that joins after the poll must not pass for dead.
        if not (writers := self.writers()) or not (gone := writers - set(who_is_alive())):
            return []
        with self._database.exclusive() as db:
            db.execute(loose_files.update().where(loose_files.c.writer.in_(gone - {None})).values(writer=None))
            return list(db.scalars(sa.select(loose_files.c.name).where(loose_files.c.writer.is_(None))))

    # These two are steps of an exclusive transaction.

    def record(self, db: sa.Connection, name: str) -> None:
        still_ours = loose_files.delete().where(loose_files.c.name == name, loose_files.c.writer.is_not(None))
        if self._is_kept and not db.execute(still_ours).rowcount:
            raise Outage("database", "this server was out of touch with it for so long that its file was swept")

    def release(self, db: sa.Connection, name: str | None) -> None:
        if self._is_kept and name:
            db.execute(loose_files.insert(), {"name": name, "writer": None})

    def _execute(self, statement: sa.Executable) -> None:
        if self._is_kept:
            with self._database.transaction() as db:
                db.execute(statement)
