"""Into how many regions a table is divided."""

import math

import numpy as np

from svm_core.errors import InvalidSetting
from svm_core.params import Params
from svm_core.tasks import TASKS

_MOST_IN_ONE = 12_000  # Rows. About here, regions become as accurate as one SVM, and quicker.
# Larger regions are a little more accurate, and slower. These are for tables of up to, and of over, so many rows.
_LENGTHS, _OWN_ROWS, _OVERLAPS = (60_000, 240_000), (2200, 1300), (1.0, 0.5)
# Pixels and embeddings vary in so many directions that any border parts neighbours: the most in one, and in a region.
_OF_ONE_MEASUREMENT = 100_000, 6000
# Many classes leave a region few rows of each, and their pairs are small enough for one SVM.
_ROWS_PER_CLASS, _MOST_FOR_CLASSES, _FEWEST_REGIONS = 200, 20_000, 3
_MOST_NUMBERS = 20_000_000  # In the regions' planes and their b's.
_MOST_BY_DEFAULT, _MOST_LOCAL_SVMS = 8000, 4_000_000


def count_regions(n_rows: int, n_classes: int, *, is_one_measurement: bool = False) -> int:
    """What `auto` is under the learned default. A regression has no classes."""
    most_in_one, own_rows = _OF_ONE_MEASUREMENT if is_one_measurement else (_MOST_IN_ONE, 0)
    own_rows = max(own_rows, min(_ROWS_PER_CLASS * n_classes, _MOST_FOR_CLASSES))
    if n_rows <= max(most_in_one, _FEWEST_REGIONS * own_rows):
        return 1
    count = math.ceil(n_rows / max(own_rows, np.interp(n_rows, _LENGTHS, _OWN_ROWS)))
    return min(count, _MOST_LOCAL_SVMS // max(math.comb(n_classes, 2), 1), _MOST_BY_DEFAULT)


def overlap_for(n_rows: int) -> float:
    """The rows that a region takes from over its borders, for each of its own."""
    return float(np.interp(n_rows, _LENGTHS, _OVERLAPS))


def settled_count(params: Params, n_distinct: int, n_classes: int, width: int) -> int:
    """The default's count is lowered to suit the matrix. One that the user gave is refused if it is too large."""
    count, n_machines = int(params.regions), len(TASKS[params.task].sides(n_classes, params))
    most = _MOST_NUMBERS // (n_machines + width)
    if params.may_lower_regions:
        return max(2, min(count, most, count_regions(n_distinct, n_classes)))
    if min(count, n_distinct) > most:
        raise InvalidSetting(
            f"Each of {count:,} regions would store a number for each of {n_machines:,} machines and {width:,} "
            f"features, and the limit is {_MOST_NUMBERS:,} in all. Lower regions."
        )
    return count
