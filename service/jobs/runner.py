"""Claims queued jobs and sees each to its end, in one of a few warm children."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from service.errors import InternalError, ProcessDied
from service.jobs import recovery
from service.jobs.children.child import Child
from service.jobs.limits import memory
from service.jobs.limits.budget import Budget
from service.jobs.training import Trained, train_upload
from service.settings import Settings
from service.storage.catalogue.records import Job, with_warning
from service.storage.outages import Outage
from service.storage.store import Store
from service.work.promotion import objection
from svm_core.errors import StorageFailed, SvmError, TimeLimitReached

Result = TypeVar("Result")

# How soon we notice what other processes did, such as deleting the model of a job.
POLL_SECONDS = 0.25
RECOVERY_SECONDS = 1.0
# The solver watches the time limit itself; this long after it, we stop trusting it to.
OVERRUN_SECONDS = 60.0
# Only trainers give way: a client is waiting for any other child.
NICENESS = 10

log = logging.getLogger(__name__)


class Changes:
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
    def __init__(self, store: Store, settings: Settings, runs_jobs: bool = True) -> None:
        """The number of trainers is the host's, so one worker runs its jobs. It finds the others' in the catalogue."""
        self.changes, self._offers = Changes(), Changes()
        self._budget = Budget.of(settings)
        n_trainers = settings.trainers if runs_jobs and not settings.read_only else 0
        self.children = [Child(self._budget.job, NICENESS) for _ in range(n_trainers)]
        # Queued jobs' rows, which only children unpickle. No pickle is ever read from disk.
        self.parsed: dict[str, bytes] = {}
        self._store, self._settings = store, settings
        self._tasks: list[asyncio.Task[None]] = []
        self._held: list[Job] = []
        # Jobs whose uploads the store would not give. Each lets another go first, lest it block the queue.
        self._passed_over: set[str] = set()
        self._claiming, self._watching_queue = asyncio.Lock(), asyncio.Lock()

    def start(self) -> None:
        if self.children:
            self._tasks = [asyncio.create_task(_repeat(partial(self._train_next, child))) for child in self.children]
            self._tasks.append(asyncio.create_task(_repeat(self._recover)))

    def room_for_parsed(self) -> int:
        return self._budget.parsed - sum(map(len, self.parsed.values())) if self.children else 0

    def offer(self, model_id: str, parsed: bytes | None) -> None:
        """Take note of a job that was just queued. Without room for `parsed`, its upload is read again."""
        if parsed and len(parsed) <= self.room_for_parsed():
            self.parsed[model_id] = parsed
        self._offers.announce()

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for child in self.children:
            child.kill()
        if self.children:
            with suppress(Outage):  # Others take them over once our lease has lapsed.
                await asyncio.to_thread(recovery.hand_back_own_jobs, self._store)

    async def _recover(self) -> None:
        await asyncio.to_thread(recovery.recover_from_dead_servers, self._store)
        if self._store.a_claim_has_failed:
            async with self._claiming:
                await asyncio.to_thread(recovery.hand_back_own_jobs, self._store, list(self._held))
        await asyncio.sleep(RECOVERY_SECONDS)

    async def _next_job(self) -> Job:
        """Of the idle trainers only one watches the queue, since each look at it delays the requests."""
        async with self._watching_queue:
            while True:
                wait_for_offer, offered = self._offers.subscribe(), list(self.parsed)
                async with self._claiming:
                    if job := await asyncio.to_thread(self._store.claim, list(self._passed_over)):
                        self._held.append(job)
                        return job
                self._passed_over.clear()
                for model_id in offered:  # Another server took them.
                    self.parsed.pop(model_id, None)
                await wait_for_offer(POLL_SECONDS)

    async def _train_next(self, child: Child) -> None:
        job = await self._next_job()
        log.info("Model %s, attempt %d: started.", job.model_id, job.attempt, extra={"model_id": job.model_id})
        started, outcome = time.monotonic(), "interrupted"
        try:
            outcome = await self._run(job, child)
        finally:
            self._held.remove(job)
            if outcome != "interrupted":
                self._passed_over.clear()
            seconds = round(time.monotonic() - started, 3)
            facts = {"model_id": job.model_id, "outcome": outcome, "seconds": seconds}
            log.info("Model %s, attempt %d: %s after %g s.", job.model_id, job.attempt, outcome, seconds, extra=facts)
        self.changes.announce()

    async def _run(self, job: Job, child: Child) -> str:
        """Train, and record the end. Returns a word for it."""
        try:
            trained = await self._train(job, child)
            if trained is not None and await _retry(self._finish, job, trained, through=Outage):
                return "ready"
            return await self._unless_deleted(job, "interrupted")  # Another server has taken it over.
        except Outage as outage:
            log.warning("Model %s goes back to the queue. %s", job.model_id, outage)
            self._passed_over.add(job.model_id)
            await _retry(partial(self._store.requeue, job, count_attempt=False))
            await asyncio.sleep(RECOVERY_SECONDS)
            return "interrupted"
        except ProcessDied as cause:
            log.warning("Model %s, attempt %d: %s", job.model_id, job.attempt, cause)
            await _retry(recovery.retry_or_fail, self._store, job, cause, recovery.ATTEMPTS_WHEN_CHILD_DIES)
            return "retried" if job.attempt < recovery.ATTEMPTS_WHEN_CHILD_DIES else "failed"
        except SvmError as error:
            log.info("Model %s: %s.", job.model_id, error.code)  # The detail may quote a user's data.
            await _retry(self._store.fail, job, error)
        except Exception:
            log.exception("Model %s failed.", job.model_id)
            await _retry(self._store.fail, job, InternalError.logged())
        return await self._unless_deleted(job, "failed")  # Deleting a model takes its upload from under the job.

    async def _unless_deleted(self, job: Job, outcome: str) -> str:
        return outcome if await _retry(self._store.catalogue.names_for, [job.model_id]) else "deleted"

    async def _train(self, job: Job, child: Child) -> Trained | None:
        if (parsed := self.parsed.pop(job.model_id, None)) is not None:
            return await self._supervise(job, child, parsed)
        with ExitStack() as stack:
            upload = await asyncio.to_thread(stack.enter_context, self._store.files.local_upload(job.upload))
            return await self._supervise(job, child, upload)

    async def _supervise(self, job: Job, child: Child, rows: bytes | Path) -> Trained | None:
        """Record its progress and hold its time limit. None if the model is deleted, or the job taken over."""
        most_seconds, allowance, progress = self._settings.max_training_seconds, self._budget.job, 0.0
        seconds = min(job.time_limit or most_seconds, most_seconds)
        deadline = time.monotonic() + seconds + OVERRUN_SECONDS

        def note(latest: float) -> None:
            nonlocal progress
            progress = max(progress, round(latest, 2))  # An unchanged value costs no write.

        # Half of what the job can expect: kept kernel rows only save time, so they must not be what fails it.
        kept_row_bytes = min(max(allowance.share, memory.spare_bytes() // len(self.children)), allowance.most) // 2
        arguments = rows, most_seconds, self._settings.dask_scheduler, kept_row_bytes
        training = asyncio.create_task(child.call(train_upload, *arguments, on_progress=note))
        try:
            while not (await asyncio.wait([training], timeout=POLL_SECONDS))[0]:
                if time.monotonic() > deadline:
                    raise TimeLimitReached(
                        f"Training ran past its limit of {seconds:g} seconds. "
                        "Lower C, send fewer rows, or raise time_limit and SVM_MAX_TRAINING_SECONDS."
                    )
                with suppress(StorageFailed):
                    if not await asyncio.to_thread(self._store.catalogue.report, job, progress):
                        return None
            return training.result()
        finally:
            training.cancel()
            await asyncio.gather(training, return_exceptions=True)

    def _finish(self, job: Job, trained: Trained) -> bool:
        summary, alias = trained.summary, job.promotion.alias if job.promotion else None
        if job.promotion and (notice := objection(job.promotion, summary)):
            summary, alias = with_warning(summary, notice), None
        return self._store.finish(job, trained.file, summary, trained.side_file, alias)


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
            continue
        except Outage:  # Its start and its end are logged.
            pass
        except StorageFailed as error:
            log.error("Background work failed, and will be tried again. %s", error)
        except Exception:
            log.exception("Background work failed, and will be tried again.")
        await asyncio.sleep(RECOVERY_SECONDS)


async def _retry(record: Callable[..., Result], *args: object, through: type[Exception] = StorageFailed) -> Result:
    """Keep trying to record a job's end: left as it is, the job would be `training` for ever."""
    logged = None
    while True:
        try:
            return await asyncio.to_thread(record, *args)
        except through as error:
            if logged != (logged := str(error)):
                log.error("The end of a job is yet to be recorded. %s", error)
            await asyncio.sleep(RECOVERY_SECONDS)
