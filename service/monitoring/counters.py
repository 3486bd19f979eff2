"""Counts of requests and jobs, in memory that a host's workers share.

Each worker writes only its own part, from its event loop, so counting takes no lock. A scrape adds the parts up.
A worker's replacement carries on with its part, so no count ever falls.

prometheus-client's multiprocess mode needs a writable folder, which a read-only server must do without, and takes
ten times as long to count a request.
"""

import mmap
from bisect import bisect_left
from typing import NamedTuple

BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0)
MOST_SERIES = 128
# A series is a count for each outcome, such as a status; one for each span of time; and the sum of the times.
_BUCKETS = 600
_SECONDS = _BUCKETS + len(BOUNDS) + 1
_WIDTH = _SECONDS + 1


class Totals(NamedTuple):
    outcomes: dict[int, float]
    buckets: list[float]  # Up to each of BOUNDS, and then beyond.
    seconds: float


class Counters:
    """Make it before the workers are forked."""

    def __init__(self, n_workers: int) -> None:
        cells = memoryview(mmap.mmap(-1, n_workers * MOST_SERIES * _WIDTH * 8)).cast("d")
        self._rows = [cells[start : start + _WIDTH] for start in range(0, len(cells), _WIDTH)]
        self.worker = 0  # Whose part this process writes.

    def count(self, series: int, outcome: int, seconds: float) -> None:
        row = self._rows[self.worker * MOST_SERIES + series]
        row[outcome] += 1.0
        row[_BUCKETS + bisect_left(BOUNDS, seconds)] += 1.0
        row[_SECONDS] += seconds

    def totals(self, series: int) -> Totals:
        row: list[float] = list(map(sum, zip(*self._rows[series::MOST_SERIES], strict=True)))
        outcomes = {outcome: count for outcome, count in enumerate(row[:_BUCKETS]) if count}
        return Totals(outcomes, row[_BUCKETS:_SECONDS], row[_SECONDS])
