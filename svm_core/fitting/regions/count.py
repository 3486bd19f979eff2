"""Into how many regions a table is divided."""

import math

from svm_core.errors import InvalidSetting

_OVERLAP = 0.5
_MOST_IN_ONE, _OWN_ROWS = 12_000, 1300
_MOST_NUMBERS = 20_000_000  # In the regions' planes and their b's.


def count_regions(n_rows: int, n_classes: int) -> int:
    """What `auto` is under the learned default. A regression has no classes."""
    if n_rows <= _MOST_IN_ONE:
        return 1
    return min(math.ceil(n_rows / _OWN_ROWS), max(1, _MOST_NUMBERS // 10 // max(n_classes, 1) ** 2))


def overlap_for(n_rows: int) -> float:
    """The rows that a region takes from over its borders, for each of its own."""
    return _OVERLAP


def check_count(count: int, n_rows: int, n_machines: int, width: int) -> None:
    if min(count, n_rows) * (n_machines + width) > _MOST_NUMBERS:
        raise InvalidSetting(
            f"Each of {count:,} regions would store a number for each of {n_machines:,} machines and {width:,} "
            f"features, and the limit is {_MOST_NUMBERS:,} in all. Lower regions."
        )
