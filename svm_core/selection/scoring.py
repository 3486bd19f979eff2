"""Judge outcomes against the truth, and fit a threshold to them."""

from typing import Any

import numpy as np

from svm_core.data.targets import Targets
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import Params
from svm_core.tasks import TASKS, metrics
from svm_core.tasks.outcome import Outcome

LOWER_IS_BETTER = ("rmse", "mae")


def score(params: Params, outcome: Outcome, truth: Targets) -> float:
    task, (outcome, _) = TASKS[params.task], thresholded(params, outcome, truth)
    scores, name = task.metrics(truth, outcome.predictions), task.metric(params)
    if (value := (scores if name in scores else task.measure(truth, outcome))[name]) is None:  # Ranking takes longer.
        raise InvalidData(
            f"The held-out rows have no {name}: they are all of one class, or of classes that the training rows "
            "lack. Hold out more rows, or choose another metric."
        )
    return float(value)


def thresholded(params: Params, outcome: Outcome, truth: Targets) -> tuple[Outcome, float | None]:
    """With the threshold of `params`, which is first fitted if it is a goal."""
    threshold = params.threshold
    if isinstance(threshold, str | dict):
        threshold = fit_threshold(threshold, outcome.scores, truth)
    return outcome.with_threshold(threshold), threshold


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
