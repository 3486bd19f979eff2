"""What runs on a Dask worker. `dask worker --preload service.work.dask_task` loads the solver before it joins."""

import gc
import hashlib
import math
import pickle
import threading
import time
import weakref
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Status, get_worker, secede

import svm_core
from service.errors import OutOfMemory
from svm_core.errors import SvmError
from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import available_cores, serial_blas
from svm_core.warmup import warm_up

# One topic for all jobs, since the scheduler keeps each topic for ever. An event is (map, task, fraction).
PROGRESS = "svm-progress"
LOADING = -1.0  # In place of a fraction: the worker is loading or compiling the solver.
POLL_SECONDS = 0.2


class Lost(Exception):
    """Work must be sent again: the scheduler is gone, or the last worker that had our data, or a task was stopped."""


def _release() -> str:
    """With a digest of the code, which can differ within a version."""
    files = [*sorted(Path(svm_core.__file__).parent.rglob("*.py")), Path(__file__)]
    return f"{version('svm-service')} ({hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest():.8})"


RELEASE = _release()

_loading, _loaded = threading.Lock(), threading.Event()
_opening = threading.Lock()
_opened: dict[int, object] = {}  # By the id of the parcel.


def pack(contents: object) -> np.ndarray:
    """A parcel is plain bytes to Dask, so only a worker that is known to have our release unpickles it."""
    return np.frombuffer(pickle.dumps(contents, pickle.HIGHEST_PROTOCOL), np.uint8)


def dask_setup(worker: object = None) -> None:
    with _loading:
        if not _loaded.is_set():
            warm_up()
            _loaded.set()


def run(order: tuple[str, int, bytes], most_threads: int, time_limit: float | None, *parcels: np.ndarray) -> bytes:
    """One task of a map. Returns its result and its error, pickled.

    The job's clock is the server's. `time_limit` counts from here, for when the server vanishes without a word.
    """
    (name, index, call), worker, wanted = order, get_worker(), _watch_task()
    next_poll = time.monotonic() + POLL_SECONDS

    def tell(fraction: float) -> None:
        worker.log_event(PROGRESS, (name, index, float(fraction)))

    def on_progress(fraction: float) -> None:
        nonlocal next_poll
        if (now := time.monotonic()) >= next_poll:
            if not wanted():
                raise Lost  # Which matters only if the job goes on, and it is this worker that is closing.
            next_poll = now + POLL_SECONDS
            tell(fraction)

    if not _loaded.is_set():
        tell(LOADING)
        dask_setup()
        tell(0)
    function, item = pickle.loads(call)
    n_threads = max(1, min(most_threads, min(worker.state.nthreads, available_cores()) // _neighbours(worker)))
    try:
        with serial_blas():
            result = function(*map(_open, parcels), item, Monitor(on_progress, time_limit), n_threads)
        return pickle.dumps((result, None), pickle.HIGHEST_PROTOCOL)
    except (SvmError, Lost) as error:
        failure = pickle.dumps((None, error))
    except MemoryError:
        message = f"The Dask worker at {worker.address} ran out of memory. Send fewer rows, or give it more."
        failure = pickle.dumps((None, OutOfMemory(message)))
    gc.collect()  # An error's frames hold the data in a cycle, and an idle worker might never collect it.
    return failure


def hold(time_limit: float | None, parcel: np.ndarray) -> None:
    """Keep a parcel on this worker until cancelled: Dask drops a copy that no task there needs."""
    wanted, deadline = _watch_task(), time.monotonic() + (time_limit or math.inf)
    secede()  # type: ignore[no-untyped-call]
    while wanted() and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)


def _watch_task() -> Callable[[], bool]:
    """Whether anyone still wants this thread's task. Dask marks it when its client goes, but cannot stop it."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state != "cancelled" and worker.status not in (Status.closing, Status.closed, Status.failed)


def _neighbours(worker: Any) -> int:
    """The tasks that share the worker's threads, this one included."""
    return max(1, int(worker.state.executing_count))


def _open(parcel: np.ndarray) -> object:
    """Once for all tasks. The contents live as long as Dask keeps the parcel."""
    with _opening:
        if id(parcel) not in _opened:
            _opened[id(parcel)] = pickle.loads(parcel.data)
            weakref.finalize(parcel, _opened.pop, id(parcel))
        return _opened[id(parcel)]
