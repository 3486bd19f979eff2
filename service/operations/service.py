"""The parts of a running service, and their life from start to stop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import orjson

from service import collector
from service.errors import CannotStart, ModelDamaged, ModelNotFound, NotServing, ReadOnly
from service.forms import Payload, size_of
from service.jobs.children.child import Result
from service.jobs.children.disconnects import while_client_waits
from service.jobs.children.reader import Reader
from service.jobs.children.template import TEMPLATE
from service.jobs.dask.status import DaskProbe, missing_extra
from service.jobs.limits.budget import Budget
from service.jobs.runner import Runner
from service.operations.batches import Batches
from service.operations.cache import ModelCache
from service.schemas import TRAIN_EXAMPLE
from service.settings import Settings
from service.storage.store import Store
from service.work.child_cache import CacheReply, forget
from service.work.training import check_training
from svm_core.errors import SvmError
from svm_core.model.trained import TrainedModel
from svm_core.runtime.threads import available_cores
from svm_core.warmup import warm_up_prediction

# Longer than a warm start, shorter than clients' usual timeouts.
HOLD_SECONDS = 3.0
CONCURRENT_LARGE_PREDICTIONS = 8
# A child keeps models up to one part in so many of the cache's size, and always the latest.
CHILD_CACHE_SHARE = 4
# Made only as needed. Calls that wait on a silent back end must leave some for predictions.
THREADS_BESIDE_BACK_ENDS = 256


class Service:
    def __init__(self, settings: Settings, runs_jobs: bool = True) -> None:
        self.settings = settings
        if settings.dask_scheduler and (missing := missing_extra()):
            raise CannotStart(missing)
        self.store = Store(settings)
        self.budget = Budget.of(settings)
        self.reader = Reader(self.budget.helper)
        self.cache = ModelCache(self.store, self.budget.model_cache, partial(self.reader.tell_all, forget))
        self.batches = Batches()
        self.runner = Runner(self.store, settings, runs_jobs)
        self.cores = available_cores()
        # Apart from the default pool, so that large predictions cannot hold up the catalogue.
        self.prediction_threads = ThreadPoolExecutor(CONCURRENT_LARGE_PREDICTIONS, "predict")
        self.draining = False
        self._warm = asyncio.Event()
        self._dask = DaskProbe(settings.dask_scheduler) if settings.dask_scheduler and not settings.read_only else None
        self._following: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Load or compile all that a first request needs, then begin on the queue."""
        if self.settings.has_remote_storage:
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS_BESIDE_BACK_ENDS))
            self._following = asyncio.create_task(self.cache.follow())
        # Each loop is compiled by one process, and the other finds it in the cache.
        await asyncio.to_thread(TEMPLATE.warm_up)
        steps: list[Callable[[], None]] = [warm_up_prediction]
        if self.runner.children:
            steps += self.store.sweep, partial(TEMPLATE.warm_up, "svm_core.warmup:warm_up")
        await asyncio.gather(*map(asyncio.to_thread, steps), self.troubles())
        if not self.settings.read_only:
            check_training(orjson.dumps(TRAIN_EXAMPLE), self.settings.max_training_seconds)
        for alias in self.settings.models:
            with suppress(SvmError):  # A request for it will say what is wrong.
                await self.cache.get(alias)
        collector.tune_for_serving()
        self.runner.start()
        self._warm.set()

    def check_writable(self) -> None:
        if self.settings.read_only:
            raise ReadOnly("This server is read-only. Send changes to one that runs without SVM_READ_ONLY.")

    def check_ready(self) -> None:
        if self.draining:
            raise NotServing("The server is stopping. Try again when it is back.")
        if not self._warm.is_set():
            raise NotServing("The server is starting; the first time, it compiles its solver. Try again shortly.")

    async def troubles(self) -> dict[str, str]:
        """What is wrong with each back end. Anybody may ask, so the causes are left to the log."""
        troubles = self.store.troubles()
        if self._dask and (trouble := await self._dask.trouble()):
            troubles["dask"] = trouble
        return troubles

    async def until_warm(self) -> None:
        """Hold a request that came just before the start was complete; refuse one that came long before."""
        if not self._warm.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._warm.wait(), HOLD_SECONDS)
            self.check_ready()

    async def ready_model(self, name: str) -> TrainedModel:
        return (await self.named_model(name))[1]

    async def named_model(self, name: str) -> tuple[str, TrainedModel]:
        """The id and the model that an id or an alias stands for."""
        await self.until_warm()
        return await self.cache.get(name)

    async def using(self, name: str, use: Callable[[str, TrainedModel], Awaitable[Result]]) -> Result:
        """Starts again if an alias moves on and its old model is deleted meanwhile."""
        model_id, model = await self.named_model(name)
        while True:
            try:
                return await use(model_id, model)
            except (ModelDamaged, ModelNotFound):
                missed, (model_id, model) = model_id, await self.named_model(name)
                if model_id == missed:
                    raise

    async def in_thread(self, function: Callable[..., Result], *args: object) -> Result:
        """For short work that lets go of the GIL. It is dropped if its client leaves before it begins."""
        async with while_client_waits():
            return await asyncio.wrap_future(self.prediction_threads.submit(function, *args))

    async def read(self, function: Callable[..., Result], payload: Payload, *args: object) -> Result:
        """Call `function(payload, *args)` in a child."""
        await self.until_warm()
        return await self.reader.call(function, payload, *args, size=size_of(payload))

    async def with_models(self, function: Callable[..., Result], *args: object, size: int) -> Result:
        """In a child. `function` is also given the `ask` that `child_cache.cached_model` takes."""
        return await self.reader.call(function, *args, size=size, ask=self._model_for_child)

    async def _model_for_child(self, name: str, held: list[str]) -> CacheReply:
        model_id, model = await self.cache.get(name)
        return CacheReply(model_id, None if model_id in held else model, self.budget.model_cache // CHILD_CACHE_SHARE)

    async def delete_model(self, name: str) -> None:
        """Whichever server is training the model stops when it next finds the record gone."""
        self.check_writable()
        model_id = await asyncio.to_thread(self.store.delete, name)
        self.cache.forget(model_id)
        self.runner.parsed.pop(model_id, None)

    def drain(self) -> None:
        """Let requests that wait on training answer now."""
        self.draining = True
        self.runner.changes.announce()

    async def stop(self) -> None:
        try:
            await self.runner.stop()
        finally:
            if self._following:
                self._following.cancel()
            if self._dask:
                self._dask.close()
            self.reader.kill()
            TEMPLATE.stop()
            self.prediction_threads.shutdown(wait=False, cancel_futures=True)
            self.store.close()
