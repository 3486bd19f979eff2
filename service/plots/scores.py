"""A model's outcome on labelled rows, boiled down to what the plots of its quality show."""

import numpy as np
from pydantic import BaseModel

from svm_core.machines import Outcome
from svm_core.metrics import Ranking
from svm_core.model import Model
from svm_core.targets import Targets

MOST_CONFUSED = 30
_MOST_CURVES, _CURVE_STEPS, _MOST_PAIRS = 8, 200, 2000


class Curve(BaseModel):
    """One class against the rest, from the highest threshold down."""

    positive: int
    recall: list[float]
    false_alarms: list[float]
    precision: list[float]
    auc: float
    average_precision: float


class Scores(BaseModel):
    caption: str
    classes: list[int] = []  # Those of `confusion`: the commonest.
    confusion: list[list[float]] = []  # A last column counts predictions of any other class.
    curves: list[Curve] = []
    pairs: list[tuple[float, float]] = []  # Regression: actual and predicted values of some rows.


def scores_of(model: Model, truth: Targets, outcome: Outcome, source: str) -> Scores:
    caption = f"{len(rows := np.flatnonzero(truth.weights)):,} {source}"
    if model.task == "regression":
        rows = np.random.default_rng(0).choice(rows, min(len(rows), _MOST_PAIRS), replace=False)
        return Scores(caption=caption, pairs=np.c_[truth.values[rows], outcome.predictions[rows]].tolist())
    if model.task == "novelty":
        return Scores(caption=caption)
    totals = np.bincount(truth.values, truth.weights, len(model.classes))
    commonest = np.argsort(-totals[: len(model.classes)], kind="stable")
    classes = np.sort(commonest[:MOST_CONFUSED])
    places, size = np.full(len(totals), len(classes)), len(classes) + 1
    places[classes] = np.arange(len(classes))
    confusion = np.bincount(places[truth.values] * size + places[outcome.predictions], truth.weights, size**2)
    scores = outcome.scores
    curves = [
        _curve(
            number, Ranking.of(truth.values == number, scores if scores.ndim == 1 else scores[:, number], truth.weights)
        )
        for number in ([1] if scores.ndim == 1 else sorted(commonest[:_MOST_CURVES].tolist()))
        if 0 < totals[number] < totals.sum()
    ]
    rows_of_confusion = confusion.reshape(size, size)[:-1].tolist()
    return Scores(caption=caption, classes=classes.tolist(), confusion=rows_of_confusion, curves=curves)


def _curve(positive: int, ranking: Ranking) -> Curve:
    """Thinned to even steps along the curve. Its areas are those of the whole."""
    recall, false_alarms = ranking.recall, ranking.negatives / ranking.negatives[-1]
    moved = np.diff(np.floor((recall + false_alarms) * _CURVE_STEPS), prepend=-1) > 0
    kept = moved | np.append(moved[1:], True)
    return Curve(
        positive=positive,
        recall=recall[kept].tolist(),
        false_alarms=false_alarms[kept].tolist(),
        precision=ranking.precision[kept].tolist(),
        auc=ranking.auc,
        average_precision=ranking.average_precision,
    )
