"""A few targets that lie far beyond all the others, as typing errors do. Squared slack would chase them.

One long tail, as of prices or claims, is not wild: it carries the mean, which the hinge would miss.
"""

import numpy as np

_MOST_SHARE, _FEWEST_VALUES = 0.02, 20
_GAP = 10  # Times the range of the other targets.
_FENCE = 3  # Times the range of the middle four fifths, beyond either of its ends.
_LEAST_IN_TAILS = 0.5  # Of the sum of squares.


def tamed(values: np.ndarray) -> np.ndarray:
    """With the wild ones moved in. It is `values` itself if there are none."""
    if len(levels := np.unique(values)) < _FEWEST_VALUES:
        return values
    clipped = np.clip(values, -_below_the_gap(-levels[::-1]), _below_the_gap(levels))
    if 0 < np.count_nonzero(clipped != values) <= max(2, _MOST_SHARE * len(values)):
        return np.asarray(clipped)
    return _without_two_heavy_tails(values)


def _below_the_gap(levels: np.ndarray) -> float:
    count = max(2, int(_MOST_SHARE * len(levels)))
    top = levels[-count - 1 :]
    is_gap = np.diff(top) > _GAP * (top[:-1] - levels[count])
    return float(top[np.append(is_gap, True).argmax()])


def _without_two_heavy_tails(values: np.ndarray) -> np.ndarray:
    low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
    below, above = values < low - _FENCE * (high - low), values > high + _FENCE * (high - low)
    counts, squares = (below.sum(), above.sum()), ((values - middle) / np.ptp(values)) ** 2
    is_two_sided = high > low and min(counts) > max(counts) / 5
    if not is_two_sided or squares[below | above].sum() < _LEAST_IN_TAILS * squares.sum():
        return values
    others = values[~(below | above)]
    return np.asarray(np.clip(values, others.min(), others.max()))
