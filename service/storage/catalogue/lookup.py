"""From an id or an alias to a model's record."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from service.errors import ModelNotFound, ModelNotReady
from service.schemas import MODEL_ID, Status, is_alias
from service.storage.catalogue.tables import aliases, models

Row = sa.Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class Location:
    id: str
    status: Status
    upload: str | None
    file: str | None
    checksum: str | None
    side_checksum: str | None

    def ready_file(self) -> str:
        if self.file is not None:
            return self.file
        if self.status == "failed":
            raise ModelNotReady(f"Model {self.id} failed to train. GET /models/{self.id} says why.")
        raise ModelNotReady(f"Model {self.id} is still {self.status}. GET /models/{self.id}?wait=60 waits for it.")


def find(db: sa.Connection, name: str, *columns: sa.ColumnElement[Any]) -> Row:
    """In one statement: between two, the alias could move and its old model be deleted."""
    if MODEL_ID.fullmatch(name):
        named = models.c.id == name
    elif is_alias(name):
        named = models.c.id == sa.select(aliases.c.model_id).where(aliases.c.name == name).scalar_subquery()
    else:
        raise ModelNotFound.named(name)
    row = db.execute(sa.select(*columns).where(named)).first()
    if row is None:
        raise ModelNotFound.named(name)
    return row


def locate(db: sa.Connection, name: str) -> Location:
    return Location(*find(db, name, *(models.c[field] for field in Location.__annotations__)))
