"""One job, watched while a child trains it: its progress is recorded, and its time limit is held."""

import asyncio
from contextlib import suppress
from pathlib import Path

from service.jobs.children.child import Child
from service.jobs.limits import memory
from service.jobs.limits.budget import Budget
from service.jobs.training import Trained, train_upload
from service.settings import Settings
from service.storage.catalogue.records import Job
from service.storage.store import Store
from svm_core.errors import StorageFailed, TimeLimitReached

# Also how soon we notice that the model was deleted.
REPORT_SECONDS = 0.25
# The solver watches the time limit itself; this long after it, we stop trusting it to.
OVERRUN_SECONDS = 60.0


class JobMonitor:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._max_seconds = settings.max_training_seconds
        self._allowance, self._n_trainers = Budget.of(settings).job, settings.trainers
        self._scheduler = settings.dask_scheduler

    async def train(self, job: Job, child: Child, rows: bytes | Path) -> Trained | None:
        """None if the model was deleted meanwhile, or the job taken over."""
        progress = 0.0

        def note(latest: float) -> None:
            nonlocal progress
            progress = max(progress, round(latest, 2))  # An unchanged value costs no write.

        async def report_until_deleted() -> None:
            while True:
                await asyncio.sleep(REPORT_SECONDS)
                with suppress(StorageFailed):
                    if not await asyncio.to_thread(self._store.catalogue.report, job, progress):
                        return

        steps = (
            self._hold_time_limit(job),
            child.call(
                train_upload, rows, self._max_seconds, self._scheduler, self._kept_row_bytes(), on_progress=note
            ),
            report_until_deleted(),
        )
        tasks: list[asyncio.Task[Trained | None]] = [asyncio.create_task(step) for step in steps]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return next(task for task in tasks if task.done()).result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _kept_row_bytes(self) -> int:
        """Half of what the job can expect: kept kernel rows only save time, so they must not be what fails it."""
        expected = max(self._allowance.share, memory.spare_bytes() // self._n_trainers)
        return min(expected, self._allowance.most) // 2

    async def _hold_time_limit(self, job: Job) -> None:
        seconds = min(job.time_limit or self._max_seconds, self._max_seconds)
        await asyncio.sleep(seconds + OVERRUN_SECONDS)
        raise TimeLimitReached(
            f"Training ran past its limit of {seconds:g} seconds. "
            "Lower C, send fewer rows, or raise time_limit and SVM_MAX_TRAINING_SECONDS."
        )
