"""Judge outcomes against the truth, and fit a threshold to them."""

from typing import Any

import numpy as np

from svm_core.data.dataset import Dataset, label_text
from svm_core.data.targets import Targets
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.model.machines import Outcome
from svm_core.model.trained import TrainedModel
from svm_core.params import Params, Task
from svm_core.tasks import metrics

LOWER_IS_BETTER = ("rmse", "mae")


def evaluate(
    model: TrainedModel, dataset: Dataset, *, threshold: float | None = None, n_threads: int = 1
) -> dict[str, Any]:
    """Every metric of the model's task, on rows numbered by `dataset.labelled`."""
    outcome = model.outcome(dataset.table, n_threads, threshold)
    return report(model.summary.task, outcome, dataset.targets, model.summary.classes or [])


def report(task: Task, outcome: Outcome, truth: Targets, classes: Any) -> dict[str, Any]:
    counted = {"n_rows": int(np.count_nonzero(truth.weights))}
    if task == "novelty" and truth.values.any():  # Rows without labels are all 0.
        return metrics.novelty_report(truth.values, outcome.predictions, outcome.scores, truth.weights) | counted
    if task == "novelty":
        return metrics.novelty_metrics(outcome.predictions, truth.weights) | counted
    if task == "regression":
        return metrics.regression_report(truth.values, outcome.predictions, truth.weights) | counted
    names = [label_text(label) for label in classes]
    return metrics.class_report(truth.values, outcome.predictions, outcome.scores, truth.weights, names) | counted


def metric_name(params: Params) -> str:
    if params.metric != "auto":
        return params.metric
    if params.task == "regression":
        return "rmse"
    return "balanced_accuracy" if params.class_weight else "accuracy"


def score(params: Params, outcome: Outcome, truth: Targets) -> float:
    name = metric_name(params)
    if name in ("accuracy", "balanced_accuracy"):  # Spares ranking the scores.
        return metrics.classification_metrics(truth.values, outcome.predictions, truth.weights)[name]
    if (value := report(params.task, outcome, truth, truth.classes)[name]) is None:
        raise InvalidData(
            f"The held-out rows have no {name}: they are all of one class, or of classes that the training rows "
            "lack. Hold out more rows, or choose another metric."
        )
    return float(value)


def fit_threshold(goal: str | dict[Any, float], scores: np.ndarray, truth: Targets) -> float:
    """Halfway between the lowest score that meets `goal` as a positive and the next one down."""
    ranking = metrics.Ranking.of(truth.values == 1, scores, truth.weights)
    if not ranking.positives[-1]:
        raise InvalidData(
            "No held-out row is of the positive class, so no threshold can be fitted. Hold out more rows."
        )
    if isinstance(goal, str):
        cut = int(ranking.f1.argmax())
    elif "recall" in goal:
        cut = int(np.argmax(ranking.recall >= goal["recall"]))
    elif len(precise := np.flatnonzero(ranking.precision >= goal["precision"])):
        cut = int(precise[ranking.positives[precise].argmax()])
    else:
        raise InvalidSetting(
            f"No threshold reaches a precision of {goal['precision']:g} on held-out rows: "
            f"the best is {ranking.precision.max():.3f}. Ask for less."
        )
    return float(ranking.scores[cut : cut + 2].mean())
