"""The catalogue and the files, kept in step. Every method blocks.

A file is whole on disk before a record names it, and is removed only once none does. So a crash at any
step can leave an orphan file, which `sweep` finds, but never a record without its file.
"""

import logging
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from service.errors import CannotStart, InternalError, OutOfMemory, ProcessDied, StorageFailed
from service.forms import Sent
from service.schemas import AliasInfo, Failure, Tags
from service.storage import folder
from service.storage.aliases import Aliases
from service.storage.catalogue import Catalogue, Job, Order
from service.storage.database import Database
from service.storage.files import Files, ModelFile, side_file
from service.storage.given import Given, read_given
from service.storage.roster import Roster
from svm_core.errors import SvmError

# The same request may well succeed after one of these.
PASSING_FAILURES = (InternalError, OutOfMemory, ProcessDied, StorageFailed)

log = logging.getLogger(__name__)


class Store:
    def __init__(
        self,
        data_dir: Path,
        model_files: Mapping[str, Path] | None = None,
        *,
        read_only: bool = False,
        max_queued: int | None = None,
    ) -> None:
        self._root = data_dir.absolute()
        self._catalogue_path = self._root / folder.CATALOGUE
        self._reserve = folder.Reserve(self._root)
        self.roster = Roster(self._root)
        self.files = Files(self._root, self.roster.own_id, read_only)
        self._copies = ExitStack()
        given = [read_given(alias, path) for alias, path in (model_files or {}).items()]
        cannot = f"Cannot {'read the' if read_only else 'keep'} data in {self._root}"
        try:
            self._database = Database(None) if read_only else self._join()
            self.catalogue = Catalogue(self._database, max_queued)
            self.aliases = Aliases(self._database)
            if read_only:
                self._show(given)
            else:
                for model in given:
                    self._keep(model)
        except OSError as error:
            remedy = f"Choose a {'readable' if read_only else 'writable'} folder with --data-dir."
            raise CannotStart(f"{cannot}: {error.strerror}. {remedy}") from None
        except StorageFailed as error:
            raise CannotStart(f"{cannot}. {error}") from None

    def enqueue(self, sent: Sent, order: Order) -> tuple[str, bool]:
        """The model's id, and whether it is new: the same request may have made it before."""
        if earlier := self.catalogue.first_sent(order.retry):
            return earlier, False
        model_id = uuid.uuid4().hex
        upload = self.files.save_upload(model_id, sent)
        with self._tidying(model_id, upload):
            recorded = self.catalogue.add(model_id, upload, order)
        return recorded, recorded == model_id

    def adopt(self, content: bytes, summary: dict[str, Any], tags: Tags, alias: str | None) -> str:
        model_id = uuid.uuid4().hex
        file = self.files.save_model(model_id, content)
        with self._tidying(model_id, file.file):
            self.catalogue.add_imported(model_id, file, summary, tags, alias)
        return model_id

    def claim(self) -> Job | None:
        """On a full disk too: it may be the queue that fills it."""
        return self._reserve.backing(lambda: self.catalogue.claim(self.roster.own_id))

    def finish(
        self,
        job: Job,
        content: bytes,
        summary: dict[str, Any],
        side_content: bytes | None = None,
        alias: str | None = None,
    ) -> bool:
        file = self.files.save_model(job.model_id, content, side_content)
        with self._tidying(job.model_id, job.upload, file.file):
            return self.catalogue.finish(job, file, summary, alias)

    def paths(self, model_id: str) -> tuple[Path, Path | None]:
        """A ready model's file, and its side file if it has one."""
        whereabouts = self.catalogue.locate(model_id)
        file = whereabouts.ready_file()
        beside = self.files.path(side_file(file))
        return self.files.path(file), beside if whereabouts.side_checksum and beside.exists() else None

    def fail(self, job: Job, error: SvmError) -> None:
        failure, passing = Failure(code=error.code, detail=str(error)), isinstance(error, PASSING_FAILURES)
        with self._tidying(job.model_id, job.upload):
            self._reserve.backing(lambda: self.catalogue.fail(job, failure, worth_retrying=passing))
        self._reserve.fill()

    def requeue(self, job: Job, *, count_attempt: bool) -> None:
        self._reserve.backing(lambda: self.catalogue.requeue(job, count_attempt=count_attempt))

    def delete(self, name: str) -> str:
        """Returns the model's id."""
        found = self.catalogue.locate(name)
        with self._tidying(found.id, found.upload, found.file):
            deleted = self._reserve.backing(lambda: self.catalogue.delete(name))
            self._remove(deleted.file)  # It may have become ready since we looked.
        self._reserve.fill()
        return deleted.id

    def put_alias(self, alias: str, name: str) -> AliasInfo:
        return self._reserve.backing(lambda: self.aliases.put(alias, name))

    def delete_alias(self, alias: str) -> None:
        self._reserve.backing(lambda: self.aliases.delete(alias))

    def sweep(self) -> None:
        """Remove the files that servers now gone left unrecorded."""
        # In this order: a writer found dead can record nothing after we have read the catalogue.
        files = list(self.files.with_writers())
        alive = self.roster.call_roll().alive
        recorded = self.catalogue.file_names()
        recorded |= set(map(side_file, recorded))
        self.files.remove(*(name for name, writer in files if writer not in alive and name not in recorded))

    def close(self) -> None:
        self.roster.leave()
        self._database.close()
        self._copies.close()

    def _join(self) -> Database:
        folder.prepare(self._root)
        # With an empty catalogue, the sweep would take every model for an orphan.
        if any(self.files.with_writers()) and not self._has_catalogue():
            raise CannotStart(
                f"{self._root} holds models but no {folder.CATALOGUE}. "
                "Restore that file, or choose another folder with --data-dir."
            )
        database = Database(self._catalogue_path)
        self.roster.join()
        self._reserve.fill()
        return database

    def _has_catalogue(self) -> bool:
        return self._catalogue_path.exists() and self._catalogue_path.stat().st_size > 0

    def _show(self, given: list[Given]) -> None:
        """Serve the files from where they are, and the data folder if there is one."""
        for model in given:
            path = model.path
            if model.converted:
                path = Path(self._copies.enter_context(tempfile.TemporaryDirectory(prefix="svm-")), "model.svm")
                path.write_bytes(model.content)
            file = ModelFile(str(path), model.checksum, None)
            self.catalogue.add_given(model.id, file, model.summary, model.alias)
        if self._has_catalogue():
            self._database.lay_over(self._catalogue_path)
        elif not given:
            raise CannotStart(
                f"A read-only server has nothing to serve: {self._root} holds no {folder.CATALOGUE}. "
                "Name a data folder with --data-dir, or a model file with --model ALIAS=FILE."
            )

    def _keep(self, model: Given) -> None:
        """Only a new file moves the alias: a restart must not undo a promotion or a rollback."""
        if self.aliases.given_id(model.alias) != model.id:
            file = self.files.save_model(model.id, model.content)
            with self._tidying(model.id, file.file):
                self.catalogue.add_given(model.id, file, model.summary, model.alias)
        elif (current := self.catalogue.locate(model.alias).id) != model.id:
            log.warning("The alias %s has moved on from %s, and stays at model %s.", model.alias, model.path, current)

    @contextmanager
    def _tidying(self, model_id: str, *names: str | None) -> Iterator[None]:
        """Afterwards, remove those files that the model's record does not name.

        We ask, since a commit that reports a failure may have taken effect. Without an answer they stay, for `sweep`.
        """
        try:
            yield
        finally:
            with suppress(StorageFailed):
                self._remove(*set(names) - self.catalogue.file_names(model_id))

    def _remove(self, *names: str | None) -> None:
        for name in filter(None, names):
            self.files.remove(name, side_file(name))
