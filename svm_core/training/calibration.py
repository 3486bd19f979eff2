"""Fit a machine's sigmoid to values that it gives for rows held out of its training."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_core.folds import deal
from svm_core.probabilities import fit_sigmoid
from svm_core.solvers.certificate import Limits
from svm_core.training.trainer import Machine, Trainer

FOLDS = 5


def calibrate(
    trainer: Trainer,
    machine: Machine,
    signs: np.ndarray,
    class_weights: np.ndarray,
    groups: np.ndarray | None,
    next_limits: Callable[[], Limits],
) -> np.ndarray:
    """`class_weights` and `groups` are for each row of the trainer's matrices."""
    rows, positive = machine.rows, signs > 0
    shares = np.full(FOLDS, 1 / FOLDS)
    folds = deal(
        positive.astype(np.uint8), None if groups is None else groups[rows], shares, trainer.params.seed
    )
    if any(side.sum() < FOLDS or not np.ptp(folds[side]) for side in (positive, ~positive)):
        values = trainer.values(machine, rows)  # Too few rows to spare any.
    else:
        values = np.empty(len(rows))
        # A nu machine's folds use its equivalent C, which is feasible on any rows.
        by_cost = replace(trainer, params=trainer.params.model_copy(update={"nu": None}), solved=None)
        for fold in np.unique(folds):
            kept = folds != fold
            partial = by_cost.classifier(
                rows[kept], signs[kept], machine.costs[kept] / machine.unit, next_limits()
            )
            values[~kept] = trainer.values(partial, rows[~kept])
    return fit_sigmoid(values, positive, trainer.weights[rows], class_weights[rows])
