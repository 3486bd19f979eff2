"""`svm_core.train`. The package imports this module at once, so it imports nothing heavy until it is called."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svm_core.interface.model import Model
    from svm_core.interface.progress import Watcher


def train(
    rows: Any,
    target: Any = None,
    *,
    labels: Any = None,
    validation: Any = None,
    progress: Watcher = None,
    **settings: Any,
) -> Model:
    """Train a model, with any setting of docs/settings.md as a keyword.

    rows
        A pandas, Polars or Arrow frame, a path or an open file, records, a list of rows or of texts, or an array.
    target
        The name of the column that holds the labels.
    labels
        In place of `target`: one for each row, in order.
    validation
        What to score on: a share of the rows, other rows, or a pair of other rows and their labels.
    progress
        A function to call, or whether to draw a bar. By default, long work has one in a terminal or a notebook.
    """
    from svm_core import selection
    from svm_core.dataset import Dataset
    from svm_core.interface.training import train_model

    if isinstance(rows, Dataset):  # `train(dataset, params)` is the layer below, which this module's name has meant.
        return selection.train(rows, target, validation=validation, **settings)  # type: ignore[return-value]
    return train_model(rows, labels, validation, settings | {"target": target}, progress)
