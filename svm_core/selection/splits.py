"""Which rows train and which are held out."""

from typing import NamedTuple

import numpy as np

from svm_core.data import folds
from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting
from svm_core.params import Params

DEFAULT_FOLDS = 5


class Split(NamedTuple):
    training: np.ndarray
    held_out: np.ndarray


def make_splits(dataset: Dataset, params: Params) -> list[Split]:
    rows, n_folds = np.flatnonzero(dataset.targets.weights), params.cv or DEFAULT_FOLDS
    if params.validation:
        shares = np.array([1 - params.validation, params.validation])
    else:
        n_parts = n_folds + (dataset.order is not None)  # The earliest part only trains.
        shares = np.full(n_parts, 1 / n_parts)
    if dataset.order is not None:
        parts = folds.in_order(dataset.order[rows], shares)
        splits = [Split(rows[parts < part], rows[parts == part]) for part in range(1, len(shares))]
    else:
        groups = None if dataset.groups is None else dataset.groups[rows]
        parts = folds.deal(dataset.task.strata(dataset.targets.values[rows]), groups, shares, params.seed)
        held_out = range(bool(params.validation), len(shares))
        splits = [Split(rows[parts != part], rows[parts == part]) for part in held_out]
    if not all(len(split.training) and len(split.held_out) for split in splits):
        raise InvalidSetting(_too_few(params, len(rows), n_folds))
    return splits


def _too_few(params: Params, n_rows: int, n_folds: int) -> str:
    if params.group_by or params.order_by:
        supply = f"Column {params.group_by or params.order_by!r:.60} has too few different values"
    else:
        supply = f"{n_rows} rows are too few"
    if params.validation:
        return f"{supply} to hold out a share of {params.validation:g}. Change validation, or add rows."
    return f"{supply} for {n_folds} folds. Set cv to fewer folds, or add rows."
