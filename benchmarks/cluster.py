"""What a second Dask worker gains on a search, and the costs that say where scaling stops."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

from benchmarks.cases import Case
from benchmarks.contenders import Run
from benchmarks.dask_processes import dask_cluster
from benchmarks.data import load
from benchmarks.measure import Failed, clocked, timed
from benchmarks.results import OUR, Entry, Row
from benchmarks.search import search_params
from service.jobs.dask.status import missing_extra
from svm_core.data.table import Table
from svm_core.dataset import Dataset, make_dataset
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.selection import Workers, train

_EMPTY_TASKS = 200
_NOTE = (
    "Each worker is pinned to a core; the scheduler and the job's own process are not. A search includes connecting "
    "and sending the data. The serial share is the time outside the search's tasks, on one worker."
)


def cluster_rows(case: Case, run: Run, *, at_least: float = 0) -> list[Row]:
    if missing := missing_extra():
        raise Failed(missing)
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        raise Failed("This needs two cores.")
    from service.jobs.dask.task import pack

    split, params = load(case.data, run.folder), search_params(case)
    dataset = make_dataset(Table(split.X_train), split.y_train, None, params)
    # Workers load the solver, and this module for its tasks, before they join.
    with dask_cluster() as cluster:
        preloads = "--preload", "service.jobs.dask.task", "--preload", __name__
        add_worker = partial(cluster.add_worker, *preloads)
        add_worker(core=cores[0])
        costs = _costs(cluster.address, dataset)
        one = timed(partial(_search, cluster.address, dataset, params))
        add_worker(core=cores[1])
        two = timed(partial(_search, cluster.address, dataset, params))
    figures = one.result | costs | {"data MB": f"{len(pack(dataset)) / 1e6:.3g}"}
    entries = {OUR: Entry(two.seconds, figures=figures), "one worker": Entry(one.seconds)}
    return [Row(f"search, {case.name}", split.size, entries, at_least=at_least, note=_NOTE)]


@dataclass
class _Clocked:
    """Notes how long each task takes on its worker."""

    workers: Workers
    maps: list[list[float]] = field(default_factory=list)

    def width(self, monitor: Monitor) -> int:
        return self.workers.width(monitor)

    def map(
        self,
        function: Callable[..., Any],
        shared: tuple[object, ...],
        items: Sequence[Any],
        monitor: Monitor,
        receive: Callable[[int, Any], None],
    ) -> None:
        self.maps.append(tasks := [])

        def note(index: int, answer: tuple[float, Any]) -> None:
            tasks.append(answer[0])
            receive(index, answer[1])

        self.workers.map(_clocked_task, shared, [(function, item) for item in items], monitor, note)


def _clocked_task(*arguments: Any) -> tuple[float, Any]:
    *shared, (function, item), monitor, n_threads = arguments
    return clocked(partial(function, *shared, item, monitor, n_threads))


def _empty_task(*arguments: object) -> None:
    pass


def _search(address: str, dataset: Dataset, params: Params) -> dict[str, str]:
    from service.jobs.dask.workers import DaskWorkers

    start = time.perf_counter()
    with DaskWorkers(address) as workers:
        train(dataset, params, workers=(clock := _Clocked(workers)))
    seconds, tasks = time.perf_counter() - start, clock.maps[0]
    return {
        "tasks": str(len(tasks)),
        "longest task": f"{max(tasks) / seconds:.1%}",
        "serial share": f"{1 - sum(tasks) / seconds:.1%}",
    }


def _costs(address: str, dataset: Dataset) -> dict[str, str]:
    from service.jobs.dask.workers import DaskWorkers

    with DaskWorkers(address) as workers:

        def seconds(n_tasks: int, make_shared: Callable[[], tuple[object, ...]] = tuple) -> float:
            def once() -> None:
                workers.map(_empty_task, make_shared(), range(n_tasks), Monitor(), lambda index, result: None)

            return median(clocked(once)[0] for _ in range(5))

        round_trip, queued = seconds(1), seconds(_EMPTY_TASKS) / _EMPTY_TASKS
        sending = seconds(1, lambda: ([dataset],))  # A new list each time, so it is sent again.
    milliseconds = {"round trip ms": round_trip, "ms per queued task": queued, "sending ms": sending - round_trip}
    return {name: f"{1e3 * value:.3g}" for name, value in milliseconds.items()}
