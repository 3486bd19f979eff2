"""What a model is trained towards: each row's class or number, and how much the row counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from svm_core.errors import InvalidData

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Targets:
    values: np.ndarray  # Numbers of classes, counted from 0; or measurements; or zeros, for novelty.
    weights: np.ndarray  # A row of weight 0 is left out, and its value means nothing.
    classes: Sequence[Any] = ()
    class_weights: np.ndarray = field(default_factory=lambda: np.empty(0))
    groups: np.ndarray | None = None  # Rows with equal values stay together in calibration's folds.


def check_weights(weights: np.ndarray) -> np.ndarray:
    valid = (weights == 0) | ((weights >= 1e-50) & (weights <= 1e50))
    if not valid.all():
        row = int(valid.argmin())
        raise InvalidData(
            f"sample_weight is {weights[row]:g} in row {row}. Give 0 to leave a row out, "
            "or a positive weight (from 1e-50 to 1e50)."
        )
    if not weights.any():
        raise InvalidData("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def class_targets(
    classes: Sequence[Any], numbers: np.ndarray, weights: np.ndarray, class_weight: str | Mapping[int, float] | None
) -> Targets:
    """`numbers` and the keys of `class_weight` index `classes`. A class with no weight is dropped."""
    factors = np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        factors[list(class_weight)] = list(class_weight.values())
    totals = np.bincount(numbers, weights, len(classes))
    present = (totals > 0) & (factors > 0)
    kept = [label for label, there in zip(classes, present, strict=True) if there]
    if len(kept) < 2:
        which = f"only one class, {kept[0]!r:.60}" if kept else "no class"
        weighted = "" if present.all() else " with a weight above zero"
        raise InvalidData(f"The labels hold {which}{weighted}. Add rows of another class, or set task to 'novelty'.")
    if len(kept) > MOST_CLASSES:
        raise InvalidData(
            f"The labels hold {len(kept):,} classes, and the limit is {MOST_CLASSES:,}. "
            "If they are measurements, set task to 'regression'; if not, merge the rare ones."
        )
    factors = totals.sum() / (len(kept) * totals[present]) if class_weight == "balanced" else factors[present]
    renumbered = np.maximum(np.cumsum(present) - 1, 0).astype(np.uint16)  # A short type sorts in linear time.
    return Targets(renumbered[numbers], weights * present[numbers], kept, factors)
