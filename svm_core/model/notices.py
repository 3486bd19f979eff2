"""Warnings: what training did that a user may not expect, and how later rows differ from its own."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from svm_core.data.columns.schema import Schema
from svm_core.data.table import Guess
from svm_core.dataset import Dataset
from svm_core.features.categories import MOST_CATEGORIES
from svm_core.features.pipeline import Oddity
from svm_core.model.summary import Notice

MOST_NOTICES = 100
_AT_PREDICTION = {
    "empty_cells": "An empty cell is read as the training mean or median, as a category of its own, or as no words.",
    "unseen_category": "A category not seen in training matches no known one. Check its spelling.",
    "no_known_word": "The text has no word that the model knows, so its prediction says little.",
    "out_of_range": "A value lies far outside the training range. Check its unit, or train on such rows.",
    "sentinel": "An impossible value, such as -999 or 9999-12-31, is read as an empty cell. "
    "If such values are real, train with the column in verbatim.",
}
_AT_TRAINING = {
    "empty_cells": _AT_PREDICTION["empty_cells"],
    "unseen_category": f"Only the {MOST_CATEGORIES:,} commonest categories are used. Is this an id?",
}
_TO_USE_IT = "To use it, give it another type in types."
# For each reason why a column is not used, its warning.
_LEFT_OUT = {
    "id": ("id_column", f"It looks like an id or a name, and was left out. {_TO_USE_IT}"),
    "row_number": ("id_column", f"It only numbers the rows, and was left out. {_TO_USE_IT}"),
    "target_copy": ("target_copy", "It is a copy of the target, and was left out. To use it, give it a type in types."),
    "empty": ("empty_column", "It has no values, and was left out."),
}


def drift_notices(schema: Schema, oddities: Iterable[Oddity]) -> list[Notice]:
    return _worded(schema, oddities, _AT_PREDICTION)


def guess_notices(guesses: Iterable[Guess]) -> list[Notice]:
    notices = (Notice(one.code, one.detail, one.column, one.n_rows) for one in guesses)
    return list(islice(notices, MOST_NOTICES))


def training_notices(dataset: Dataset, oddities: Iterable[Oddity], predicted: np.ndarray) -> list[Notice]:
    schema = dataset.schema
    notices = [
        Notice(*_LEFT_OUT[why], schema.name(position))
        for position, why in sorted(schema.unused.items())
        if why in _LEFT_OUT
    ][:MOST_NOTICES]
    notices += guess_notices(dataset.guesses) + _worded(schema, oddities, _AT_TRAINING)
    if dataset.task.has_classes and not np.ptp(predicted):
        detail = "Every training row is given the same class. Try class_weight 'balanced', or search 'auto'."
        notices.append(Notice("one_class_predicted", detail))
    return notices


def _worded(schema: Schema, oddities: Iterable[Oddity], details: dict[str, str]) -> list[Notice]:
    notices = (Notice(code, details[code], schema.name(at), n) for _, at, code, n in oddities if code in details)
    return list(islice(notices, MOST_NOTICES))
