"""One connection to a Dask scheduler, and the data that it has put on the workers."""

import asyncio
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import distributed

from service.errors import ClusterUnavailable
from service.jobs.dask import task
from service.jobs.dask.status import ANSWER_SECONDS
from service.jobs.dask.task import Lost

Future = Any  # Dask's client is annotated only in part.

PATIENCE_SECONDS = 5.0
_CENSUS_SECONDS = 1.0
_HOLD = "svm-hold"


@dataclass
class _Scattered:
    contents: object  # Kept, so that its id stays its own.
    future: Future
    holders: dict[str, Future] = field(default_factory=dict)  # By the worker's address.


class Session:
    def __init__(self, address: str) -> None:
        self.threads: dict[str, int] = {}  # By the worker's address.
        self.on_progress: Callable[[str, int, float], None] = lambda name, index, fraction: None
        self._address, self._entry = address, _entry()
        self._client: Any = None
        self._parcels: dict[int, _Scattered] = {}  # By the id of their contents.
        self._home = ""  # The worker that parcels go to first.
        self._spreading = False
        self._counted, self._asked = 0.0, 0.0

    @property
    def is_silent(self) -> bool:
        return bool(self._asked) and time.monotonic() - self._asked > ANSWER_SECONDS

    async def open(self) -> None:
        connect: Any = distributed.Client
        self._client = connect(self._address, asynchronous=True, set_as_default=False, timeout=PATIENCE_SECONDS)
        await self._client
        self._client.subscribe_topic(task.PROGRESS, lambda event: self.on_progress(*event[1]))

    async def close(self) -> None:
        if self._client is not None:
            with suppress(OSError):
                await asyncio.wait_for(self._client.close(), PATIENCE_SECONDS)

    async def count_threads(self) -> dict[str, int]:
        if self._client.status != "running":
            raise Lost
        self._asked = time.monotonic()
        self.threads = dict(await self._client.scheduler.ncores_running())
        self._counted, self._asked = time.monotonic(), 0.0
        return self.threads

    async def share(self, shared: tuple[object, ...], everywhere: bool, time_limit: float | None) -> list[Future]:
        """Send what is new to one worker, from which the others copy it; and let go of what is no longer shared."""
        self._parcels = {id(each): self._parcels[id(each)] for each in shared if id(each) in self._parcels}
        await self.keep_up(time_limit)
        if new := {f"svm-data-{uuid.uuid4().hex}": each for each in shared if id(each) not in self._parcels}:
            packed = {key: task.pack(contents) for key, contents in new.items()}
            home = await self._choose_home()
            try:
                futures = await self._client.scatter(packed, workers=[home])
            except KeyError as error:  # The scheduler's word for a worker that has gone since we counted.
                raise Lost from error
            self._parcels |= {id(contents): _Scattered(contents, futures[key]) for key, contents in new.items()}
        parcels = [self._parcels[id(each)].future for each in shared]
        if everywhere:
            self._spreading = True
            self._add_holders(time_limit)
            await self._wait_for_copies(parcels, time_limit)
        return parcels

    def submit(
        self, name: str, calls: dict[int, bytes], parcels: list[Future], time_limit: float | None
    ) -> dict[int, Future]:
        most_threads = max(1, sum(self.threads.values()) // len(calls))
        arguments = [[each] * len(calls) for each in (most_threads, time_limit, *parcels)]
        orders = [(name, index, call) for index, call in calls.items()]
        run = partial(self._entry, task.RELEASE, "run")
        futures = self._client.map(run, orders, *arguments, key=[(name, index) for index in calls])
        return dict(zip(calls, futures, strict=True))

    async def keep_up(self, time_limit: float | None) -> None:
        """Notice losses and, now and then, workers that came or went."""
        for parcel in self._parcels.values():
            if parcel.future.status != "finished":
                raise Lost
            for holder in parcel.holders.values():
                if holder.status == "error":
                    with suppress(distributed.KilledWorker):
                        await result_of(holder)
        if time.monotonic() - self._counted > _CENSUS_SECONDS:
            if not await self.count_threads() and not self._parcels:
                raise Lost
            self._add_holders(time_limit)

    async def _choose_home(self) -> str:
        if self._home not in self.threads:
            processing = await self._client.processing()
            loads = {
                worker: sum(_HOLD not in str(key) for key in processing.get(worker, ())) / threads
                for worker, threads in self.threads.items()
            }
            if not loads:
                raise Lost
            self._home = min(loads, key=loads.__getitem__)
        return self._home

    def _add_holders(self, time_limit: float | None) -> None:
        hold = partial(self._entry, task.RELEASE, "hold")
        for parcel in self._parcels.values() if self._spreading else ():
            for worker in self.threads.keys() - parcel.holders.keys():
                key = f"{_HOLD}-{uuid.uuid4().hex}"
                parcel.holders[worker] = self._client.submit(
                    hold, time_limit, parcel.future, key=key, workers=[worker], priority=1
                )

    async def _wait_for_copies(self, parcels: list[Future], time_limit: float | None) -> None:
        """Dask gives a few tasks only to workers that have their data. One that is slow to get it is passed over."""
        deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.002
        while time.monotonic() < deadline:
            owners = await self._client.who_has(parcels)
            if all(self.threads.keys() <= set(workers) for workers in owners.values()):
                return
            await asyncio.sleep(pause := min(1.5 * pause, task.POLL_SECONDS))
            await self.keep_up(time_limit)


async def result_of(future: Future) -> Any:
    try:
        return await future
    except CancelledError as error:  # Dask's, not asyncio's.
        raise Lost from error
    except ImportError as error:
        raise ClusterUnavailable(str(error)) from None


def _entry() -> Callable[..., Any]:
    """An inner function is pickled with its code, so it runs on a worker that lacks our package too."""

    def enter(release: str, function: str, *arguments: object) -> Any:
        from distributed import get_worker

        worker = f"The Dask worker at {get_worker().address}"
        remedy = f"Install svm-service {release} there, as on the server, and start it again."
        try:
            import service.jobs.dask.task as task
        except ImportError as error:
            raise ImportError(f"{worker} cannot import svm-service ({error}). {remedy}") from None
        if release != task.RELEASE:
            raise ImportError(f"{worker} has svm-service {task.RELEASE}. {remedy}")
        return getattr(task, function)(*arguments)

    return enter
