"""Ready models in memory, within a budget. They never change, but any process may delete one."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass

from service.errors import ModelDamaged, ModelNotFound, ModelNotReady
from service.storage.store import Store
from svm_core.errors import InvalidModelFile
from svm_core.formats import native
from svm_core.model import Model


@dataclass
class _Entry:
    model: Model
    seen_in_version: int | None = None


class ModelCache:
    """Use it from the event loop only."""

    def __init__(self, store: Store, max_bytes: int) -> None:
        self._store = store
        self._max_bytes = max_bytes
        self._bytes = 0
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._loading = asyncio.Lock()
        self._this_turn: list[int | None] = []

    async def get(self, model_id: str) -> Model:
        version = self._version()
        entry = self._entries.get(model_id)
        if entry is not None and version is not None and entry.seen_in_version == version:
            self._entries.move_to_end(model_id)
            return entry.model
        try:
            file = await asyncio.to_thread(self._file_of, model_id)
        except ModelNotFound:
            self.forget(model_id)
            raise
        entry = self._entries.get(model_id) or await self._admit(model_id, file)
        entry.seen_in_version = version
        self._entries.move_to_end(model_id)
        return entry.model

    def _version(self) -> int | None:
        """The catalogue's, read once for all the requests that have already arrived and await their turn."""
        if not self._this_turn:
            self._this_turn.append(self._store.catalogue.version())
            asyncio.get_running_loop().call_soon(self._this_turn.clear)
        return self._this_turn[0]

    def forget(self, model_id: str) -> None:
        if entry := self._entries.pop(model_id, None):
            self._bytes -= entry.model.nbytes

    async def _admit(self, model_id: str, file: str) -> _Entry:
        async with self._loading:  # A burst of first requests loads the model once.
            if model_id not in self._entries:
                model = await asyncio.to_thread(self._load, model_id, file)
                while self._entries and self._bytes + model.nbytes > self._max_bytes:
                    self.forget(next(iter(self._entries)))
                self._entries[model_id] = _Entry(model)
                self._bytes += model.nbytes
            return self._entries[model_id]

    def _file_of(self, model_id: str) -> str:
        whereabouts = self._store.catalogue.locate(model_id)
        if whereabouts.file is not None:
            return whereabouts.file
        if whereabouts.status == "failed":
            raise ModelNotReady(f"Model {model_id} failed to train. GET /models/{model_id} says why.")
        raise ModelNotReady(
            f"Model {model_id} is still {whereabouts.status}. GET /models/{model_id}?wait=60 waits for it."
        )

    def _load(self, model_id: str, file: str) -> Model:
        try:
            return native.loads(self._store.files.path(file).read_bytes())
        except (OSError, InvalidModelFile) as error:
            self._file_of(model_id)  # It may just have been deleted.
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            raise ModelDamaged(
                f"The server cannot read {file} in its data folder: {cause} "
                "Restore that file from a backup, or train the model again."
            ) from None
