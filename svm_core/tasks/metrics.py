"""How well predictions match the truth. Rows count by their weight."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from svm_core.tasks.scores import ClassScores

_MOST_CONFUSED = 100  # The most classes that get a confusion matrix.


def classification_metrics(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    totals, hits = np.bincount(truth, weights), np.bincount(truth, weights * (truth == predicted))
    return {
        "accuracy": float(hits.sum() / totals.sum()),
        "balanced_accuracy": float(np.mean(hits[totals > 0] / totals[totals > 0])),
    }


def regression_metrics(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    squared_error = np.average((truth - predicted) ** 2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    constant = np.ptp(truth[weights > 0]) == 0 or not variance
    return {
        "rmse": float(np.sqrt(squared_error)),
        "mae": float(np.average(np.abs(truth - predicted), weights=weights)),
        "r2": float(np.allclose(truth, predicted) if constant else 1 - squared_error / variance),
    }


def class_report(
    truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray, weights: np.ndarray, names: Sequence[str]
) -> dict[str, Any]:
    """Every measure of a classifier. `scores` is a number for each row, or for each row and class.

    With two classes, precision, recall, F1, AUC and average precision are the second's; else means over classes.
    """
    size = max(len(names), int(truth.max()) + 1)  # Labels past `names` are unknown to the model.
    hits, actual, claimed = (
        np.bincount(numbers, counted, size)
        for numbers, counted in [(truth, weights * (truth == predicted)), (truth, weights), (predicted, weights)]
    )
    by_class = {
        "precision": _ratio(hits, claimed),
        "recall": _ratio(hits, actual),
        "f1": _ratio(2 * hits, actual + claimed),
    }
    judged = [1] if scores.ndim == 1 else np.flatnonzero(actual).tolist()
    ranked = rankings(truth, scores, weights, [number for number in judged if number < len(names)]).values()
    return {
        **classification_metrics(truth, predicted, weights),
        "baseline": float(actual.max() / actual.sum()),
        **{name: float(values[judged].mean()) for name, values in by_class.items()},
        "auc": float(np.mean([ranking.auc for ranking in ranked])) if ranked else None,
        "average_precision": float(np.mean([ranking.average_precision for ranking in ranked])) if ranked else None,
        "per_class": {
            label: ClassScores({name: float(each[number]) for name, each in (by_class | {"support": actual}).items()})
            for number, label in enumerate(names)
        },
        "confusion_matrix": _confusion(truth, predicted, weights, len(names)) if len(names) <= _MOST_CONFUSED else None,
    }


class Ranking(NamedTuple):
    """At each distinct score, from the highest down: the weight of the positives and negatives that reach it."""

    scores: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, positive: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> "Ranking":
        order = np.flatnonzero(weights)
        order = order[np.argsort(-scores[order])]
        last = np.flatnonzero(np.append(scores[order[1:]] != scores[order[:-1]], True))
        positives, negatives = (np.cumsum((weights * side)[order])[last] for side in (positive, ~positive))
        return cls(scores[order[last]], positives, negatives)

    @property
    def recall(self) -> np.ndarray:
        return np.asarray(self.positives / self.positives[-1])

    @property
    def precision(self) -> np.ndarray:
        return np.asarray(self.positives / (self.positives + self.negatives))

    @property
    def f1(self) -> np.ndarray:
        return np.asarray(2 * self.positives / (self.positives + self.negatives + self.positives[-1]))

    @property
    def auc(self) -> float:
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, self.negatives / self.negatives[-1])))

    @property
    def average_precision(self) -> float:
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())


def rankings(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, classes: Iterable[int]) -> dict[int, Ranking]:
    """Each of `classes` against the rest, if it can be scored: that takes a row of it and a row of another.

    A score is NaN where the fit that gave it never saw the class. Such a row says nothing of its ranking.
    """
    found = {}
    for number in classes:
        own, positive = scores if scores.ndim == 1 else scores[:, number], truth == number
        counted = np.where(np.isnan(own), 0, weights)
        if counted[positive].any() and counted[~positive].any():
            found[number] = Ranking.of(positive, own, counted)
    return found


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.asarray(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 0))


def _confusion(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, n_classes: int) -> Any:
    known = truth < n_classes
    cells = truth[known].astype(np.intp) * n_classes + predicted[known]
    counts = np.bincount(cells, weights[known], n_classes**2).reshape(n_classes, n_classes)
    whole = counts.max() < 2**53 and (counts == np.round(counts)).all()
    return (counts.astype(np.int64) if whole else counts).tolist()
