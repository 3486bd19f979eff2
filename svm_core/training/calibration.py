"""Fit a machine's sigmoid to values that it gives for rows held out of its training."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_core.probabilities import fit_sigmoid
from svm_core.solvers.certificate import Limits
from svm_core.training.trainer import Machine, Trainer

FOLDS = 5


def calibrate(
    trainer: Trainer,
    machine: Machine,
    signs: np.ndarray,
    class_weights: np.ndarray,
    next_limits: Callable[[], Limits],
) -> np.ndarray:
    rows, positive = machine.rows, signs > 0
    if min(np.count_nonzero(positive), np.count_nonzero(~positive)) < FOLDS:
        values = trainer.values(machine, rows)  # Too few rows to spare any.
    else:
        # Dealing out a shuffle of each class in turn stratifies the folds.
        shuffled = np.random.default_rng(trainer.params.seed).permutation(len(rows))
        folds, values = np.empty(len(rows), np.intp), np.empty(len(rows))
        folds[shuffled[np.argsort(positive[shuffled], kind="stable")]] = np.arange(len(rows)) % FOLDS
        # A nu machine's folds use its equivalent C, which is feasible on any rows.
        by_cost = replace(trainer, params=trainer.params.model_copy(update={"nu": None}))
        for fold in range(FOLDS):
            kept = folds != fold
            partial = by_cost.classifier(
                rows[kept], signs[kept], machine.costs[kept] / machine.unit, next_limits()
            )
            values[~kept] = trainer.values(partial, rows[~kept])
    return fit_sigmoid(values, positive, trainer.weights[rows], class_weights)
