"""The record of every model. A model is its own job, so this is also the queue. Every method blocks."""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, get_args

import sqlalchemy as sa
from pydantic_core import from_json

from service.errors import IdempotencyKeyReused, ModelInUse, QueueFull
from service.schemas import Failure, Mover, Page, Promotion, Status, Tags
from service.storage.catalogue import aliases, lookup, summaries
from service.storage.catalogue.database import Database, count_change
from service.storage.catalogue.intent_log import IntentLog
from service.storage.catalogue.lookup import Location, Row
from service.storage.catalogue.summaries import ListedModel, Split
from service.storage.catalogue.tables import models, tag_filters
from service.storage.files.local import ModelFile
from svm_core.model.summary import Notice

IDS_IN_A_QUERY = 5000
MOST_PAGE_BYTES = 4 * 2**20
LISTED_BYTES = (
    sa.func.length(models.c.summary)
    + sa.func.length(models.c.tags)
    + sa.func.coalesce(sa.func.length(models.c.error), 0)
)
# A queue with this many places free is not counted again for this long, except by `add`.
AMPLE_PLACES, AMPLE_SECONDS = 100, 1.0


@dataclass(frozen=True)
class Retry:
    """What tells a request that is sent again from a new one. Both are digests."""

    retry_key: str
    fingerprint: str


@dataclass(frozen=True)
class JobRequest:
    """What the record of a new job holds."""

    params: dict[str, Any] = field(default_factory=dict)
    tags: Tags = field(default_factory=dict)
    promotion: Promotion | None = None
    retry: Retry | None = None


@dataclass(frozen=True)
class Job:
    """One attempt at training a model. Only the latest can change the model's record."""

    model_id: str
    owner: str
    attempt: int
    upload: str
    time_limit: float | None = None
    promotion: Promotion | None = None


