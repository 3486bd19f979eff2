"""The parts of a running service, and their life from start to stop."""

import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import orjson

from service.errors import NotServing, ReadOnly
from service.jobs.child import Child
from service.jobs.reader import Reader
from service.jobs.runner import Runner
from service.operations.cache import ModelCache
from service.schemas import TRAIN_EXAMPLE
from service.settings import Settings
from service.storage.store import Store
from service.work.rows import warm_up_reading
from service.work.training import check_training
from svm_core.errors import SvmError
from svm_core.model import Model
from svm_core.parallel import available_cores
from svm_core.warmup import warm_up, warm_up_prediction

# Longer than a warm start, shorter than clients' usual timeouts.
HOLD_SECONDS = 3.0
CONCURRENT_LARGE_PREDICTIONS = 8


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(
            settings.data_dir, settings.models, read_only=settings.read_only, max_queued=settings.max_queued_jobs
        )
        self.cache = ModelCache(self.store, settings.model_cache_bytes)
        self.reader = Reader()
        self.quick = Child()  # For work that someone is watching, such as plots. Its first call starts it.
        self.runner = Runner(self.store, settings)
        self.cores = available_cores()
        # Apart from the default pool, so that large predictions cannot hold up the catalogue.
        self.prediction_threads = ThreadPoolExecutor(CONCURRENT_LARGE_PREDICTIONS, "predict")
        self.draining = False
        self._warm = asyncio.Event()

    async def start(self) -> None:
        """Load or compile all that a first request needs, then begin on the queue."""
        if self.settings.read_only:
            await asyncio.to_thread(warm_up_prediction)
            await self.reader.child.call(warm_up_reading)
        else:
            await self._prepare_to_train()
        for alias in self.settings.models:
            with suppress(SvmError):  # A request for it will say what is wrong.
                await self.cache.get(alias)
        gc.freeze()  # A full collection of all that the libraries have loaded would stall requests.
        if not self.settings.read_only:
            self.runner.start()
        self._warm.set()

    async def _prepare_to_train(self) -> None:
        example = (orjson.dumps(TRAIN_EXAMPLE), self.settings.max_training_seconds)
        first_trainer = self.runner.children[0]
        # One process compiles at a time, and the later ones find its work in the cache.
        await asyncio.gather(
            asyncio.to_thread(warm_up_prediction),
            asyncio.to_thread(self.store.sweep),
            first_trainer.call(check_training, *example),
        )
        await asyncio.gather(
            first_trainer.call(warm_up),
            self.reader.child.call(check_training, *example),
            self.reader.child.call(warm_up_reading),
        )
        check_training(*example)

    def check_writable(self) -> None:
        if self.settings.read_only:
            raise ReadOnly("This server is read-only. Send changes to one that runs without SVM_READ_ONLY.")

    def check_ready(self) -> None:
        if self.draining:
            raise NotServing("The server is stopping. Try again when it is back.")
        if not self._warm.is_set():
            raise NotServing("The server is starting; the first time, it compiles its solver. Try again shortly.")

    async def until_warm(self) -> None:
        """Hold a request that came just before the start was complete; refuse one that came long before."""
        if not self._warm.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._warm.wait(), HOLD_SECONDS)
            self.check_ready()

    async def ready_model(self, name: str) -> Model:
        return (await self.named_model(name))[1]

    async def named_model(self, name: str) -> tuple[str, Model]:
        """The id and the model that an id or an alias stands for."""
        await self.until_warm()
        return await self.cache.get(name)

    def drain(self) -> None:
        """Let requests that wait on training answer now."""
        self.draining = True
        self.runner.news.announce()

    async def stop(self) -> None:
        try:
            await self.runner.stop()
        finally:
            self.reader.child.kill()
            self.quick.kill()
            self.prediction_threads.shutdown(wait=False, cancel_futures=True)
            self.store.close()
