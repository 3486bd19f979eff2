"""Where a run's solving is done: on this process's threads, or on whatever else can map a function."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import map_threads, serial_blas

Result = TypeVar("Result")


class Workers(Protocol):
    def width(self, monitor: Monitor) -> int:
        """Into how many tasks to cut work that could be one. Uncut, a fit spreads over one process's threads."""

    def map(
        self,
        function: Callable[..., Result],
        shared: tuple[object, ...],
        items: Sequence[Any],
        monitor: Monitor,
        receive: Callable[[int, Result], None],
    ) -> None:
        """Call `function(*shared, item, monitor, n_threads)` for each item, on an equal share of `monitor`.

        `receive` gets each item's index and result once, in any order, one at a time. A task's error is raised.
        All of it can be pickled, and a task may be run twice. BLAS is to stay on its caller's thread.
        A process needs only one copy of a shared object,
        for as long as consecutive maps name it; tasks may keep in it what they derive from it.
        """


@dataclass(frozen=True)
class Threads:
    n_threads: int

    def width(self, monitor: Monitor) -> int:
        return 1

    def map(
        self,
        function: Callable[..., Result],
        shared: tuple[object, ...],
        items: Sequence[Any],
        monitor: Monitor,
        receive: Callable[[int, Result], None],
    ) -> None:
        each, receiving = monitor.share(1 / len(items)), threading.Lock()

        def run(index: int) -> None:
            result = function(*shared, items[index], each, max(1, self.n_threads // len(items)))
            with receiving:
                receive(index, result)

        with serial_blas():
            map_threads(run, range(len(items)), self.n_threads, each.abandon)


def run_one(
    workers: Workers, function: Callable[..., Result], shared: tuple[object, ...], item: object, monitor: Monitor
) -> Result:
    results: dict[int, Result] = {}
    workers.map(function, shared, [item], monitor, results.__setitem__)
    return results[0]
