"""The names that stand for ready models, and their histories. Every method blocks."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

import sqlalchemy as sa

from service.errors import AliasNotFound
from service.schemas import MOST_MOVES_SHOWN, Alias, AliasInfo, AliasMove, Mover, Page, is_alias
from service.storage.catalogue.database import Database, count_change
from service.storage.catalogue.lookup import Row, locate
from service.storage.catalogue.tables import alias_moves, aliases


class Aliases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> AliasInfo:
        with self._database.transaction() as db:
            return _describe(db, name)

    def page(self, after: str | None, limit: int) -> Page[Alias]:
        query = aliases.select().where(aliases.c.name > (after or "")).order_by(aliases.c.name).limit(limit + 1)
        with self._database.transaction() as db:
            rows = db.execute(query).all()
        items = [Alias(alias=row.name, model_id=row.model_id, updated_at=_utc(row.updated_at)) for row in rows[:limit]]
        return Page[Alias](items=items, next=items[-1].alias if len(rows) > limit else None)

    def preloaded_id(self, name: str) -> str | None:
        with self._database.transaction() as db:
            row = _row(db, name)
        return row.given_id if row else None

    def put(self, name: str, model: str) -> AliasInfo:
        with self._database.exclusive() as db:
            location = locate(db, model)
            location.ready_file()
            _point(db, name, location.id, "put")
            return _describe(db, name)

    def delete(self, name: str) -> None:
        with self._database.exclusive() as db:
            if _row(db, name) is None:
                raise AliasNotFound.named(name)
            db.execute(aliases.delete().where(aliases.c.name == name))
            db.execute(alias_moves.delete().where(alias_moves.c.alias == name))
            count_change(db)


def names_of(db: sa.Connection, model_ids: Collection[str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for row in db.execute(aliases.select().where(aliases.c.model_id.in_(model_ids)).order_by(aliases.c.name)):
        names[row.model_id].append(row.name)
    return names


# These are steps of an exclusive transaction.


def take(db: sa.Connection, name: str, model_id: str, position: int, by: Mover) -> bool:
    """Point the alias at a model that has just become ready, unless a later one has taken it."""
    if (row := _row(db, name)) and row.taken_at > position:
        return False
    _point(db, name, model_id, by, taken_at=position)
    return True


def preload(db: sa.Connection, name: str, model_id: str) -> None:
    """Point the alias at the model of a `--model` file, unless another server just has."""
    if not (row := _row(db, name)) or row.given_id != model_id:
        _point(db, name, model_id, "start", given_id=model_id)


def _point(db: sa.Connection, name: str, model_id: str, by: Mover, **values: object) -> None:
    row, now = _row(db, name), datetime.now(UTC).replace(tzinfo=None)
    if row is None or row.model_id != model_id:
        values |= {"model_id": model_id, "updated_at": now}
        db.execute(alias_moves.insert(), {"alias": name, "model_id": model_id, "at": now, "by": by})
        count_change(db)
    if row is None:
        db.execute(aliases.insert(), {"name": name, **values})
    elif values:
        db.execute(aliases.update().where(aliases.c.name == name), values)


def _row(db: sa.Connection, name: str) -> Row | None:
    return db.execute(aliases.select().where(aliases.c.name == name)).first() if is_alias(name) else None


def _describe(db: sa.Connection, name: str) -> AliasInfo:
    """From the history alone, so that its first entry is always where the alias points."""
    query = alias_moves.select().where(alias_moves.c.alias == name).order_by(alias_moves.c.position.desc())
    rows = db.execute(query.limit(MOST_MOVES_SHOWN)).all() if is_alias(name) else []
    if not rows:
        raise AliasNotFound.named(name)
    history = [AliasMove(model_id=row.model_id, at=_utc(row.at), by=row.by) for row in rows]
    return AliasInfo(alias=name, model_id=history[0].model_id, updated_at=history[0].at, history=history)


def _utc(stored: datetime) -> datetime:
    return stored.replace(tzinfo=UTC)
