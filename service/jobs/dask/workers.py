"""A Dask cluster as the core's `Workers`, for one job. When this process dies, its tasks stop and its data goes."""

import asyncio
import math
import pickle
import time
import uuid
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, Self, TypeVar

import distributed

from service.errors import ClusterUnavailable, ProcessDied
from service.jobs.dask import status
from service.jobs.dask.session import PATIENCE_SECONDS, Session, result_of
from service.jobs.dask.task import LOADING, POLL_SECONDS, Lost
from svm_core.errors import TimeLimitReached
from svm_core.runtime.progress import Monitor

Result = TypeVar("Result")

_RETRY_SECONDS = 0.5
_BUSY = "The Dask workers were busy with other work. Add workers, or raise time_limit."
_MOST_LOADING_SECONDS = 120.0  # That are not counted against the time limit.
_MOST_LOSSES = 4  # In a row, with no result between: the job itself may be the killer.


class DaskWorkers:
    """Waits out a missing scheduler or workers until the job's time limit, and keeps the results that it has."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._runner = asyncio.Runner()
        self._session: Session | None = None
        self._trouble: str | None = None  # What we are waiting for, unless it is our tasks.
        self._queued_since = math.inf  # Until a task of the present map is heard from.
        self._losses, self._excused = 0, 0.0
        self._loading: set[int] = set()  # Tasks that wait for their worker's solver.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self._runner:
            self._runner.run(self._disconnect())

    def width(self, monitor: Monitor) -> int:
        async def count(session: Session) -> int:
            return sum(session.threads.values())

        return self._run(count, monitor)

    def map(
        self,
        function: Callable[..., Result],
        shared: tuple[object, ...],
        items: Sequence[Any],
        monitor: Monitor,
        receive: Callable[[int, Result], None],
    ) -> None:
        calls = {index: pickle.dumps((function, item)) for index, item in enumerate(items)}
        reports = [monitor.part(1 / len(items)) for _ in calls]

        async def run_what_is_left(session: Session) -> None:
            name, fractions = f"svm-{function.__name__.replace('_', '-')}-{uuid.uuid4().hex}", dict[int, float]()

            def note(of_map: str, index: int, fraction: float) -> None:
                if of_map == name and index in calls:
                    fractions[index], self._queued_since = fraction, math.inf
                    (self._loading.add if fraction == LOADING else self._loading.discard)(index)

            session.on_progress = note
            parcels = await session.share(shared, len(calls) > 1, monitor.time_limit)
            futures = session.submit(name, calls, parcels, monitor.time_limit)
            self._queued_since = time.monotonic()
            fetching = {asyncio.create_task(result_of(future)): index for index, future in futures.items()}
            finished = asyncio.Queue[asyncio.Task[bytes]]()
            for fetch in fetching:
                fetch.add_done_callback(finished.put_nowait)
            try:
                while calls:
                    if task := await _next(finished):
                        result, error = pickle.loads(task.result())
                        if error:
                            raise error
                        index = fetching.pop(task)
                        note(name, index, 1.0)
                        del calls[index], futures[index]
                        self._losses = 0
                        receive(index, result)
                    while fractions:
                        index, fraction = fractions.popitem()
                        reports[index](fraction)
                    await session.keep_up(monitor.time_limit)
            finally:
                self._loading.clear()
                for fetch in fetching:
                    fetch.cancel()
                await asyncio.gather(*fetching, return_exceptions=True)

        self._run(run_what_is_left, monitor)

    def _run(self, work: Callable[[Session], Coroutine[Any, Any, Result]], monitor: Monitor) -> Result:
        try:
            return self._runner.run(self._watch(self._retry(work), monitor))
        except TimeLimitReached:
            if self._trouble is None and time.monotonic() - self._queued_since < status.ANSWER_SECONDS:
                raise
            raise ClusterUnavailable(
                f"Training waited for its cluster until its time_limit of {monitor.time_limit:g} seconds. "
                f"{self._trouble or _BUSY}"
            ) from None

    async def _watch(self, work: Coroutine[Any, Any, Result], monitor: Monitor) -> Result:
        """Whatever `work` waits for, the time limit ends it."""
        task = asyncio.create_task(work)
        try:
            while True:
                start = time.monotonic()
                if (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                    return task.result()
                if self._loading and self._excused < _MOST_LOADING_SECONDS:
                    self._excused += (waited := time.monotonic() - start)
                    monitor.excuse(waited)
                monitor.check()
        finally:
            if self._session and self._session.is_silent:
                self._trouble = status.unreachable(self._address)
            task.cancel()
            await asyncio.wait([task], timeout=PATIENCE_SECONDS)

    async def _retry(self, work: Callable[[Session], Coroutine[Any, Any, Result]]) -> Result:
        while True:
            session = await self._connect()
            try:
                return await work(session)
            except (Lost, OSError, distributed.KilledWorker) as loss:
                self._losses += 1
                if self._losses >= _MOST_LOSSES or isinstance(loss, distributed.KilledWorker):
                    raise ProcessDied(
                        "Dask lost this job's work again and again, most likely as its workers ran out of memory. "
                        "See their logs; send fewer rows, or raise their --memory-limit."
                    ) from loss
                self._trouble = status.unreachable(self._address)
                await self._disconnect()

    async def _connect(self) -> Session:
        """Once the scheduler answers, and has workers."""
        while not (self._session and self._session.threads):
            try:
                if self._session is None:
                    self._trouble = status.unreachable(self._address)
                    self._session = Session(self._address)
                    await self._session.open()
                if await self._session.count_threads():
                    break
                self._trouble = status.without_workers(self._address)
            except (Lost, OSError):
                await self._disconnect()
            except (MemoryError, ValueError) as error:
                raise ClusterUnavailable(status.wrong_address(self._address, error)) from None
            await asyncio.sleep(_RETRY_SECONDS)
        self._trouble = None
        return self._session

    async def _disconnect(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


async def _next(queue: asyncio.Queue[Result]) -> Result | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(POLL_SECONDS):
            return await queue.get()
    return None
