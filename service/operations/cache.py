"""Ready models in memory, within a budget. They never change, but any process may delete one or move an alias."""

import asyncio
from collections import OrderedDict

from service.errors import ModelDamaged, ModelNotFound
from service.storage.files import checksum
from service.storage.lookup import Whereabouts
from service.storage.store import Store
from svm_core.errors import InvalidModelFile
from svm_core.formats import native
from svm_core.model import Model


class ModelCache:
    """Use it from the event loop only."""

    def __init__(self, store: Store, max_bytes: int) -> None:
        self._store = store
        self._max_bytes = max_bytes
        self._bytes = 0
        self._models: OrderedDict[str, Model] = OrderedDict()
        # The id that each name stood for at that revision of the catalogue.
        self._ids: dict[str, str] = {}
        self._ids_revision: int | None = None
        self._loading = asyncio.Lock()
        self._this_turn: list[int | None] = []

    async def get(self, name: str) -> tuple[str, Model]:
        """The id and the model that an id or an alias stands for."""
        revision = self._revision()
        if revision is not None and revision != self._ids_revision:
            self._ids, self._ids_revision = {}, revision
        ids = self._ids if revision is not None else {}
        model_id = ids.get(name, "")
        if (model := self._models.get(model_id)) is None:
            model_id, model = await self._look_up(name)
            ids[name] = model_id  # If the revision has changed meanwhile, nobody reads this.
        if model_id in self._models:
            self._models.move_to_end(model_id)
        return model_id, model

    def forget(self, model_id: str) -> None:
        if model := self._models.pop(model_id, None):
            self._bytes -= model.nbytes

    def _revision(self) -> int | None:
        """The catalogue's, read once for all the requests that have already arrived and await their turn."""
        if not self._this_turn:
            self._this_turn.append(self._store.catalogue.revision())
            asyncio.get_running_loop().call_soon(self._this_turn.clear)
        return self._this_turn[0]

    async def _look_up(self, name: str) -> tuple[str, Model]:
        found = await self._locate(name)
        while True:
            try:
                return found.id, self._models.get(found.id) or await self._admit(found)
            except ModelDamaged:
                # Or else the alias has moved on, and its old model was deleted before we could load it.
                missed, found = found, await self._locate(name)
                if found == missed:
                    raise

    async def _locate(self, name: str) -> Whereabouts:
        try:
            found = await asyncio.to_thread(self._store.catalogue.locate, name)
        except ModelNotFound:
            self.forget(name)
            raise
        found.ready_file()
        return found

    async def _admit(self, found: Whereabouts) -> Model:
        async with self._loading:  # A burst of first requests loads the model once.
            if found.id not in self._models:
                model = await asyncio.to_thread(self._load, found)
                while self._models and self._bytes + model.nbytes > self._max_bytes:
                    self.forget(next(iter(self._models)))
                self._models[found.id] = model
                self._bytes += model.nbytes
            return self._models[found.id]

    def _load(self, found: Whereabouts) -> Model:
        try:
            content = self._store.files.path(found.ready_file()).read_bytes()
            if checksum(content) != found.checksum:
                raise InvalidModelFile("It is not the file that was stored.")
            return native.loads(content)
        except (OSError, InvalidModelFile) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise ModelDamaged(
                f"The server cannot read {found.file} in its data folder: {cause} "
                "Restore that file from a backup, or train the model again."
            ) from None
