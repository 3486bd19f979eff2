"""Cut a set of points into neighbourhoods, by halving it again and again across its widest direction."""

import numpy as np

from svm_core.data.matrix import sample_of
from svm_core.kernels.points import Points
from svm_core.runtime.compiled.jit import jit

_SAMPLE = 256
_POWER_STEPS = 4


def neighbourhoods(points: Points, n_columns: int, rows: np.ndarray, most: int) -> list[np.ndarray]:
    """Positions in `rows`, ascending, at most `most` to a neighbourhood."""
    parts, direction = [np.arange(len(rows))], np.empty(n_columns)
    while len(parts[-1]) > most:
        halves = []
        for part in parts:
            members, along = rows[part], np.empty(len(part))
            _project_on_widest(points, sample_of(members, _SAMPLE), members, direction, along)
            order = np.argpartition(along, len(part) // 2)
            halves += [part[order[: len(part) // 2]], part[order[len(part) // 2 :]]]
        parts = halves
    return [np.sort(part) for part in parts]


@jit
def _project_on_widest(
    points: Points, sample: np.ndarray, rows: np.ndarray, direction: np.ndarray, along: np.ndarray
) -> None:
    """The direction runs between the two halves of the sample, which are found as in 2-means."""
    for position in range(len(sample)):
        along[position] = position % 2
    for step in range(_POWER_STEPS):
        mean, above = along[: len(sample)].mean(), 0.0
        for position in range(len(sample)):
            above += (along[position] > mean) / len(sample)
        for column in range(len(direction)):
            direction[column] = 0
        for position, row in enumerate(sample):
            for entry in range(points.starts[row], points.starts[row + 1]):
                direction[points.columns[entry]] += ((along[position] > mean) - above) * points.values[entry]
        for position, row in enumerate(rows if step == _POWER_STEPS - 1 else sample):
            total = 0.0
            for entry in range(points.starts[row], points.starts[row + 1]):
                total += direction[points.columns[entry]] * points.values[entry]
            along[position] = total
