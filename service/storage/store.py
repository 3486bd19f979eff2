"""The catalogue and the files, kept in step. Every method blocks.

A file is whole on disk before a record names it, and is removed only once none does. So a crash at any
step can leave an orphan file, which `sweep` finds, but never a record without its file.
"""

import uuid
from pathlib import Path
from typing import Any

from service.errors import CannotStart, StorageFailed
from service.forms import Sent
from service.schemas import Failure, Tags
from service.storage.catalogue import Catalogue, Job
from service.storage.database import Database
from service.storage.files import Files, side_file
from service.storage.roster import Roster
from svm_core.errors import SvmError


class Store:
    def __init__(self, data_dir: Path) -> None:
        data_dir = data_dir.absolute()
        catalogue_path = data_dir / "catalogue.sqlite"
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.roster = Roster(data_dir)
            self.files = Files(data_dir, self.roster.own_id)
            # With an empty catalogue, the sweep would take every model for an orphan.
            if any(self.files.with_writers()) and not catalogue_path.exists():
                raise CannotStart(
                    f"{data_dir} holds models but no {catalogue_path.name}. "
                    "Restore that file, or choose another folder with --data-dir."
                )
            self._database = Database(catalogue_path)
        except OSError as error:
            raise CannotStart(
                f"Cannot keep data in {data_dir}: {error.strerror}. Choose a writable folder with --data-dir."
            ) from None
        except StorageFailed as error:
            raise CannotStart(f"Cannot keep data in {data_dir}. {error}") from None
        self.catalogue = Catalogue(self._database)

    def enqueue(self, sent: Sent, params: dict[str, Any], tags: Tags) -> str:
        model_id = uuid.uuid4().hex
        upload = self.files.save_upload(model_id, sent)
        try:
            self.catalogue.add(model_id, upload, params, tags)
        except StorageFailed:
            self.files.remove(upload)
            raise
        return model_id

    def adopt(self, content: bytes, summary: dict[str, Any], tags: Tags) -> str:
        model_id = uuid.uuid4().hex
        file = self.files.save_model(model_id, content)
        try:
            self.catalogue.add_ready(model_id, file, summary, tags)
        except StorageFailed:
            self.files.remove_model(file)
            raise
        return model_id

    def finish(self, job: Job, content: bytes, summary: dict[str, Any], side_content: bytes | None = None) -> None:
        file = self.files.save_model(job.model_id, content, side_content)
        try:
            recorded = self.catalogue.finish(job, file, summary)
        except StorageFailed:
            self.files.remove_model(file)
            raise
        if recorded:
            self.files.remove(job.upload)
        else:
            self.files.remove_model(file)

    def paths(self, model_id: str) -> tuple[Path, Path | None]:
        """A ready model's file, and its side file if it has one."""
        file = self.catalogue.locate(model_id).file
        assert file
        beside = self.files.path(side_file(file))
        return self.files.path(file), beside if beside.exists() else None

    def fail(self, job: Job, error: SvmError) -> None:
        if self.catalogue.fail(job, Failure(code=error.code, detail=str(error))):
            self.files.remove(job.upload)

    def delete(self, model_id: str) -> None:
        whereabouts = self.catalogue.delete(model_id)
        self.files.remove(whereabouts.upload)
        self.files.remove_model(whereabouts.file)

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
