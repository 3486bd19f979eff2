"""Which replicas are alive, by leases on the database's clock.

A replica judges another only over time in which it could itself renew. So when the database returns
from an outage, every replica has a whole lease in which to show that it is still there.
"""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import sqlalchemy as sa

from service.storage.catalogue.tables import leases
from service.storage.liveness.locks import Members
from svm_core.errors import StorageFailed

if TYPE_CHECKING:
    from service.storage.catalogue.postgres import Postgres

# As shares of a lease: how often it is renewed, and the gap that counts as having been out of touch.
RENEWAL, GAP = 0.1, 0.4
NOW = sa.cast(sa.extract("epoch", sa.func.now()), sa.Double)


class Leases:
    def __init__(self, database: "Postgres", own_id: str, seconds: float) -> None:
        self.own_id = own_id
        self._database, self._seconds = database, seconds
        self._own = leases.c.server == own_id
        self._renewed: float | None = None  # While we hold a lease.

    def join(self) -> None:
        from sqlalchemy.dialects.postgresql import insert

        fresh = {"server": self.own_id, "seconds": self._seconds, "renewed_at": NOW, "in_touch_since": NOW}
        unbroken = NOW - leases.c.renewed_at < GAP * self._seconds
        renewed = {"renewed_at": NOW, "in_touch_since": sa.case((unbroken, leases.c.in_touch_since), else_=NOW)}
        self._renewal = insert(leases).values(fresh).on_conflict_do_update(index_elements=["server"], set_=renewed)
        with self._database.transaction() as db:
            self._renew(db)
        self._database.with_each_beat = self._renew_if_due

    def confirm(self) -> None:
        """Before taking on work: a replica that has just woken may have been evicted."""
        if self._is_older_than(GAP):
            with self._database.transaction() as db:
                self._renew(db)

    def poll(self) -> Members:
        """See who is alive, and evict the rest."""
        judge = leases.alias("judge")
        silent_for = judge.c.renewed_at - sa.func.greatest(leases.c.renewed_at, judge.c.in_touch_since)
        lapsed = leases.delete().where(judge.c.server == self.own_id, silent_for > leases.c.seconds)
        with self._database.transaction() as db:
            dead = set(db.scalars(lapsed.returning(leases.c.server)))
            return Members({self.own_id, *db.scalars(sa.select(leases.c.server))}, dead)

    def leave(self) -> None:
        if self._renewed is not None:
            self._renewed = None
            with suppress(StorageFailed), self._database.transaction() as db:
                db.execute(leases.delete().where(self._own))

    def _renew_if_due(self, db: sa.Connection) -> None:
        if self._is_older_than(RENEWAL):
            self._renew(db)

    def _renew(self, db: sa.Connection) -> None:
        started = time.monotonic()
        db.exec_driver_sql("SET LOCAL synchronous_commit = off")  # A slow disk must not cost us the lease.
        db.execute(self._renewal)
        self._renewed = started

    def _is_older_than(self, share: float) -> bool:
        renewed = self._renewed
        return renewed is not None and time.monotonic() - renewed > share * self._seconds
