"""One pool of threads for all our loops, which release the GIL."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Multiply-adds that repay waking a thread.
_WORK_PER_THREAD = 4_000_000


@cache
def available_cores() -> int:
    """The cores that this process may use, a container's quota included."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="svm")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # Threads do not survive a fork.


def map_threads(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_threads: int,
    on_error: Callable[[BaseException], None] = lambda error: None,
) -> list[Result]:
    """`function` of each item, on this thread and up to `n_threads - 1` others.

    After an error, Ctrl-C included, no item is begun, and `on_error` can tell those under way to stop.
    """
    if n_threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))

    def work() -> None:
        try:
            for index in waiting:
                results[index] = function(items[index])
        except BaseException as error:
            on_error(error)
            for _ in waiting:
                pass
            raise

    helpers = [_pool().submit(work) for _ in range(min(n_threads, len(items)) - 1)]
    # A helper that has not started is not waited for, so nested calls cannot deadlock.
    try:
        work()
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    except BaseException as error:
        on_error(error)
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    for failure in filter(None, errors):
        raise failure
    return results


def spans(count: int, work_per_item: float, n_threads: int, most_work: float = 4e9, grain: int = 128) -> list[slice]:
    """Split `count` items evenly among the threads that they can keep busy, in spans of limited work.

    The default `grain` starts every span on a whole `Lanes`.
    """
    work = count * work_per_item
    busy = int(max(1, min(n_threads, work // _WORK_PER_THREAD)))
    parts = busy * (1 + int(work / busy // most_work))
    size = max(1, -(-count // parts))
    size += -size % grain
    return [slice(start, start + size) for start in range(0, count, size)]


@cache
def _blas_libraries() -> list[Any]:
    if os.environ.get("OPENBLAS_NUM_THREADS") == os.environ.get("MKL_NUM_THREADS") == "1":
        return []  # None has threads, and finding them would take a tenth of a small command's time.
    import scipy.linalg  # noqa: F401  (the controller sees only the libraries that are loaded)
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


_blas_lock = threading.Lock()
_blas_users: list[list[tuple[Any, int]]] = []  # The first holds each library with its own number of threads.


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on its caller's thread, as its own threads would fight ours. The last one out restores it."""
    with _blas_lock:
        # threadpoolctl's own `limit` describes each library first, which takes as long as a small prediction.
        _blas_users.append([] if _blas_users else [(library, library.num_threads) for library in _blas_libraries()])
        for library, _ in _blas_users[-1]:
            library.set_num_threads(1)
    try:
        yield
    finally:
        with _blas_lock:
            for library, n_threads in _blas_users.pop():
                library.set_num_threads(n_threads)
