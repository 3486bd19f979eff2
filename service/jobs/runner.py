"""Claims queued jobs and sees each to its end, in one of a few warm children."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from service.errors import InternalError, ProcessDied, StorageFailed
from service.jobs import recovery
from service.jobs.child import Child
from service.settings import Settings
from service.storage.catalogue import Job
from service.storage.store import Store
from service.work.fitting import Trained, train_upload
from service.work.training import MOST_PARSED_BYTES
from svm_core.errors import SvmError, TimeLimitReached
from svm_core.warmup import warm_up

# How soon we notice what other processes did, and that a model was deleted.
POLL_SECONDS = 0.25
RECOVERY_SECONDS = 1.0
# The solver watches the time limit itself; this long after it, we stop trusting it to.
OVERRUN_SECONDS = 60.0

log = logging.getLogger(__name__)


class News:
    """Wakes those who wait on the catalogue as soon as this process changes it."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def announce(self) -> None:
        self._event.set()
        self._event = asyncio.Event()

    def subscribe(self) -> Callable[[float], Awaitable[None]]:
        """Call this before looking at the catalogue, and its result afterwards, to miss nothing between."""
        event = self._event

        async def wait(seconds: float) -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), seconds)

        return wait


class Runner:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.news = News()
        self.children = [Child() for _ in range(settings.trainers)]
        # Queued jobs' rows, which only children unpickle. No pickle is ever read from disk.
        self.parsed: dict[str, bytes] = {}
        self._store = store
        self._max_seconds = settings.max_training_seconds
        self._scheduler = settings.dask_scheduler
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        self._tasks.append(asyncio.create_task(_repeat(self._recover)))
        for child in self.children:
            self._tasks.append(asyncio.create_task(_repeat(partial(self._train_next, child))))

    def offer(self, model_id: str, parsed: bytes | None) -> None:
        """Take note of a job that was just queued. Without room for `parsed`, its upload is read again."""
        if parsed and len(parsed) + sum(map(len, self.parsed.values())) <= MOST_PARSED_BYTES:
            self.parsed[model_id] = parsed
        self.news.announce()

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for child in self.children:
            child.kill()
        await asyncio.to_thread(recovery.hand_back_own_jobs, self._store)

    async def _recover(self) -> None:
        await asyncio.to_thread(recovery.recover_from_dead_servers, self._store)
        await asyncio.sleep(RECOVERY_SECONDS)

    async def _train_next(self, child: Child) -> None:
        if not child.alive:
            await child.call(warm_up)
        wait_for_news, offered = self.news.subscribe(), list(self.parsed)
        job = await asyncio.to_thread(self._store.catalogue.claim, self._store.roster.own_id)
        if job is None:
            for model_id in offered:  # Another server took them.
                self.parsed.pop(model_id, None)
            await wait_for_news(POLL_SECONDS)
            return
        try:
            if trained := await self._supervise(job, child):
                await asyncio.to_thread(self._store.finish, job, trained.file, trained.summary, trained.side_file)
        except ProcessDied as cause:
            log.warning("Model %s, attempt %d: %s", job.model_id, job.attempt, cause)
            await _insist(recovery.retry_or_fail, self._store, job, cause, recovery.ATTEMPTS_WHEN_CHILD_DIES)
        except SvmError as error:
            await _insist(self._store.fail, job, error)
        except Exception:
            log.exception("Model %s failed.", job.model_id)
            await _insist(self._store.fail, job, InternalError.logged())
        self.news.announce()

    async def _supervise(self, job: Job, child: Child) -> Trained | None:
        """Train, recording progress. None if the model was deleted meanwhile."""
        progress = 0.0

        def note(latest: float) -> None:
            nonlocal progress
            progress = max(progress, round(latest, 2))  # An unchanged value costs no write.

        rows = self.parsed.pop(job.model_id, self._store.files.path(job.upload))
        training = asyncio.create_task(
            child.call(train_upload, rows, self._max_seconds, self._scheduler, on_progress=note)
        )
        deadline = time.monotonic() + self._max_seconds + OVERRUN_SECONDS
        try:
            while time.monotonic() < deadline:
                await asyncio.wait([training], timeout=POLL_SECONDS)
                if training.done():
                    return training.result()
                with suppress(StorageFailed):
                    if not await asyncio.to_thread(self._store.catalogue.report, job, progress):
                        return None
            raise TimeLimitReached(
                f"Training ran past this server's limit of {self._max_seconds:g} seconds. "
                "Lower C, send fewer rows, or raise SVM_MAX_TRAINING_SECONDS."
            )
        finally:
            training.cancel()
            await asyncio.gather(training, return_exceptions=True)


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
        except Exception:
            log.exception("Background work failed, and will be tried again.")
            await asyncio.sleep(RECOVERY_SECONDS)


async def _insist(record: Callable[..., None], *args: object) -> None:
    """Keep trying to record a job's end: left as it is, the job would be `training` for ever."""
    while True:
        try:
            return await asyncio.to_thread(record, *args)
        except StorageFailed as error:
            log.error("%s", error)
            await asyncio.sleep(RECOVERY_SECONDS)
