"""Ready models in memory, within a budget. They never change, but any process may delete one or move an alias."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

from service.errors import ModelDamaged, ModelNotFound
from service.storage.catalogue.lookup import Location
from service.storage.store import Store
from svm_core.errors import StorageFailed
from svm_core.formats import native
from svm_core.model.trained import TrainedModel

FOLLOW_SECONDS = 0.1
# Even if nothing seems to have changed, for copies that were fetched as their model was deleted.
SURVEY_SECONDS = 30.0
# How long a request waits on the catalogue, if the last view of it would do.
PATIENCE_SECONDS = 1.0


class ModelCache:
    """Use it from the event loop only."""

    def __init__(self, store: Store, max_bytes: int, on_forget: Callable[[str], None] = lambda _: None) -> None:
        self._on_forget = on_forget
        self._store = store
        self._max_bytes = max_bytes
        self._bytes = 0
        self._models: OrderedDict[str, TrainedModel] = OrderedDict()
        # The id that each name stood for at that revision of the catalogue.
        self._ids: dict[str, str] = {}
        self._ids_revision: int | None = None
        # Every name of every loaded model, as last seen, for an outage. None unless we `follow`.
        self._last_view: dict[str, str] | None = None
        self._wants_survey = False
        self._loading = asyncio.Lock()
        self._this_turn: list[int | None] = []

    async def get(self, name: str) -> tuple[str, TrainedModel]:
        """The id and the model that an id or an alias stands for."""
        revision = self._revision()
        if revision is not None and revision != self._ids_revision:
            self._ids, self._ids_revision = {}, revision
        ids = self._ids if revision is not None else {}
        model_id = ids.get(name, "")
        if (model := self._models.get(model_id)) is None:
            model_id, model = await self._look_up(name)
            ids[name] = model_id  # If the revision has changed meanwhile, nobody reads this.
            if self._last_view is not None:
                self._last_view |= {name: model_id, model_id: model_id}
        if model_id in self._models:
            self._models.move_to_end(model_id)
        return model_id, model

    def known_id(self, name: str) -> str:
        """The id that `name` stands for, or "" if it would have to be looked up."""
        revision = self._revision()
        return self._ids.get(name, "") if revision is not None and revision == self._ids_revision else ""

    async def follow(self) -> None:
        """Keep a view of the catalogue to answer from, and let go of the models that others delete."""
        self._last_view, surveyed, due = {}, None, 0.0
        while True:
            if (revision := self._store.revision()) != surveyed or self._wants_survey or time.monotonic() > due:
                surveyed, due = None, 0.0
                with suppress(StorageFailed):
                    await self._survey(revision)
                    surveyed, due = revision, time.monotonic() + SURVEY_SECONDS
            await asyncio.sleep(FOLLOW_SECONDS)

    def forget(self, model_id: str) -> None:
        if model := self._models.pop(model_id, None):
            self._bytes -= model.nbytes
            self._on_forget(model_id)

    def _revision(self) -> int | None:
        """The catalogue's, read once for all the requests that have already arrived and await their turn."""
        if not self._this_turn:
            self._this_turn.append(self._store.revision())
            asyncio.get_running_loop().call_soon(self._this_turn.clear)
        return self._this_turn[0]

    async def _survey(self, revision: int | None) -> None:
        loaded, self._wants_survey = set(self._models), False
        names = await asyncio.to_thread(self._store.names_for, loaded)
        for model_id in loaded - names.keys():
            self.forget(model_id)
        # Those loaded meanwhile stay in view until the next survey.
        meanwhile = self._models.keys() - loaded
        self._last_view = {name: its for name, its in (self._last_view or {}).items() if its in meanwhile} | names
        if revision is not None and revision == self._store.revision():
            self._ids, self._ids_revision = names, revision

    async def _look_up(self, name: str) -> tuple[str, TrainedModel]:
        last_id = (self._last_view or {}).get(name, "")
        if (model := self._models.get(last_id)) is None:
            found = await self._locate(name)
        else:
            try:
                found = await asyncio.wait_for(self._locate(name), PATIENCE_SECONDS)
            except (StorageFailed, TimeoutError):
                self._wants_survey = True  # To correct this answer as soon as the catalogue is back.
                return last_id, model
        while True:
            try:
                return found.id, self._models.get(found.id) or await self._admit(found)
            except ModelDamaged:
                # Or else the alias has moved on, and its old model was deleted before we could load it.
                missed, found = found, await self._locate(name)
                if found == missed:
                    raise

    async def _locate(self, name: str) -> Location:
        try:
            found = await asyncio.to_thread(self._store.catalogue.locate, name)
        except ModelNotFound:
            self.forget(name)
            raise
        found.ready_file()
        return found

    async def _admit(self, found: Location) -> TrainedModel:
        async with self._loading:  # A burst of first requests loads the model once.
            if found.id not in self._models:
                model = await asyncio.to_thread(self._load, found)
                while self._models and self._bytes + model.nbytes > self._max_bytes:
                    self.forget(next(iter(self._models)))
                self._models[found.id] = model
                self._bytes += model.nbytes
                self._wants_survey = True
            return self._models[found.id]

    def _load(self, found: Location) -> TrainedModel:
        with self._store.reading(file := found.ready_file()):
            return native.loads(self._store.files.read(file, found.checksum))
