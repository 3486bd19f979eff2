"""The record of every model. A model is its own job, so this is also the queue. Every method blocks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, get_args

import sqlalchemy as sa

from service.errors import ModelNotFound
from service.schemas import Failure, ModelInfo, Page, Status, Tags
from service.storage.database import Database, models, tag_filters


@dataclass(frozen=True)
class Job:
    """One attempt at training a model. Only the latest can change the model's record."""

    model_id: str
    owner: str
    attempt: int
    upload: str


@dataclass(frozen=True)
class Whereabouts:
    status: Status
    upload: str | None
    file: str | None


class Catalogue:
    def __init__(self, database: Database) -> None:
        self._transaction = database.transaction
        self.version = database.version

    def add(self, model_id: str, upload: str, params: dict[str, Any], tags: Tags) -> None:
        self._insert(model_id, tags, status="queued", upload=upload, summary={"params": params})

    def add_ready(self, model_id: str, file: str, summary: dict[str, Any], tags: Tags) -> None:
        self._insert(model_id, tags, status="ready", progress=1, file=file, summary=summary)

    def _insert(self, model_id: str, tags: Tags, **values: object) -> None:
        filters = {*tags, *(f"{name}:{_as_text(value)}" for name, value in tags.items())}
        record = {"id": model_id, "created_at": datetime.now(UTC), "tags": tags, **values}
        with self._transaction() as db:
            db.execute(models.insert(), record)
            if filters:
                db.execute(tag_filters.insert(), [{"model_id": model_id, "text": text} for text in filters])

    def get(self, model_id: str) -> ModelInfo:
        with self._transaction() as db:
            row = _find(db, model_id, *models.c)
        return _describe(row)

    def locate(self, model_id: str) -> Whereabouts:
        with self._transaction() as db:
            return _locate(db, model_id)

    def page(self, status: Status | None, tags: Sequence[str], before: int | None, limit: int) -> Page[ModelInfo]:
        query = models.select().order_by(models.c.position.desc()).limit(limit + 1)
        if status is not None:
            query = query.where(models.c.status == status)
        if before is not None:
            query = query.where(models.c.position < before)
        for tag in tags:
            tagged = sa.select(tag_filters.c.model_id).where(tag_filters.c.text == tag)
            query = query.where(models.c.id.in_(tagged))
        with self._transaction() as db:
            rows = db.execute(query).all()
        cursor = str(rows[limit - 1].position) if len(rows) > limit else None
        return Page[ModelInfo](items=[_describe(row) for row in rows[:limit]], next=cursor)

    def delete(self, model_id: str) -> Whereabouts:
        with self._transaction() as db:
            # Writing first takes the lock, so the model cannot gain a file after we have looked.
            db.execute(tag_filters.delete().where(tag_filters.c.model_id == model_id))
            whereabouts = _locate(db, model_id)
            db.execute(models.delete().where(models.c.id == model_id))
        return whereabouts

    def counts(self) -> dict[Status, int]:
        """How many models have each status, from the index alone."""
        with self._transaction() as db:
            rows = db.execute(sa.select(models.c.status, sa.func.count()).group_by(models.c.status)).all()
        return dict.fromkeys(get_args(Status), 0) | {status: count for status, count in rows}

    def file_names(self) -> set[str]:
        with self._transaction() as db:
            rows = db.execute(sa.select(models.c.upload, models.c.file))
            return {name for row in rows for name in row if name}

    def claim(self, owner: str) -> Job | None:
        """Take the oldest queued job."""
        queued = models.c.status == "queued"
        oldest = sa.select(models.c.id, models.c.attempt, models.c.upload).where(queued)
        with self._transaction() as db:
            while row := db.execute(oldest.order_by(models.c.position).limit(1)).first():
                job = Job(row.id, owner, row.attempt + 1, row.upload)
                take = models.update().where(queued, models.c.id == row.id, models.c.attempt == row.attempt)
                if db.execute(take, {"status": "training", "owner": owner, "attempt": job.attempt}).rowcount:
                    return job
        return None

    def running_jobs(self) -> list[Job]:
        query = sa.select(models.c.id, models.c.owner, models.c.attempt, models.c.upload)
        with self._transaction() as db:
            return [Job(*row) for row in db.execute(query.where(models.c.status == "training"))]

    # Each of these returns False, and changes nothing, if the model was deleted or the job taken over.

    def report(self, job: Job, progress: float) -> bool:
        return self._update(job, progress=progress)

    def finish(self, job: Job, file: str, summary: dict[str, Any]) -> bool:
        return self._update(job, status="ready", progress=1, owner=None, upload=None, file=file, summary=summary)

    def fail(self, job: Job, failure: Failure) -> bool:
        return self._update(job, status="failed", owner=None, upload=None, error=failure.model_dump())

    def requeue(self, job: Job, *, count_attempt: bool) -> bool:
        attempt = job.attempt if count_attempt else job.attempt - 1
        return self._update(job, status="queued", progress=0, owner=None, attempt=attempt)

    def _update(self, job: Job, **values: object) -> bool:
        still_ours = models.update().where(
            models.c.id == job.model_id, models.c.owner == job.owner, models.c.attempt == job.attempt
        )
        with self._transaction() as db:
            return db.execute(still_ours, values).rowcount == 1


def _find(db: sa.Connection, model_id: str, *columns: sa.ColumnElement[Any]) -> sa.Row[Any]:
    row = db.execute(sa.select(*columns).where(models.c.id == model_id)).first()
    if row is None:
        raise ModelNotFound.named(model_id)
    return row


def _locate(db: sa.Connection, model_id: str) -> Whereabouts:
    row = _find(db, model_id, models.c.status, models.c.upload, models.c.file)
    return Whereabouts(row.status, row.upload, row.file)


def _describe(row: sa.Row[Any]) -> ModelInfo:
    return ModelInfo.model_validate({**row._mapping, **row.summary, "created_at": row.created_at.replace(tzinfo=UTC)})


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
