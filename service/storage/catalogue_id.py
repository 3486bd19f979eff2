"""A catalogue and the place of its files belong together, and a server refuses to start on any other pair.

The catalogue holds an id, and the place a marker with the same. Only a data folder that holds both needs neither.
"""

import uuid

import sqlalchemy as sa

from service.errors import CannotStart
from service.storage.catalogue.database import Database
from service.storage.catalogue.tables import models, pairing
from service.storage.files.local import MARKER, Files


def recorded_place(database: Database) -> str | None:
    with database.transaction() as db:
        place: str | None = db.scalar(sa.select(pairing.c.place))
    return place


def bind(database: Database, files: Files, read_only: bool) -> None:
    files.check_set_up()  # Rather than find out under the lock that the store is away.
    if read_only or recorded_place(database):
        with database.transaction() as db:
            row = db.execute(pairing.select()).first()
        _check(row.id if row else None, row.place if row else "its own data folder", files)
        return
    # The id is committed first: after a crash between the marker and the place, we know the marker for ours.
    with database.exclusive() as db:
        if db.scalar(sa.select(pairing.c.place)) is None and db.scalar(sa.select(models.c.id).limit(1)):
            raise CannotStart(
                f"This folder's models are not in {files.place}. Unset SVM_STORAGE_URL, "
                "or copy them with: svm migrate THIS_FOLDER --data-dir NEW_FOLDER"
            )
        if db.scalar(sa.select(pairing.c.id)) is None:
            db.execute(pairing.insert(), {"id": uuid.uuid4().hex})
    with database.exclusive() as db:
        database.allow_pauses(db)  # A new store can take seconds over its first object.
        own_id, place = db.execute(pairing.select()).one()
        if place is None and files.read_marker() is None:
            files.write_marker(own_id)
        _check(own_id, place, files)
        db.execute(pairing.update().values(place=place or files.place))


def _check(own_id: str | None, place: str | None, files: Files) -> None:
    if (marker := files.read_marker()) is None:
        raise CannotStart(
            f"The catalogue keeps its files in {place}, and {files.place} here lacks their {MARKER}. Every replica "
            "needs the same SVM_STORAGE_URL or, without one, the very same folder. "
            "If you moved the files, copy that one too."
        )
    if marker.text != own_id:
        raise CannotStart(
            f"{files.place} holds the files of another catalogue. Correct SVM_DATABASE_URL or --data-dir, restore the "
            "catalogue from a backup, or give this one a prefix or a folder of its own."
        )
