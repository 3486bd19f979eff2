"""A few targets that lie far beyond all the others, as typing errors do. Squared slack would chase them."""

import numpy as np

_MOST_SHARE, _FEWEST_VALUES = 0.02, 20
_FAR = 10  # Times the range of the other targets. A long tail has no such gap.


def tamed(values: np.ndarray) -> np.ndarray:
    """With the wild ones moved to the ends of the others' range. It is `values` itself if there are none."""
    if len(levels := np.unique(values)) < _FEWEST_VALUES:
        return values
    clipped = np.clip(values, -_highest_tame(-levels[::-1]), _highest_tame(levels))
    return clipped if 0 < np.count_nonzero(clipped != values) <= max(2, _MOST_SHARE * len(values)) else values


def _highest_tame(levels: np.ndarray) -> float:
    count = max(2, int(_MOST_SHARE * len(levels)))
    top = levels[-count - 1 :]
    is_gap = np.diff(top) > _FAR * (top[:-1] - levels[count])
    return float(top[np.append(is_gap, True).argmax()])
