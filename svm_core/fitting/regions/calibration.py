"""The sigmoids of a model with regions: one for each machine, fitted to values that were held out of training."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.data.targets import Targets
from svm_core.fitting.calibration import FOLDS, can_spare_rows, hold_out, kept_weights
from svm_core.fitting.distinct import Distinct
from svm_core.fitting.sigmoids import fit_sigmoids
from svm_core.model.machines import Machines
from svm_core.runtime.progress import Monitor

_ENOUGH = 2000  # Held-out rows of each class. A long table has them in its first fold.
_DIGITS = 9
_RUN_CELLS, _RUN_ROWS = 1 << 22, 1 << 17


class Folds(NamedTuple):
    distinct: Distinct
    held: np.ndarray  # As `hold_out` gives it.
    stays: np.ndarray  # For each distinct row: whether its class is too small to spare any, so that it always trains.
    n_used: int

    @classmethod
    def of(cls, distinct: Distinct, targets: Targets, seed: int) -> "Folds":
        held, starts = hold_out(distinct, targets, seed), np.arange(len(targets.classes) + 1)
        by_class = [held[:, start:stop] for start, stop in pairwise(np.searchsorted(distinct.targets, starts))]
        spares = np.array(list(map(can_spare_rows, by_class)))
        fewest = np.min([np.count_nonzero(own, axis=1).cumsum() for own in by_class], axis=0)
        return cls(distinct, held, ~spares[distinct.targets], min(FOLDS, 1 + int(np.searchsorted(fewest, _ENOUGH))))

    def sigmoids(
        self, fit: Callable[[np.ndarray], Machines], matrix: Matrix, monitor: Monitor, n_threads: int
    ) -> np.ndarray:
        """`fit` trains on the distinct rows with given weights."""
        distinct, found = self.distinct, list[tuple[np.ndarray, ...]]()
        for fold in np.flatnonzero(self.held[: self.n_used].any(axis=1)).tolist():
            machines = fit(np.where(self.stays, distinct.weights, kept_weights(self.held, fold)))
            scored = np.flatnonzero(self.held[fold])
            rows, *own = own_values(
                machines, matrix[distinct.rows[scored]], distinct.targets[scored], monitor, n_threads
            )
            found.append((*own, self.held[fold, scored[rows]]))
            del machines  # Before the next fold makes its own.
        numbers, values, is_positive, weights = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(numbers, kind="stable")
        starts = np.append(0, np.bincount(numbers).cumsum())
        # Values that differ only by rounding must not earn a slope.
        return fit_sigmoids(values[order].round(_DIGITS), is_positive[order], weights[order], starts)


def own_values(
    machines: Machines, rows: Matrix, classes: np.ndarray, monitor: Monitor, n_threads: int
) -> list[np.ndarray]:
    """For each row and each machine that it could train: the row, the machine, the value, and if it is positive."""
    sides, found = machines.sides, []
    size = min(_RUN_ROWS, 1 + _RUN_CELLS // len(sides))
    for start in range(0, max(len(classes), 1), size):
        monitor.check()
        values, own = machines.values(rows[start : start + size], n_threads), classes[start : start + size, None]
        is_positive = own == sides[:, 1]
        places, numbers = np.nonzero(is_positive | (own == sides[:, 0]) | (sides[:, 0] < 0))
        found.append((start + places, numbers, values[places, numbers], is_positive[places, numbers]))
    return list(map(np.concatenate, zip(*found, strict=True)))
