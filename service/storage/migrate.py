"""Copying a data folder into another store: first every file, then every record in one transaction."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from service.errors import CannotStart
from service.storage import catalogue_id
from service.storage.backends import open_files
from service.storage.catalogue.database import count_change
from service.storage.catalogue.records import filter_rows
from service.storage.catalogue.sqlite import Sqlite
from service.storage.catalogue.tables import alias_moves, aliases, arrivals, large_fields, models, tag_filters
from service.storage.files import folder
from service.storage.files.cache import FileCache
from service.storage.files.local import Files, load_upload, side_file
from service.storage.liveness.locks import Locks
from service.storage.store import Store

Record = dict[str, Any]


@dataclass(frozen=True)
class Source:
    files: Files
    rows: dict[sa.Table, list[Record]]  # Oldest first.


@dataclass
class Moved:
    models: int = 0
    jobs: int = 0
    aliases: int = 0
    notes: list[str] = field(default_factory=list)


def read_source(data_dir: Path) -> Source:
    """From a copy of its catalogue, since opening one may roll back a journal or upgrade the format."""
    if not (data_dir / folder.CATALOGUE).is_file():
        raise CannotStart(f"{data_dir} holds no {folder.CATALOGUE}. Name a folder that `svm serve` has used.")
    if Locks(data_dir).poll(evict=False).alive:
        raise CannotStart(f"A server is using {data_dir}, and what it does next would be left behind. Stop it first.")
    with TemporaryDirectory(prefix="svm-") as scratch:
        for path in data_dir.glob(f"{folder.CATALOGUE}*"):
            shutil.copyfile(path, Path(scratch, path.name))
        with closing(Sqlite(Path(scratch, folder.CATALOGUE))) as database:
            url = catalogue_id.recorded_place(database)
            with database.transaction() as db:
                rows = {table: _records(db, table) for table in (models, aliases, alias_moves, large_fields)}
    return Source(open_files(data_dir, "", True, url, FileCache(None, 0)), rows)


def move(source: Source, target: Store, track: Callable[[Sequence[Record]], Iterable[Record]] = iter) -> Moved:
    """`track` iterates over the models whose files are to be copied."""
    with target.backends.database.transaction() as db:
        known = _known(db)
    with ExitStack() as writing:  # It removes the files again unless they have been recorded.
        wanted = [model for model in source.rows[models] if model["id"] not in known]
        copied = [model | _copy_files(model, source.files, target, writing) for model in track(wanted)]
        with target.backends.database.exclusive() as db:
            moved, known = Moved(), _known(db)  # Another run may have got here first.
            positions = {
                model["position"]: _add_model(db, target, model, moved) for model in copied if model["id"] not in known
            }
            added = {model["id"] for model in copied} - known
            for large in source.rows[large_fields]:
                if large["model_id"] in added:
                    db.execute(large_fields.insert(), large)
            _add_aliases(db, source, positions, moved)
            count_change(db)
    return moved


def _copy_files(model: Record, source: Files, target: Store, writing: ExitStack) -> Record:
    """Returns what changes in the model's record."""
    model_id, files, name = model["id"], target.files, model["file"] or model["upload"]
    try:
        if model["file"]:
            content, side_content = source.read(name, model["checksum"]), None
            if model["side_checksum"]:
                with suppress(FileNotFoundError):  # Its owner may delete it.
                    side_content = source.read(name := side_file(name), model["side_checksum"])
        elif model["upload"]:
            with source.local_upload(name) as stored, files.new_upload_folder() as copy:
                # Saving a form moves its folder, so it must be ours.
                sent = load_upload(shutil.copytree(stored, copy, dirs_exist_ok=True) if stored.is_dir() else stored)
                writing.enter_context(target.writing(model_id, upload := files.name_upload(model_id, sent)))
                files.save_upload(upload, sent)
            return {"upload": upload, "status": "queued", "progress": 0, "owner": None}
        else:
            return {}
    except OSError as error:
        raise CannotStart(
            f"Nothing was moved, since {name} in {source.place} cannot be read: {error.strerror or 'it is damaged'}. "
            f"Restore that file, or serve the folder and delete model {model_id}."
        ) from None
    writing.enter_context(target.writing(model_id, name := files.name_model(model_id)))
    file = files.save_model(name, content, side_content)
    with target.reading(name):
        files.read(name, file.checksum)
        if side_content:
            files.read(side_file(name), file.side_checksum)
    return vars(file)


def _add_model(db: sa.Connection, target: Store, model: Record, moved: Moved) -> int:
    """Returns its new position, which is after all that the target had."""
    values = {name: value for name, value in model.items() if name != "position"}
    if (key := model["retry_key"]) and db.scalar(sa.select(models.c.id).where(models.c.retry_key == key)):
        values["retry_key"] = None
        moved.notes.append(f"The Idempotency-Key of model {model['id']} is in use there, and keeps that meaning.")
    if name := model["file"] or model["upload"]:
        target.backends.intent_log.record(db, name)
    position = db.execute(models.insert(), values).inserted_primary_key
    if filters := filter_rows(model["id"], model["tags"]):
        db.execute(tag_filters.insert(), filters)
    db.execute(arrivals.insert(), {"name": model["id"]})
    moved.jobs += bool(model["upload"])
    moved.models += not model["upload"]
    assert position is not None
    return int(position[0])


def _add_aliases(db: sa.Connection, source: Source, positions: dict[int, int], moved: Moved) -> None:
    """An alias that the target has, or has had from us, is left as it is there."""
    there = {row.name: row.model_id for row in db.execute(aliases.select())}
    brought = set(db.scalars(arrivals.select()))
    # An earlier run may have brought a model as a job, which has since ended only in the folder.
    ready = set(db.scalars(sa.select(models.c.id).where(models.c.status == "ready")))
    for alias in source.rows[aliases]:
        name, model_id = alias["name"], alias["model_id"]
        if name in there or name in brought or model_id not in ready:
            if there.get(name) != model_id:
                moved.notes.append(f"The alias {name!r} was left as it is there. In the folder it is {model_id}.")
            continue
        # It outranks the same jobs as before, even if the model that last took it has been deleted.
        taken_at = max((new for old, new in positions.items() if old <= alias["taken_at"]), default=-1) + 1
        taken_at -= alias["taken_at"] in positions
        db.execute(aliases.insert(), alias | {"taken_at": taken_at})
        db.execute(arrivals.insert(), {"name": name})
        history = [one for one in source.rows[alias_moves] if one["alias"] == name]
        db.execute(alias_moves.insert(), [{key: one[key] for key in one.keys() - {"position"}} for one in history])
        moved.aliases += 1


def _known(db: sa.Connection) -> set[str]:
    return {*db.scalars(arrivals.select()), *db.scalars(sa.select(models.c.id))}


def _records(db: sa.Connection, table: sa.Table) -> list[Record]:
    return [dict(row) for row in db.execute(table.select().order_by(*table.primary_key)).mappings()]
