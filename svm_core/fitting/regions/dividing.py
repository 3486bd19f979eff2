"""Divide points into regions of about equal size, each of which also takes the nearest points over its borders."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix, sample_of
from svm_core.model.partition import Partition
from svm_core.runtime.progress import Monitor

_SAMPLE, _POWER_STEPS = 512, 8
_RUN_ROWS = 1 << 13
# A plane lies at this share of the way between two points. At a round one, a later row could lie right on it.
_SHARE_OF_GAP = 2**0.5 - 1
_LEAST_GAP = 1e-9  # Of the points' size. Rounding could put the ends of a narrower gap on either side.


class Division(NamedTuple):
    partition: Partition
    members: list[np.ndarray]  # For each region, the rows that it trains on, ascending.


class _Cell(NamedTuple):
    rows: np.ndarray
    outside: np.ndarray  # For each, its squared distances beyond the cell's planes, summed: 0 for the cell's own.
    n_regions: int  # That it is to make.
    slot: int  # Of `children`, flattened, that leads to it.


def divide(
    points: Callable[[np.ndarray], Matrix], n_rows: int, count: int, overlap: float, monitor: Monitor
) -> Division:
    """Into `count` regions, or fewer if too many points coincide. Each takes `overlap` more for each of its own.

    `points` makes those of some rows. All at once would take one more copy of the table.
    """
    planes, children, members = list[np.ndarray](), np.zeros(2 * count, np.int64), list[np.ndarray]()
    waiting = [_Cell(np.arange(n_rows), np.zeros(n_rows), count, -1)]
    while waiting:
        monitor.check()
        cell, border = waiting.pop(), None
        if cell.n_regions > 1:
            is_own, runs = cell.outside == 0, np.split(cell.rows, range(_RUN_ROWS, len(cell.rows), _RUN_ROWS))
            plane = np.append(_widest(points(sample_of(cell.rows[is_own], _SAMPLE))), 0.0)
            along = np.concatenate([points(run) @ plane[:-1] for run in runs])
            border = _border(along[is_own], cell.n_regions // 2 / cell.n_regions)
        if border is None:
            children[cell.slot] = ~len(members)
            members.append(cell.rows)
            continue
        plane[-1], children[cell.slot] = -border, len(planes)
        along -= border
        n_own, n_below = int(is_own.sum()), int((is_own & (along < 0)).sum())
        # Each side gets its share of the regions: at least one, and no more than it has points.
        fewest, most = max(1, cell.n_regions - n_own + n_below), min(cell.n_regions - 1, n_below)
        below = min(max(round(cell.n_regions * n_below / n_own), fewest), most)
        for side, beyond, regions in (1, -along, cell.n_regions - below), (0, along, below):
            outside = cell.outside + np.maximum(beyond, 0) ** 2
            kept = _nearest(outside, overlap)
            waiting.append(_Cell(cell.rows[kept], outside[kept], regions, 2 * len(planes) + side))
        planes.append(plane)
    shaped = np.array(planes).reshape(len(planes), points(np.arange(1)).shape[1] + 1)
    return Division(Partition(shaped, children[: 2 * len(planes)].reshape(-1, 2)), members)


def _widest(sample: Matrix) -> np.ndarray:
    """About the direction in which the sample varies most, of length 1. It is 0 if the sample does not vary."""
    along = np.random.default_rng(0).normal(size=sample.shape[0])
    for _ in range(_POWER_STEPS):
        direction = (along - along.mean()) @ sample
        direction /= np.abs(direction).max() or 1.0
        along = sample @ direction
        along -= along[0]
    return np.asarray(direction / (np.linalg.norm(direction) or 1.0))


def _border(along: np.ndarray, share: float) -> float | None:
    """In the gap that leaves most nearly `share` of the values below it, if they have a gap."""
    ordered = np.sort(along)
    gaps = np.flatnonzero(np.diff(ordered) > max(_LEAST_GAP * np.abs(ordered[[0, -1]]).max(), 1e-100))
    if not len(gaps):
        return None
    low, high = ordered[gaps[np.abs(gaps + 1 - share * len(ordered)).argmin()] + np.arange(2)]
    return float(low + _SHARE_OF_GAP * (high - low))


def _nearest(outside: np.ndarray, overlap: float) -> np.ndarray:
    """The places of a cell's own points, and of the nearest others."""
    count = int(np.count_nonzero(outside == 0) * (1 + overlap))
    if count >= len(outside):
        return np.arange(len(outside))
    return np.flatnonzero(outside < np.partition(outside, count)[count])
