"""Which of a catalogue's copies may remove its files.

A copy of the database has the original's id, so it is let in, as a restored backup must be. But the original may still
need what the copy deletes. So a marker beside the files names the database that owns them. Any other is a guest: it
works as usual, and removes only the files that it stored itself, which it knows by a tag in their names.
"""

import logging
import time
from contextlib import suppress

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError

from service.storage.catalogue.database import Database, Identity
from service.storage.catalogue.tables import tenure
from service.storage.files.local import OWNER_MARKER, TAG_LENGTH, Files, Origin, checksum, tag_of
from service.storage.outages import Outage
from svm_core.errors import StorageFailed

CHECK_SECONDS = 5
# A restarted database looks just like a clone of its disk. So it waits this many checks for the original to object.
HANDOVER_CHECKS = 3
# The owner notes the time in its database this often, and the time before that in the marker. A copy of its disk
# then falls behind the marker, while a standby that is promoted, having lost only the last moments, does not.
TENURE_SECONDS = 60

log = logging.getLogger(__name__)


class Owner(BaseModel):
    """What the marker holds."""

    origin: Origin
    identity: Identity
    held_at: float = 0
    # It is a guest until then.
    since: float = 0


class Ownership:
    """Without `is_shared` there is nothing to settle: a folder that holds its own catalogue is copied with it."""

    def __init__(self, database: Database, files: Files, is_shared: bool) -> None:
        self.is_guest = False
        self._database, self._files = database, files
        self._due = 0.0 if is_shared else float("inf")
        self._owned_as: Identity | None = None
        self._handover_at = 0.0  # Kept here too, since a full disk takes no marker.

    def may_sweep(self, name: str) -> bool:
        """Whether a file that no record here names can be nobody else's."""
        self.check()
        return tag_of(name) == self._files.tag

    def check(self) -> None:
        """Unless that was done a moment ago."""
        if time.monotonic() < self._due:
            return
        # The markers first: the owner's database is never behind one that was written earlier.
        id_marker, marker = self._files.read_marker(), self._files.read_marker(OWNER_MARKER)
        if id_marker is None:
            raise Outage("store", "the marker of its catalogue is gone")
        own, known, claim = self._database.identity(), None, None
        with self._database.transaction() as db:
            held_at = db.scalar(sa.select(sa.func.max(tenure.c.held_at))) or 0.0
        with suppress(ValidationError):
            known = marker and Owner.model_validate_json(marker.text)
        # The original uses no copy of its files. But those that change under a running guest are still the original's.
        if marker is None or (known and not self.is_guest and not id_marker.origin.is_that_of(known.origin)):
            claim = Owner(origin=id_marker.origin, identity=own)
        elif known and (claim := self._succeed(known, own, held_at)):
            claim.origin = id_marker.origin
        if claim:
            with suppress(StorageFailed):  # Deleting must work on a full disk. The next check tries again.
                self._renew(claim, known, held_at)
        self._settle(own, claim or known, owns=claim is not None and claim.since <= time.time())
        self._due = time.monotonic() + CHECK_SECONDS

    def _succeed(self, known: Owner, own: Identity, held_at: float) -> Owner | None:
        """The next marker, if ours is the owner's database, perhaps restarted or failed over, or has replaced it."""
        theirs, later = known.identity, time.time() + HANDOVER_CHECKS * CHECK_SECONDS
        both = own._replace(addresses=tuple(sorted({*own.addresses, *theirs.addresses})))
        if own.is_same_run_as(theirs):
            return known.model_copy(update={"identity": both, "held_at": min(known.held_at, held_at)})
        if own == self._owned_as:  # We never stopped, so that is a clone. A tenure of now leaves it behind.
            return Owner(origin=known.origin, identity=own, held_at=time.time(), since=later)
        if own.server != theirs.server or (own.run != theirs.run and not set(own.addresses) & set(theirs.addresses)):
            return None
        if own.database != theirs.database:
            return Owner(origin=known.origin, identity=both) if self._database.was_dropped(theirs) else None
        if own.schema != theirs.schema or held_at < known.held_at:
            return None
        # A server that has followed the owner through its restart knows that it is no clone.
        self._handover_at = 0 if self._owned_as else self._handover_at or later
        return known.model_copy(update={"identity": both, "since": self._handover_at})

    def _renew(self, claim: Owner, known: Owner | None, held_at: float) -> None:
        if (now := time.time()) > held_at + TENURE_SECONDS or claim.held_at > held_at:
            with self._database.exclusive() as db:
                if not db.execute(tenure.update(), {"held_at": now}).rowcount:
                    db.execute(tenure.insert(), {"held_at": now})
            claim.held_at = max(claim.held_at, held_at)
        if claim != known:
            self._files.write_marker(claim.model_dump_json(), OWNER_MARKER)

    def _settle(self, own: Identity, owner: Owner | None, owns: bool) -> None:
        if owns and self.is_guest:
            log.info("This database now owns the files in %s.", self._files.place)
        elif not (owns or self.is_guest or (owner and own.is_same_run_as(owner.identity))):
            log.warning(
                "The files in %s belong to another copy of this database, so those of deleted models stay. If this "
                "one has replaced it for good, delete %s there. If not, give this one a copy of the files.",
                self._files.place,
                OWNER_MARKER,
            )
        pair = (own._replace(run=None), owner and owner.identity._replace(run=None, addresses=()))
        self.is_guest, self._files.tag = not owns, "" if owns else checksum(repr(pair).encode())[:TAG_LENGTH]
        if owns:
            self._owned_as = own
