"""Removing the files that no record names or ever will. Every method blocks."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from service.storage.backends import Backends
from service.storage.catalogue.intent_log import WITHHELD
from service.storage.catalogue.records import Catalogue
from service.storage.files.local import side_file
from service.storage.liveness.locks import Members
from service.storage.outages import Outage
from svm_core.errors import StorageFailed


@dataclass
class Outcome:
    """The files that a model's record names after a change, if a commit that succeeded has told us."""

    named: set[str] | None = None


class Sweeper:
    def __init__(self, backends: Backends, catalogue: Catalogue) -> None:
        self._backends, self._catalogue, self._files = backends, catalogue, backends.files
        self._intent_log, self._ownership = backends.intent_log, backends.ownership
        self.has_withheld = False  # Whether the files of deleted models have had to stay.
        # The models whose files could not be tidied away, for want of an answer.
        self._untidy: deque[tuple[str, set[str]]] = deque()
        self._was_guest = False  # Since the last sweep.

    def is_due(self, members: Members) -> bool:
        with suppress(Outage):
            self._ownership.check()
        if self._ownership.is_guest:
            self._was_guest = True
        elif self._was_guest:
            return True
        return bool(members.newly_dead or self._untidy or self._intent_log.writers() - self._alive(members))

    def sweep(self) -> None:
        """After an outage, it is due again."""
        with suppress(Outage):
            was_guest = self._ownership.is_guest
            self._sweep_folder()
            self._was_guest = was_guest
            for heartbeat in self._backends.heartbeats:
                heartbeat.require()
            for _ in range(len(self._untidy)):
                if not self.tidy(*self._untidy.popleft()):
                    break  # The rest would most likely fail too, and another sweep is due at once.
            for name in self._intent_log.condemn_orphans(lambda: self._alive(self._backends.membership.poll())):
                self._discard(name, may_be_unfinished=True)

    @contextmanager
    def tidying(self, model_id: str, *names: str | None) -> Iterator[Outcome]:
        """Around a change to a model's record, which may or may not name these files afterwards."""
        outcome = Outcome()
        try:
            yield outcome
        finally:
            self.tidy(model_id, set(filter(None, names)), outcome.named)

    def tidy(self, model_id: str, names: set[str], named: set[str] | None = None) -> bool:
        """Remove those files that the model's record does not name. False if that is left for later.

        Unless told which it names we ask, since a commit that reports a failure may have taken effect.
        Without an answer they stay, for `sweep`.
        """
        try:
            for name in names - (self._catalogue.file_names(model_id) if named is None else named):
                self._discard(name)
        except StorageFailed:
            self._untidy.append((model_id, names))
            return False
        return True

    def _sweep_folder(self) -> None:
        # In this order: a writer found dead can record nothing after we have read the catalogue.
        files = list(self._files.with_writers())
        alive = self._backends.locks.poll().alive
        if left := {name for name, writer in files if writer not in alive}:
            recorded = self._catalogue.file_names()
            for name in left - recorded - set(map(side_file, recorded)):
                if name.endswith(".partial") or self._ownership.may_sweep(name):
                    self._files.remove(name)

    def _alive(self, members: Members) -> set[str]:
        return members.alive | {WITHHELD} if self._ownership.is_guest else members.alive

    def _discard(self, name: str, may_be_unfinished: bool = False) -> None:
        if not self._ownership.may_sweep(name) and self._ownership.is_guest:
            self.has_withheld = self._was_guest = True
            self._intent_log.withhold(name)
            return
        if may_be_unfinished:
            self._files.abandon(name)
        self._files.discard(name)
        self._intent_log.remove(name)
