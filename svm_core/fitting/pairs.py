"""Small pairs of classes, solved and calibrated in batches. Each batch shares one tile of the kernel."""

from typing import NamedTuple

import numpy as np

from svm_core.fitting import calibration
from svm_core.fitting.sigmoids import fit_sigmoids
from svm_core.fitting.trainer import Trainer

FEWEST_BATCHED = 10  # Fewer pairs are solved one by one.
_SMALL_PAIR, _BATCH_ROWS = 256, 1024
_LEAST_CLASS_ROWS = 4  # A smaller class counts as this, which bounds the pairs of a batch too.


class Pairs(NamedTuple):
    """Some pairs' rows, end to end."""

    rows: np.ndarray
    signs: np.ndarray
    sizes: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, class_starts: np.ndarray, sides: np.ndarray) -> "Pairs":
        classes = sides.reshape(-1)
        sizes = np.diff(class_starts)[classes]
        ends = np.cumsum(sizes)
        rows = np.arange(ends[-1]) + np.repeat(class_starts[classes] - (ends - sizes), sizes)
        signs = np.repeat(np.tile([-1.0, 1.0], len(sides)), sizes)
        return cls(rows, signs, sizes[::2] + sizes[1::2], np.append(0, ends[1::2]))

    def only(self, chosen: np.ndarray) -> tuple["Pairs", np.ndarray]:
        """The chosen pairs, and which of the rows are theirs."""
        theirs, sizes = np.repeat(chosen, self.sizes), self.sizes[chosen]
        return Pairs(self.rows[theirs], self.signs[theirs], sizes, np.append(0, np.cumsum(sizes))), theirs


def batches(class_starts: np.ndarray, sides: np.ndarray) -> list[np.ndarray]:
    """The small pairs' places, grouped so that each batch draws on two short runs of rows."""
    sizes = np.diff(class_starts)
    small = np.flatnonzero(sizes[sides].sum(axis=1) <= _SMALL_PAIR)
    runs = np.cumsum(np.where(sizes < _SMALL_PAIR, np.maximum(sizes, _LEAST_CLASS_ROWS), 0)) // (_BATCH_ROWS // 2)
    keys = runs[sides[small]] @ np.array([len(sizes), 1])
    order = np.argsort(keys, kind="stable")
    return np.split(small[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(small) else []


def calibrate(
    trainer: Trainer, pairs: Pairs, costs: np.ndarray, held_out: np.ndarray, folded: np.ndarray, own_values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's sigmoid, and whether all its folds converged. `costs` and `held_out` are by distinct row.

    A pair that is not `folded` has too few rows to spare any, so its sigmoid fits its machine's `own_values`.
    """
    values, weights = np.zeros((2, len(pairs.rows), calibration.FOLDS))
    values[:, 0], weights[:, 0], converged = own_values, trainer.weights[pairs.rows], np.ones(len(folded), np.bool_)
    if folded.any():
        some, theirs = pairs.only(folded)
        weights[theirs] = held_out[:, some.rows].T
        for fold in range(calibration.FOLDS):
            bounds = (costs * calibration.kept_weights(held_out, fold))[some.rows]
            found, values[theirs, fold] = trainer.small_classifiers(some.rows, some.signs, some.starts, bounds)
            converged[folded] &= found.converged
    rows, folds = np.nonzero(weights)
    starts = np.searchsorted(rows, pairs.starts)
    return fit_sigmoids(values[rows, folds], pairs.signs[rows] > 0, weights[rows, folds], starts), converged
