"""The catalogue and the files, kept in step. Every method blocks.

A file is stored whole before a record names it, and is removed only once none does. So a crash at any
step can leave an orphan file, which the sweeper finds, but never a record without its file.
"""

import logging
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from service.errors import CannotStart, InternalError, ModelDamaged, OutOfMemory, ProcessDied
from service.forms import Payload
from service.schemas import AliasInfo, Failure, Tags
from service.settings import Settings
from service.storage.backends import Backends
from service.storage.catalogue.aliases import Aliases
from service.storage.catalogue.records import Catalogue, Job, JobRequest
from service.storage.files.local import ModelFile, side_file
from service.storage.files.preloaded import Preloaded, read_preloaded
from service.storage.outages import SETTING, Heartbeat, Outage, Refused
from service.storage.sweeper import Outcome, Sweeper
from svm_core.errors import InvalidModelFile, StorageFailed, SvmError

# The same request may well succeed after one of these.
PASSING_FAILURES = (InternalError, ModelDamaged, OutOfMemory, ProcessDied, StorageFailed)
REOPEN_SECONDS = 1.0
# How long a finished job may hold its trainer while a store that answers its checks fails to take the model.
STORING_SECONDS = 300

log = logging.getLogger(__name__)


class Store:
    def __init__(self, settings: Settings) -> None:
        """If the database or the bucket is away, the store opens once it answers. Until then every use fails."""
        read_only = settings.read_only
        if read_only and settings.models and settings.has_remote_storage:
            raise CannotStart(
                "A read-only server cannot show --model files beside SVM_DATABASE_URL or SVM_STORAGE_URL. "
                "Unset those, or give the files to a server that may write."
            )
        self._preloaded = [read_preloaded(alias, path) for alias, path in settings.models.items()]
        self._read_only, self._is_open = read_only, False
        # It may yet take effect, however much later, and leave us a job that we know nothing of.
        self.a_claim_has_failed = False
        self._unstored_since: dict[str, float] = {}
        self._opener = Heartbeat("database" if settings.database_url else "store", self._open, REOPEN_SECONDS)
        cannot = f"Cannot {'read the' if read_only else 'keep'} data in {settings.data_dir.absolute()}"
        try:
            with ExitStack() as on_failure:
                self.backends = backends = Backends(settings)
                on_failure.callback(backends.close)
                self.files, self.membership, self._reserve = backends.files, backends.membership, backends.reserve
                # It changes when any process deletes a model or changes an alias. It never waits or fails.
                self.revision = backends.database.revision
                self._catalogue = Catalogue(backends.database, backends.intent_log, settings.max_queued_jobs)
                self._aliases = Aliases(backends.database)
                self.sweeper = Sweeper(backends, self._catalogue)
                try:
                    self._open()
                except Outage as outage:
                    self._opener.note(outage)
                    self._opener.start()
                on_failure.pop_all()
        except OSError as error:
            remedy = f"Choose a {'readable' if read_only else 'writable'} folder with --data-dir."
            raise CannotStart(f"{cannot}: {error.strerror}. {remedy}") from None
        except StorageFailed as error:
            raise CannotStart(str(error) if settings.has_remote_storage else f"{cannot}. {error}") from None

    @property
    def catalogue(self) -> Catalogue:
        self._require_open()
        return self._catalogue

    @property
    def aliases(self) -> Aliases:
        self._require_open()
        return self._aliases

    def outages(self) -> list[Outage]:
        """As last seen: it never waits."""
        heartbeats = self.backends.heartbeats if self._is_open else [self._opener]
        return [outage for heartbeat in heartbeats if (outage := heartbeat.outage)]

    def troubles(self) -> dict[str, str]:
        """What is wrong with each back end, as last seen. Anybody may ask, so the causes are left to the log."""
        troubles: dict[str, str] = {}
        if self.sweeper.has_withheld and self.backends.ownership.is_guest:
            troubles["store"] = "Deleted models' files stay, as another copy of the database owns them. See the log."
        if trouble := self.files.trouble():
            troubles["store"] = f"The store at {SETTING['store']} {trouble}. See the log."
        for name in (outage.back_end for outage in self.outages()):
            troubles[name] = f"The {name} at {SETTING[name]} is unavailable. See the log."
        return troubles

    def require_all(self) -> None:
        for outage in self.outages():
            raise Outage(outage.back_end, outage.cause)

    def enqueue(self, sent: Payload, request: JobRequest) -> tuple[str, bool]:
        """The model's id, and whether it is new: the same request may have made it before."""
        if request.retry and (earlier := self.catalogue.first_sent(request.retry)):
            return earlier, False
        model_id = uuid.uuid4().hex
        upload = self.files.name_upload(model_id, sent)
        with self.writing(model_id, upload) as outcome:
            self.files.save_upload(upload, sent)
            recorded = self.catalogue.add(model_id, upload, request)
            outcome.named = {upload} if recorded == model_id else set()
        return recorded, recorded == model_id

    def adopt(self, content: bytes, summary: dict[str, Any], tags: Tags, alias: str | None) -> str:
        model_id = uuid.uuid4().hex
        with self.writing(model_id, name := self.files.name_model(model_id)) as outcome:
            self.catalogue.add_ready(model_id, self.files.save_model(name, content), summary, tags, alias, "import")
            outcome.named = {name}
        return model_id

    def claim(self, passed_over: Collection[str] = ()) -> Job | None:
        """On a full disk too: it may be the queue that fills it."""
        self.require_all()  # Another replica may be able to reach what we cannot.
        self.membership.confirm()

        def attempt() -> Job | None:
            try:
                return self.catalogue.claim(self.membership.own_id, passed_over)
            except StorageFailed:
                self.a_claim_has_failed = True
                raise

        return self._reserve.with_room(attempt)

    def finish(
        self,
        job: Job,
        content: bytes,
        summary: dict[str, Any],
        side_content: bytes | None = None,
        alias: str | None = None,
    ) -> bool:
        name = self.files.name_model(job.model_id)
        with self._with_patience(job.model_id), self.writing(job.model_id, name, job.upload) as outcome:
            recorded = self.catalogue.finish(job, self.files.save_model(name, content, side_content), summary, alias)
            outcome.named = {recorded} if recorded else None
        return bool(recorded)

    def paths(self, model_id: str) -> tuple[Path, Path | None]:
        """A ready model's file, and its side file if it has one, for a child to read soon."""
        found, beside = self.catalogue.locate(model_id), None
        with self.reading(file := found.ready_file()):
            path = self.files.local_path(file, found.checksum)
        if found.side_checksum:
            with self.reading(side_file(file)), suppress(FileNotFoundError):
                beside = self.files.local_path(side_file(file), found.side_checksum)
        return path, beside

    def has_side_file(self, model_id: str) -> bool:
        """Its owner may have deleted it."""
        found = self.catalogue.locate(model_id)
        name = side_file(found.ready_file())
        return bool(found.side_checksum) and self.files.has(name)

    def fail(self, job: Job, error: SvmError) -> None:
        failure, passing = Failure(code=error.code, detail=str(error)), isinstance(error, PASSING_FAILURES)
        with self.sweeper.tidying(job.model_id, job.upload) as outcome:
            if self._reserve.with_room(lambda: self.catalogue.fail(job, failure, worth_retrying=passing)):
                outcome.named = set()
        self._reserve.fill()

    def requeue(self, job: Job, *, count_attempt: bool) -> None:
        self._reserve.with_room(lambda: self.catalogue.requeue(job, count_attempt=count_attempt))

    def delete(self, name: str) -> str:
        """Returns the model's id."""
        found = self.catalogue.locate(name)
        with self.sweeper.tidying(found.id, found.upload, found.file) as outcome:
            deleted = self._reserve.with_room(lambda: self.catalogue.delete(name))
            outcome.named = set() if deleted.id == found.id else None
        if deleted.file and deleted.file != found.file:  # It has become ready since we looked.
            self.sweeper.tidy(deleted.id, {deleted.file})
        self.backends.file_cache.drop([deleted.id])
        self._reserve.fill()
        return deleted.id

    def put_alias(self, alias: str, name: str) -> AliasInfo:
        return self._reserve.with_room(lambda: self.aliases.put(alias, name))

    def delete_alias(self, alias: str) -> None:
        self._reserve.with_room(lambda: self.aliases.delete(alias))

    def names_for(self, model_ids: set[str]) -> dict[str, str]:
        """Every id and alias of those that still exist. It also drops the local copies of deleted models."""
        copied = self.backends.file_cache.model_ids()
        names = self.catalogue.names_for(model_ids | copied)
        self.backends.file_cache.drop(copied - names.keys())
        self.backends.file_cache.trim()
        return names

    def sweep(self) -> None:
        if self._is_open:
            self.sweeper.sweep()

    def close(self) -> None:
        self._opener.stop()
        self.backends.close()

    @contextmanager
    def writing(self, model_id: str, name: str, replaced: str | None = None) -> Iterator[Outcome]:
        """Around saving a new file and recording it."""
        self.require_all()
        with self.sweeper.tidying(model_id, name, replaced) as outcome:
            self.backends.intent_log.add(name, self.membership.own_id)
            yield outcome

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, InvalidModelFile) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise ModelDamaged(
                f"The server cannot read {name} in its {'store' if self.files.heartbeat else 'data folder'}: {cause} "
                "Restore that file from a backup, or train the model again."
            ) from None

    def _open(self) -> None:
        if not self._is_open:
            for model in self._preloaded if self._read_only else ():
                self._serve_in_place(model)
            self.backends.open(may_be_empty=bool(self._preloaded))
            self._is_open = True
        while self._preloaded and not self._read_only:
            self._copy_in(self._preloaded[0])
            del self._preloaded[0]
        self._opener.note(None)
        self._opener.stop()

    def _require_open(self) -> None:
        if not self._is_open:
            self._opener.require()

    def _serve_in_place(self, model: Preloaded) -> None:
        path = model.path
        if model.converted:
            path = self.backends.temporary_folder() / "model.svm"
            path.write_bytes(model.content)
        file = ModelFile(str(path), model.checksum, None)
        self._catalogue.add_ready(model.id, file, model.summary, {}, model.alias, "start")

    def _copy_in(self, model: Preloaded) -> None:
        """Only a new file moves the alias: a restart must not undo a promotion or a rollback."""
        if self.aliases.preloaded_id(model.alias) != model.id:
            with self.writing(model.id, name := self.files.name_model(model.id)):
                file = self.files.save_model(name, model.content)
                self.catalogue.add_ready(model.id, file, model.summary, {}, model.alias, "start")
        elif (current := self.catalogue.locate(model.alias).id) != model.id:
            log.warning("The alias %s has moved on from %s, and stays at model %s.", model.alias, model.path, current)

    @contextmanager
    def _with_patience(self, model_id: str) -> Iterator[None]:
        """Around each try at storing a model. Only an outage of the whole store is waited out for ever."""
        since = self._unstored_since.pop(model_id, time.monotonic())
        try:
            yield
        except Outage as outage:
            if outage.back_end == "store" and not self.outages():
                if time.monotonic() - since > STORING_SECONDS:
                    raise Refused("take the model", outage.cause) from None
                self._unstored_since[model_id] = since
            raise
