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
from svm_core.errors import StorageFailed

CHECK_SECONDS = 5
# The owner notes the time in its database this often, and the time before that in the marker. A copy of its disk
# then falls behind the marker, while a standby that is promoted, having lost only the last moments, does not.
TENURE_SECONDS = 60

log = logging.getLogger(__name__)


class Owner(BaseModel):
    """What the marker holds."""

    origin: Origin
    identity: Identity
    held_at: float


class Ownership:
    """For a folder that holds its own catalogue, and so is copied with it."""

    is_guest = False

    def check(self) -> None:
        """Unless that was done a moment ago."""

    def may_remove(self, name: str) -> bool:
        return True

    def may_sweep(self, name: str) -> bool:
        """Whether a file that no record here names can be nobody else's."""
        return True


class MarkedOwnership(Ownership):
    def __init__(self, database: Database, files: Files) -> None:
        self._database, self._files = database, files
        self._due = 0.0

    def check(self) -> None:
        if time.monotonic() < self._due:
            return
        # The marker first: the owner's database is never behind one that was written earlier.
        origin, text = self._files.origin(), self._files.read_owner()
        own = self._database.identity()
        with self._database.transaction() as db:
            held_at = db.scalar(sa.select(sa.func.max(tenure.c.held_at))) or 0.0
        try:
            owner = None if text is None else Owner.model_validate_json(text)
        except ValidationError:
            self._be_guest(own, None)
        else:
            if owner is None or not origin.is_that_of(owner.origin):  # The original does not use a copy of its files.
                self._be_owner(Owner(origin=origin, identity=own, held_at=0), held_at, text)
            elif self._succeeds(owner, own, held_at):
                own = own._replace(addresses=tuple(sorted({*own.addresses, *owner.identity.addresses})))
                self._be_owner(Owner(origin=origin, identity=own, held_at=min(owner.held_at, held_at)), held_at, text)
            else:
                self._be_guest(own, owner.identity)
        self._due = time.monotonic() + CHECK_SECONDS

    def may_remove(self, name: str) -> bool:
        self.check()
        return not self.is_guest or self.may_sweep(name)

    def may_sweep(self, name: str) -> bool:
        self.check()
        return tag_of(name) == self._files.tag

    def _succeeds(self, owner: Owner, own: Identity, held_at: float) -> bool:
        """Whether ours is the owner's database, perhaps restarted or failed over, or has replaced it."""
        known = owner.identity
        is_same_run = own.run is not None and own.run == known.run
        if own.server != known.server or not (is_same_run or set(own.addresses) & set(known.addresses)):
            return False
        if own.database != known.database:
            return self._database.was_dropped(known)
        return own.schema == known.schema and (is_same_run or held_at >= owner.held_at)

    def _be_owner(self, owner: Owner, held_at: float, marked: str | None) -> None:
        if self.is_guest:
            log.info("This database now owns the files in %s.", self._files.place)
        self.is_guest, self._files.tag = False, ""
        with suppress(StorageFailed):  # Deleting must work on a full disk. The next check tries again.
            if (now := time.time()) > held_at + TENURE_SECONDS:
                with self._database.exclusive() as db:
                    if not db.execute(tenure.update(), {"held_at": now}).rowcount:
                        db.execute(tenure.insert(), {"held_at": now})
                owner.held_at = held_at
            if (text := owner.model_dump_json()) != marked:
                self._files.write_owner(text)

    def _be_guest(self, own: Identity, owner: Identity | None) -> None:
        if not self.is_guest:
            log.warning(
                "The files in %s belong to another copy of this database, so those of deleted models stay. If this "
                "one has replaced it for good, delete %s there. If not, give this one a copy of the files.",
                self._files.place,
                OWNER_MARKER,
            )
        pair = (own._replace(run=None), owner and owner._replace(run=None, addresses=()))
        self.is_guest, self._files.tag = True, checksum(repr(pair).encode())[:TAG_LENGTH]
