"""The values that a machine gives for rows held out of its training, to which its sigmoid is fitted."""

from dataclasses import replace

import numpy as np

from svm_core.data.folds import deal
from svm_core.data.targets import Targets
from svm_core.fitting.distinct import Distinct
from svm_core.fitting.trainer import Trainer
from svm_core.solvers.certificate import Limits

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


def can_spare_rows(held: np.ndarray) -> bool:
    """`held` is `hold_out`, for just the rows of one side of a machine."""
    return bool(np.count_nonzero(held) >= FOLDS and held.any(axis=1).sum() >= 2)


def usable_folds(held: np.ndarray, signs: np.ndarray) -> list[int]:
    """Empty if the machine has too few rows to spare any. `held` is `hold_out`, for just those rows."""
    if not all(can_spare_rows(held[:, side]) for side in (signs > 0, signs < 0)):
        return []
    return np.flatnonzero(held.any(axis=1)).tolist()


def kept_weights(held: np.ndarray, fold: int) -> np.ndarray:
    return np.asarray(np.delete(held, fold, axis=0).sum(axis=0))


def fold_values(
    trainer: Trainer,
    rows: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    held: np.ndarray,
    fold: int,
    limits: Limits,
) -> np.ndarray:
    """For the rows that `fold` holds out, from a machine trained on the others.

    A nu machine's folds use its equivalent `costs`, which are feasible on any rows.
    """
    params, weights = trainer.params.model_copy(update={"nu": None}), np.zeros(len(trainer.weights))
    weights[rows] = kept_weights(held, fold)
    kept = weights[rows] > 0
    partial = replace(trainer, params=params, weights=weights, solved=None)
    return trainer.values(partial.machine(rows[kept], signs[kept], costs[kept], limits), rows[held[fold] > 0])
