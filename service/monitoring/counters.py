"""Counts of requests and jobs, in memory that a host's workers share.

Each worker writes only its own part, from its event loop, so counting takes no lock. A scrape adds the parts up.
A worker's replacement carries on with its part, so no count ever falls.

prometheus-client's multiprocess mode needs a writable folder, which a read-only server must do without, and takes
ten times as long to count a request.
"""

import mmap
import os
import tempfile
from bisect import bisect_left
from typing import NamedTuple

from service.errors import CannotStart

BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0)
MOST_SERIES = 128
# A series is a count for each outcome, such as a status; one for each span of time; and the sum of the times.
_BUCKETS = 600
_SECONDS = _BUCKETS + len(BOUNDS) + 1
_WIDTH = _SECONDS + 1
_PART_BYTES = MOST_SERIES * _WIDTH * 8


class Totals(NamedTuple):
    outcomes: dict[int, float]
    buckets: list[float]  # Up to each of BOUNDS, and then beyond.
    seconds: float


def shared_memory(n_workers: int) -> int:
    """A file descriptor, for each worker's `Counters`."""
    try:
        descriptor = _unnamed_file()
        with open(descriptor, "wb", closefd=False) as file:
            file.write(bytes(n_workers * _PART_BYTES))  # A hole that a full disk cannot fill would crash a worker.
    except OSError as error:
        raise CannotStart(
            f"The workers have no place to share their counters: {error.strerror}. "
            "Give the server a writable /dev/shm or TMPDIR with room, or leave out --workers."
        ) from None
    return descriptor


def _unnamed_file() -> int:
    """In memory where the system allows, so that nothing need be writable."""
    if hasattr(os, "memfd_create"):  # Not on macOS, nor in a Python that was built for an old C library.
        return os.memfd_create("svm-counters")
    with tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as file:
        return os.dup(file.fileno())


class Counters:
    def __init__(self, shared: int | None = None, worker: int = 0) -> None:
        memory = mmap.mmap(-1, _PART_BYTES) if shared is None else mmap.mmap(shared, 0)
        cells = memoryview(memory).cast("d")
        rows = [cells[start : start + _WIDTH] for start in range(0, len(cells), _WIDTH)]
        self._own = rows[worker * MOST_SERIES : (worker + 1) * MOST_SERIES]
        self._everyones = [rows[series::MOST_SERIES] for series in range(MOST_SERIES)]

    def count(self, series: int, outcome: int, seconds: float) -> None:
        row = self._own[series]
        row[outcome] += 1.0
        row[_BUCKETS + bisect_left(BOUNDS, seconds)] += 1.0
        row[_SECONDS] += seconds

    def totals(self, series: int) -> Totals:
        row: list[float] = list(map(sum, zip(*self._everyones[series], strict=True)))
        outcomes = {outcome: count for outcome, count in enumerate(row[:_BUCKETS]) if count}
        return Totals(outcomes, row[_BUCKETS:_SECONDS], row[_SECONDS])
