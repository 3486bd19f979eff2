"""Fit a machine's sigmoid to values that it gives for rows held out of its training."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from svm_core.folds import deal
from svm_core.probabilities import fit_sigmoid
from svm_core.solvers.certificate import Limits
from svm_core.targets import Targets
from svm_core.training.distinct import Distinct
from svm_core.training.trainer import Machine, Trainer

FOLDS = 5


def hold_out(distinct: Distinct, targets: Targets, seed: int) -> np.ndarray:
    """folds × distinct rows: the weight that each fold holds out.

    A row's copies are spread over the folds. Holding them all out at once would leave only the same row with
    the other label to train on, and teach the sigmoid that the machine is wrong.
    """
    if targets.groups is not None:
        members = distinct.members
        folds = deal(targets.values[members], targets.groups[members], np.full(FOLDS, 1 / FOLDS), seed)
        weights = (folds == np.arange(FOLDS)[:, None]) * targets.weights[members]
        return np.add.reduceat(weights, distinct.starts[:-1], axis=1)
    weights_count = (distinct.weights % 1 == 0).all() and distinct.weights.max() < 2**31
    copies = distinct.weights.astype(np.int64) if weights_count else np.diff(distinct.starts)
    # Dealing out a shuffle of each class in turn stratifies the folds.
    shuffled = np.random.default_rng(seed).permutation(len(copies))
    order, turns = shuffled[np.argsort(distinct.targets[shuffled], kind="stable")], np.empty_like(copies)
    turns[order] = np.cumsum(copies[order]) - copies[order]
    dealt = copies // FOLDS + ((np.arange(FOLDS)[:, None] - turns) % FOLDS < copies % FOLDS)
    return np.asarray(dealt * (distinct.weights / copies))


def calibrate(
    trainer: Trainer,
    machine: Machine,
    signs: np.ndarray,
    class_weights: np.ndarray,
    held_out: np.ndarray,
    next_limits: Callable[[], Limits],
) -> np.ndarray:
    """`class_weights` and `held_out` are for each row of the trainer's matrices."""
    rows, positive = machine.rows, signs > 0
    held = held_out[:, rows]
    if any(
        np.count_nonzero(held[:, side]) < FOLDS or held[:, side].any(axis=1).sum() < 2 for side in (positive, ~positive)
    ):
        # Too few rows to spare any.
        return fit_sigmoid(trainer.values(machine, rows), positive, trainer.weights[rows], class_weights[rows])
    # A nu machine's folds use its equivalent C, which is feasible on any rows.
    params, values = trainer.params.model_copy(update={"nu": None}), np.empty(held.shape)
    for fold in np.flatnonzero(held.any(axis=1)):
        weights = np.zeros(len(trainer.weights))
        weights[rows] = np.delete(held, fold, axis=0).sum(axis=0)
        kept, scored = weights[rows] > 0, held[fold] > 0
        partial = replace(trainer, params=params, weights=weights, solved=None).classifier(
            rows[kept], signs[kept], machine.costs[kept] / machine.unit, next_limits()
        )
        values[fold, scored] = trainer.values(partial, rows[scored])
    folds, scored = np.nonzero(held)
    return fit_sigmoid(values[folds, scored], positive[scored], held[folds, scored], class_weights[rows[scored]])
