"""The work of `svm_core.train`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from svm_core.data.readers import Contents
from svm_core.errors import InvalidSetting
from svm_core.interface.inputs import rows_of
from svm_core.interface.model import Model
from svm_core.interface.progress import Progress, Watcher, reporting
from svm_core.interface.values import is_several, one_column, read_keywords
from svm_core.params import TrainingSettings
from svm_core.plots import evidence
from svm_core.selection.splits import Split
from svm_core.workflows.options import SERVER_SETTINGS
from svm_core.workflows.training import Training, training_hints

_SCIKIT_LEARN_NAMES = {"y": "labels", "random_state": "seed"}


def train_model(
    given: Any, labels: Any, validation: Any, keywords: dict[str, Any], progress: Watcher, splits: Sequence[Split] = ()
) -> Model:
    """`splits` number the rows as they were given, and take the place of `cv`."""
    is_share = validation is None or isinstance(validation, Number)
    settings, weights = _settings(keywords | {"validation": validation if is_share else None})
    hints_for = partial(training_hints, settings)

    def read_validation() -> Contents:
        other, its_labels = _rows_and_labels(validation)
        return rows_of(other).read(settings, hints_for, its_labels)

    with reporting(progress) as report:
        report(Progress("reading"))
        rows = rows_of(given)
        contents = rows.read(settings, hints_for, labels)
        training = Training.of(settings, contents, weights, None if is_share else read_validation)
        if splits:
            training = _with_splits(training, splits)
        trained = training.run(lambda done: report(Progress("training", done)))
        # The plots' sample is taken now, so that the model need not hold on to all its rows.
        sample = evidence.of_training(trained, training.dataset)
    target = trained.schema.target
    label_dtype = _dtype_of(labels) if target is None else rows.column_dtype(target)
    return Model(replace(trained, held_out=None), sample, label_dtype)


def _settings(keywords: dict[str, Any]) -> tuple[TrainingSettings, Any]:
    """With the weights, if there is one for each row: in that form they are no setting."""
    for name in SERVER_SETTINGS:
        if name in keywords:
            raise InvalidSetting(f"{name!r} means nothing without a server. Remove it, or train through svm_client.")
    for theirs, ours in _SCIKIT_LEARN_NAMES.items():
        if theirs in keywords:
            raise InvalidSetting(f"There is no setting {theirs!r}. Did you mean {ours!r}?")
    if not is_several(weights := keywords.get("sample_weight")):
        return read_keywords(TrainingSettings, keywords), None
    return read_keywords(TrainingSettings, keywords | {"sample_weight": None}), one_column("sample_weight", weights)


def _with_splits(training: Training, given: Sequence[Split]) -> Training:
    """Rows without a label or a weight are in none of them."""
    dataset = training.dataset
    rows = np.flatnonzero(dataset.targets.weights)
    splits: Any = [Split(*(rows[np.isin(dataset.table.as_sent(rows), side)] for side in split)) for split in given]
    for number, (trains, held_out) in enumerate(splits):
        if not len(held_out) or len(np.unique(dataset.targets.values[trains])) < 1 + bool(dataset.classes):
            raise InvalidSetting(f"Split {number} of cv has no rows on one side, or one class to train on. Change cv.")
    return replace(training, splits=splits)


def _rows_and_labels(validation: Any) -> tuple[Any, Any]:
    if isinstance(validation, Mapping) and {"features"} <= validation.keys() <= {"features", "labels"}:
        return validation["features"], validation.get("labels")
    if isinstance(validation, list) and len(validation) == 2 and len(getattr(validation[0], "shape", ())) == 2:
        return validation[0], validation[1]  # As `[X, y]`: a frame or a matrix is no row.
    return validation if isinstance(validation, tuple) and len(validation) == 2 else (validation, None)


def _dtype_of(labels: Any) -> np.dtype | None:
    if isinstance(labels, np.ndarray):
        return np.dtype(labels.dtype)
    dtype: np.dtype | None = rows_of(labels).column_dtype(0) if hasattr(labels, "__array__") else None
    return dtype