class Catalogue:
    """A `name` is an id or an alias."""

    def __init__(self, database: Database, intent_log: IntentLog, max_queued: int) -> None:
        self._intent_log, self._settle = intent_log, database.settle
        self._transaction, self._exclusive = database.transaction, database.exclusive
        self._max_queued = max_queued
        self._ample_until = 0.0

    @property
    def has_ample_room(self) -> bool:
        """As seen a moment ago: it never waits."""
        return time.monotonic() < self._ample_until

    def check_room(self, retry_key: str | None) -> None:
        """Refuse a job that `add` would. One that is sent again needs no room."""
        with self._transaction() as db:
            if retry_key is None or _keyed(db, retry_key) is None:
                self._check_room(db)

    def first_sent(self, retry: Retry) -> str | None:
        """The id of the model that this request made before."""
        with self._transaction() as db:
            return _first_sent(db, retry)

    def add(self, model_id: str, upload: str, request: JobRequest) -> str:
        """Queue a job. Returns its id, or that of the same request if it has come meanwhile."""
        values = asdict(request.retry) if request.retry else {}
        if request.promotion:
            values["promotion"] = request.promotion.model_dump()
        parts = summaries.split({"params": request.params})
        with self._exclusive() as db:
            if earlier := _first_sent(db, request.retry):
                return earlier
            self._check_room(db)
            self._intent_log.record(db, upload)
            _insert(db, model_id, request.tags, parts, status="queued", upload=upload, **values)
        return model_id

    def add_ready(
        self, model_id: str, file: ModelFile, summary: dict[str, Any], tags: Tags, alias: str | None, by: Mover
    ) -> None:
        """Record a model that was not trained here. That of a `--model` file may be there already."""
        parts = summaries.split(summary)
        with self._exclusive() as db:
            if db.scalar(sa.select(models.c.id).where(models.c.id == model_id)) is None:
                self._intent_log.record(db, file.file)
                _insert(db, model_id, tags, parts, **_ready(file))
            if alias and by == "start":
                aliases.preload(db, alias, model_id)
            elif alias:
                aliases.take(db, alias, model_id, _position(db, model_id), by)

    def get(self, name: str, whole: Collection[str] = ()) -> ListedModel:
        """The fields in `whole` are given however large they are."""
        with self._transaction() as db:
            row = lookup.find(db, name, *models.c)
            names = aliases.names_of(db, [row.id])[row.id]
            large = summaries.read_large(db, row.id, whole) if whole and "omitted" in row.summary else {}
        return _describe(row, row.summary | {field: from_json(content) for field, content in large.items()}, names)

    def whole_json(self, model: ListedModel) -> bytes:
        """With the fields that `model` omits. If it has become ready since, it is shown as it is now."""
        while True:
            with self._transaction() as db:
                large = summaries.read_large(db, model.id) if model.omitted else {}
                status = lookup.find(db, model.id, models.c.status).status
            if (status == "ready") == (model.status == "ready"):
                return summaries.whole_json(model, large)
            model = self.get(model.id)

    def locate(self, name: str) -> Location:
        with self._transaction() as db:
            return lookup.locate(db, name)

    def names_for(self, model_ids: Collection[str]) -> dict[str, str]:
        """Every id and alias that stands for one of these models, if it still exists."""
        ids = list(model_ids)
        names: dict[str, str] = {}
        with self._transaction() as db:
            for start in range(0, len(ids), IDS_IN_A_QUERY):
                some = ids[start : start + IDS_IN_A_QUERY]
                names |= {found: found for found in db.scalars(sa.select(models.c.id).where(models.c.id.in_(some)))}
                names |= {alias: found for found, its in aliases.names_of(db, some).items() for alias in its}
        return names

    def page(self, status: Status | None, tags: Sequence[str], before: int | None, limit: int) -> Page[ListedModel]:
        """It ends before `limit` if it would be large, as many long tags can make it."""
        query = sa.select(models.c.position, LISTED_BYTES).order_by(models.c.position.desc()).limit(limit + 1)
        if status is not None:
            query = query.where(models.c.status == status)
        if before is not None:
            query = query.where(models.c.position < before)
        for tag in tags:
            tagged = sa.select(tag_filters.c.model_id).where(tag_filters.c.text == tag)
            query = query.where(models.c.id.in_(tagged))
        with self._transaction() as db:
            found = db.execute(query).all()
            totals = accumulate(size for _, size in found[:limit])
            shown = [position for position, _ in found[: max(sum(total <= MOST_PAGE_BYTES for total in totals), 1)]]
            rows = db.execute(models.select().where(models.c.position.in_(shown)).order_by(-models.c.position)).all()
            names = aliases.names_of(db, [row.id for row in rows])
        # A catalogue that only read-only servers have opened may still hold whole summaries.
        too_long = {position for position, size in found if size > summaries.MOST_SUMMARY_BYTES}
        items = []
        for row in rows:
            is_whole = row.position in too_long and "omitted" not in row.summary
            items.append(_describe(row, summaries.split(row.summary).short if is_whole else row.summary, names[row.id]))
        return Page[ListedModel](items=items, next=str(shown[-1]) if len(found) > len(shown) else None)

    def delete(self, name: str) -> Location:
        with self._exclusive() as db:
            location = lookup.locate(db, name)
            if names := aliases.names_of(db, [location.id]).get(location.id):
                raise ModelInUse(
                    f"Model {location.id} is in use as {', '.join(map(repr, names)):.500}. "
                    f"First point that at another model with PUT /aliases/{names[0]}, or delete the alias."
                )
            db.execute(tag_filters.delete().where(tag_filters.c.model_id == location.id))
            summaries.delete_large(db, location.id)
            db.execute(models.delete().where(models.c.id == location.id))
            self._intent_log.release(db, location.file or location.upload)
            count_change(db)
        return location

    def counts(self) -> dict[Status, int]:
        """How many models have each status, from the index alone."""
        counts: dict[Status, int] = dict.fromkeys(get_args(Status), 0)
        with self._transaction() as db:
            for status, count in db.execute(sa.select(models.c.status, sa.func.count()).group_by(models.c.status)):
                counts[status] = count
        return counts

    def file_names(self, model_id: str | None = None) -> set[str]:
        """Those that the records name, or one record."""
        query = sa.select(models.c.upload, models.c.file)
        self._settle()
        with self._transaction() as db:
            rows = db.execute(query.where(models.c.id == model_id) if model_id else query)
            return {name for row in rows for name in row if name}

    def claim(self, owner: str, passed_over: Collection[str] = ()) -> Job | None:
        """Take the oldest queued job, other than those."""
        queued = (models.c.status == "queued") & models.c.id.not_in(passed_over)
        with self._transaction() as db:
            while row := db.execute(models.select().where(queued).order_by(models.c.position).limit(1)).first():
                job = _job(row, owner, row.attempt + 1)
                take = models.update().where(queued, models.c.id == row.id, models.c.attempt == row.attempt)
                if db.execute(take, {"status": "training", "owner": owner, "attempt": job.attempt}).rowcount:
                    return job
        return None

    def running_jobs(self) -> list[Job]:
        with self._transaction() as db:
            rows = db.execute(models.select().where(models.c.status == "training"))
            return [_job(row, row.owner, row.attempt) for row in rows]

    # Each of these returns False or None, and changes nothing, if the model was deleted or the job taken over.

    def report(self, job: Job, progress: float) -> bool:
        with self._transaction() as db:
            return _update(db, job, progress=progress)

    def finish(self, job: Job, file: ModelFile, summary: dict[str, Any], alias: str | None) -> str | None:
        """The model becomes ready and takes its alias in one step. Returns the file that its record names."""
        short, large = summaries.split(summary)
        with self._exclusive() as db:
            if not _update(db, job, owner=None, upload=None, summary=short, **_ready(file)):
                # An earlier try may have taken effect, although it reported a failure.
                done = sa.select(models.c.file).where(models.c.id == job.model_id, models.c.attempt == job.attempt)
                earlier: str | None = db.scalar(done)
                return earlier
            self._intent_log.record(db, file.file)
            self._intent_log.release(db, job.upload)
            if alias and not aliases.take(db, alias, job.model_id, _position(db, job.model_id), "train"):
                detail = (
                    f"The alias {alias!r} did not move to this model, because a later one has taken it. "
                    f"PUT /aliases/{alias} moves it all the same."
                )
                short, large = summaries.split(with_warning(summary, Notice(code="alias_taken", detail=detail)))
                db.execute(models.update().where(models.c.id == job.model_id), {"summary": short})
            summaries.delete_large(db, job.model_id)
            summaries.write_large(db, job.model_id, large)
        return file.file

    def fail(self, job: Job, failure: Failure, *, worth_retrying: bool) -> bool:
        freed = {"retry_key": None} if worth_retrying else {}
        with self._exclusive() as db:
            if ours := _update(db, job, status="failed", owner=None, upload=None, error=failure.model_dump(), **freed):
                self._intent_log.release(db, job.upload)
        return ours

    def requeue(self, job: Job, *, count_attempt: bool) -> bool:
        attempt = job.attempt if count_attempt else job.attempt - 1
        with self._transaction() as db:
            return _update(db, job, status="queued", progress=0, owner=None, attempt=attempt)

    def _check_room(self, db: sa.Connection) -> None:
        queued = db.execute(sa.select(sa.func.count()).where(models.c.status == "queued")).scalar_one()
        is_ample = self._max_queued - queued > AMPLE_PLACES
        self._ample_until = time.monotonic() + AMPLE_SECONDS * is_ample
        if queued >= self._max_queued:
            raise QueueFull(
                f"The queue is at this server's limit of {self._max_queued:,} waiting jobs. "
                "Try again when some have started, or raise SVM_MAX_QUEUED_JOBS."
            )


