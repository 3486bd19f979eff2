"""What a model answers about new rows."""

from typing import Any

import numpy as np

from svm_core.attribute_dict import AttributeDict
from svm_core.model.summary import Notice
from svm_core.params import Label
from svm_core.tasks.scores import Scores


class Explanation(AttributeDict):
    contributions: list[dict[str, Any]]  # Each names a `feature` and its `column`, or a `row` and its `label`.
    rest: float  # What the decision value holds beside them.


class ColumnEffects(AttributeDict):
    base: float  # What the decision value holds beside the effects: that of typical rows.
    effects: dict[str, float]


class Prediction(AttributeDict):
    predictions: list[Label]
    classes: list[Label] | None = None
    decision_values: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    explanations: list[Explanation] | None = None
    column_effects: list[ColumnEffects] | None = None
    warnings: list[Notice] | None = None


class Evaluation(Scores):
    warnings: list[Notice] | None = None
