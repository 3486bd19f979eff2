"""Which rows train and which are held out."""

from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Splits:
    """Each holds out one part. They are spelled out only when asked for, so a hundred take no more room than one."""

    rows: np.ndarray
    parts: np.ndarray  # For each row.
    held_out: range  # Of parts.
    in_order: bool  # Whether only earlier parts train.

    def __len__(self) -> int:
        return len(self.held_out)

    def __getitem__(self, number: int) -> Split:
        part = self.held_out[number]
        trains = self.parts < part if self.in_order else self.parts != part
        return Split(self.rows[trains], self.rows[self.parts == part])

    def __iter__(self) -> Iterator[Split]:
        return map(self.__getitem__, range(len(self)))


def make_splits(dataset: Dataset, params: Params) -> Splits:
    rows, n_folds = np.flatnonzero(dataset.targets.weights), params.cv or DEFAULT_FOLDS
    values, in_order = dataset.targets.values, dataset.order is not None
    n_parts = n_folds + in_order  # The earliest part only trains.
    shares = np.array([1 - params.validation, params.validation] if params.validation else [1 / n_parts] * n_parts)
    if dataset.order is not None:
        parts = folds.in_order(dataset.order[rows], shares)
    else:
        groups = None if dataset.groups is None else dataset.groups[rows]
        parts = folds.deal(dataset.task.strata(values[rows]), groups, shares, params.seed)
    splits = Splits(rows, parts, range(in_order or bool(params.validation), len(shares)), in_order)
    if not np.bincount(parts, minlength=len(shares)).all():
        raise InvalidSetting(_too_few(params, len(rows), n_folds))
    for training, _ in splits if dataset.classes else ():
        if np.ptp(values[training]) == 0:
            raise InvalidSetting(
                f"A split leaves only class {dataset.classes[values[training[0]]]!r:.60} to "
                "train on. Add rows of the other classes, or change cv, validation, group_by or order_by."
            )
    return splits


def _too_few(params: Params, n_rows: int, n_folds: int) -> str:
    if params.group_by or params.order_by:
        supply = f"Column {params.group_by or params.order_by!r:.60} has too few different values"
    else:
        supply = f"{n_rows} rows are too few"
    if params.validation:
        return f"{supply} to hold out a share of {params.validation:g}. Change validation, or add rows."
    return f"{supply} for {n_folds} folds. Set cv to fewer folds, or add rows."