def with_warning(summary: dict[str, Any], notice: Notice) -> dict[str, Any]:
    return summary | {"warnings": [*summary.get("warnings", ()), notice.model_dump()]}


def filter_rows(model_id: str, tags: Tags) -> list[dict[str, str]]:
    texts = {*tags, *(f"{name}:{_as_text(value)}" for name, value in tags.items())}
    return [{"model_id": model_id, "text": text} for text in texts]


def _insert(db: sa.Connection, model_id: str, tags: Tags, summary: Split, **values: object) -> None:
    now = datetime.now(UTC).replace(tzinfo=None)
    db.execute(models.insert(), {"id": model_id, "created_at": now, "tags": tags, "summary": summary.short, **values})
    summaries.write_large(db, model_id, summary.large)
    if filters := filter_rows(model_id, tags):
        db.execute(tag_filters.insert(), filters)


def _update(db: sa.Connection, job: Job, **values: object) -> bool:
    still_ours = models.update().where(
        models.c.id == job.model_id, models.c.owner == job.owner, models.c.attempt == job.attempt
    )
    return db.execute(still_ours, values).rowcount == 1


def _ready(file: ModelFile) -> dict[str, object]:
    return {"status": "ready", "progress": 1, **asdict(file)}


def _position(db: sa.Connection, model_id: str) -> int:
    return int(lookup.find(db, model_id, models.c.position).position)


def _keyed(db: sa.Connection, retry_key: str) -> Row | None:
    return db.execute(sa.select(models.c.id, models.c.fingerprint).where(models.c.retry_key == retry_key)).first()


def _first_sent(db: sa.Connection, retry: Retry | None) -> str | None:
    if retry is None or (row := _keyed(db, retry.retry_key)) is None:
        return None
    if row.fingerprint != retry.fingerprint:
        raise IdempotencyKeyReused(
            f"This Idempotency-Key was sent before with other data or settings, which made model {row.id}. "
            "Give each new request a key of its own."
        )
    return str(row.id)


def _job(row: Row, owner: str, attempt: int) -> Job:
    promotion = row.promotion and Promotion.model_validate(row.promotion)
    return Job(row.id, owner, attempt, row.upload, row.summary["params"].get("time_limit"), promotion)


def _describe(row: Row, summary: dict[str, Any], names: list[str]) -> ListedModel:
    summary, created_at = summaries.with_count(summary), row.created_at.replace(tzinfo=UTC)
    return ListedModel.model_validate({**row._mapping, **summary, "created_at": created_at, "aliases": names})


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
