"""What the catalogue asks of a database. `sqlite` and `postgres` each provide it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

import sqlalchemy as sa

from service.storage.catalogue import tables
from service.storage.outages import Heartbeat


class Identity(NamedTuple):
    """What a copy of a database's contents does not bring along."""

    server: str  # Shared by standbys, and by copies of its disk.
    database: str
    schema: str = ""
    run: str | None = None  # New at each start of the server.
    addresses: tuple[str, ...] = ("",)

    def is_same_run_as(self, other: "Identity") -> bool:
        return self._replace(addresses=()) == other._replace(addresses=())


class Database(ABC):
    heartbeat: Heartbeat | None = None  # If it is reached over a network.

    @abstractmethod
    def transaction(self) -> AbstractContextManager[sa.Connection]: ...

    @abstractmethod
    def revision(self) -> int | None:
        """It changes when any process deletes a model or changes an alias. It never waits."""

    @abstractmethod
    def identity(self) -> Identity: ...

    @abstractmethod
    def close(self) -> None: ...

    def was_dropped(self, neighbour: Identity) -> bool:
        """Whether another database of the same server is known to be gone."""
        return False

    @contextmanager
    def exclusive(self) -> Iterator[sa.Connection]:
        """A transaction that runs beside no other of its kind, so it can act on what it has read."""
        with self.transaction() as db:
            db.execute(tables.revision.update().values(number=tables.revision.c.number))
            yield db

    def allow_pauses(self, db: sa.Connection) -> None:  # noqa: B027
        """This transaction does slow work between its statements, which must not pass for a frozen server."""

    def settle(self) -> None:  # noqa: B027
        """Wait out any exclusive transaction whose commit may be on its way, although its sender has given up."""


def count_change(db: sa.Connection) -> None:
    """Tell every process that a name may no longer stand for the model that it has cached."""
    db.execute(tables.revision.update().values(number=tables.revision.c.number + 1))
