"""The catalogue and the files, kept in step. Every method blocks.

A file is stored whole before a record names it, and is removed only once none does. So a crash at any
step can leave an orphan file, which `sweep` finds, but never a record without its file.
"""

import logging
import time
import uuid
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from service.errors import CannotStart, InternalError, ModelDamaged, OutOfMemory, ProcessDied
from service.forms import Payload
from service.schemas import AliasInfo, Failure, Tags
from service.settings import Settings
from service.storage.backends import Backends
from service.storage.catalogue.aliases import Aliases
from service.storage.catalogue.intent_log import WITHHELD
from service.storage.catalogue.records import Catalogue, Job, JobRequest
from service.storage.files.local import ModelFile, side_file
from service.storage.files.preloaded import Preloaded, read_preloaded
from service.storage.liveness.locks import Members
from service.storage.outages import SETTING, Heartbeat, Outage, Refused
from svm_core.errors import InvalidModelFile, StorageFailed, SvmError

# The same request may well succeed after one of these.
PASSING_FAILURES = (InternalError, ModelDamaged, OutOfMemory, ProcessDied, StorageFailed)
REOPEN_SECONDS = 1.0
# How long a finished job may hold its trainer while a store that answers its checks fails to take the model.
STORING_SECONDS = 300

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """The files that a model's record names after a change, if a commit that succeeded has told us."""

    named: set[str] | None = None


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
        # The models whose files could not be tidied away, for want of an answer.
        self._untidy: deque[tuple[str, set[str]]] = deque()
        self._logged_cause: str | None = None  # Of the last removal, if it failed.
        self._is_withholding = False  # Whether the files of deleted models have had to stay.
        self._was_guest = False  # Since the last sweep.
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
        if self._is_withholding and self.backends.ownership.is_guest:
            troubles["store"] = "Deleted models' files stay, as another copy of the database owns them. See the log."
        if trouble := self.files.trouble():
            troubles["store"] = f"The store at {SETTING['store']} {trouble}. See the log."
        for outage in self.outages():
            name = outage.back_end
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
        with self._tidying(job.model_id, job.upload) as outcome:
            if self._reserve.with_room(lambda: self.catalogue.fail(job, failure, worth_retrying=passing)):
                outcome.named = set()
        self._reserve.fill()

    def requeue(self, job: Job, *, count_attempt: bool) -> None:
        self._reserve.with_room(lambda: self.catalogue.requeue(job, count_attempt=count_attempt))

    def delete(self, name: str) -> str:
        """Returns the model's id."""
        found = self.catalogue.locate(name)
        with self._tidying(found.id, found.upload, found.file) as outcome:
            deleted = self._reserve.with_room(lambda: self.catalogue.delete(name))
            outcome.named = set() if deleted.id == found.id else None
        if deleted.file and deleted.file != found.file:  # It has become ready since we looked.
            self._tidy(deleted.id, {deleted.file})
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

    def has_leftovers(self, members: Members) -> bool:
        """Whether a sweep is due."""
        with suppress(Outage):
            self.backends.ownership.check()
        if self.backends.ownership.is_guest:
            self._was_guest = True
        elif self._was_guest:
            return True
        return bool(members.newly_dead or self._untidy or self.backends.intent_log.writers() - self._alive(members))

    def sweep(self) -> None:
        """Remove the files that no record names or ever will. After an outage, `has_leftovers` asks for it again."""
        with suppress(Outage):
            was_guest = self.backends.ownership.is_guest
            self._sweep_folder()
            self._was_guest = was_guest
            self.require_all()
            for _ in range(len(self._untidy)):
                if not self._tidy(*self._untidy.popleft()):
                    break  # The rest would most likely fail too, and another sweep is due at once.
            for name in self.backends.intent_log.condemn_orphans(lambda: self._alive(self.membership.poll())):
                self._discard(name, may_be_unfinished=True)

    def close(self) -> None:
        self._opener.stop()
        self.backends.close()

    @contextmanager
    def writing(self, model_id: str, name: str, replaced: str | None = None) -> Iterator[Outcome]:
        """Around saving a new file and recording it."""
        self.require_all()
        with self._tidying(model_id, name, replaced) as outcome:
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

    def _sweep_folder(self) -> None:
        # In this order: a writer found dead can record nothing after we have read the catalogue.
        files = list(self.files.with_writers())
        alive = self.backends.locks.poll().alive
        if left := [name for name, writer in files if writer not in alive]:
            recorded = self.catalogue.file_names()
            for name in set(left) - recorded - set(map(side_file, recorded)):
                if name.endswith(".partial") or self.backends.ownership.may_sweep(name):
                    self.files.remove(name)

    def _alive(self, members: Members) -> set[str]:
        return members.alive | {WITHHELD} if self.backends.ownership.is_guest else members.alive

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

    @contextmanager
    def _tidying(self, model_id: str, *names: str | None) -> Iterator[Outcome]:
        outcome = Outcome()
        try:
            yield outcome
        finally:
            self._tidy(model_id, set(filter(None, names)), outcome.named)

    def _tidy(self, model_id: str, names: set[str], named: set[str] | None = None) -> bool:
        """Remove those files that the model's record does not name. False if that is left for later.

        Unless told which it names we ask, since a commit that reports a failure may have taken effect.
        Without an answer they stay, for `sweep`.
        """
        try:
            for name in names - (self.catalogue.file_names(model_id) if named is None else named):
                self._discard(name)
        except StorageFailed:
            self._untidy.append((model_id, names))
            return False
        return True

    def _discard(self, name: str, may_be_unfinished: bool = False) -> None:
        if not self.backends.ownership.may_remove(name):
            self._is_withholding = self._was_guest = True
            self.backends.intent_log.withhold(name)
            return
        if may_be_unfinished:
            self.files.abandon(name)
        try:
            self.files.discard(name)
        except Outage as outage:
            if self._logged_cause != outage.cause:
                log.warning("Could not remove %s from %s (%s); will try again.", name, self.files.place, outage.cause)
            self._logged_cause = outage.cause
            raise
        self._logged_cause = None
        self.backends.intent_log.remove(name)
