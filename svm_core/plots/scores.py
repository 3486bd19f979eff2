"""A model's outcome on labelled rows, boiled down to what the plots of its quality show."""

import numpy as np
from pydantic import BaseModel

from svm_core.data.targets import Targets
from svm_core.model.trained import TrainedModel
from svm_core.tasks.metrics import Ranking, rankings
from svm_core.tasks.outcome import Outcome

_MOST_CONFUSED, _MOST_CURVES, _CURVE_STEPS, _MOST_PAIRS = 30, 8, 200, 2000


class Curve(BaseModel):
    """One class against the rest, from the highest threshold down."""

    positive: int
    recall: list[float]
    false_alarms: list[float]
    precision: list[float]
    auc: float
    average_precision: float


class PlottedScores(BaseModel):
    n_rows: int
    source: str
    classes: list[int] = []  # Those of `confusion`: the commonest.
    confusion: list[list[float]] = []  # A last column counts predictions of any other class.
    curves: list[Curve] = []
    pairs: list[tuple[float, float]] = []  # Regression: actual and predicted values of some rows.

    @property
    def caption(self) -> str:
        return f"{self.n_rows:,} {self.source}"


def commonest(totals: np.ndarray, most: int = _MOST_CONFUSED) -> list[int]:
    return sorted(np.argsort(-totals, kind="stable")[:most].tolist())


def scores_of(model: TrainedModel, truth: Targets, outcome: Outcome, source: str) -> PlottedScores:
    rows = np.flatnonzero(truth.weights)
    found = PlottedScores(n_rows=len(rows), source=source)
    if model.task.continuous:
        rows = np.random.default_rng(0).choice(rows, min(len(rows), _MOST_PAIRS), replace=False)
        found.pairs = list(zip(truth.values[rows].tolist(), outcome.predictions[rows].tolist(), strict=True))
    if not model.task.has_classes:
        return found
    totals = np.bincount(truth.values, truth.weights, len(model.classes))  # Longer, if some labels are unknown.
    found.classes = commonest(totals[: len(model.classes)])
    places, size = np.full(len(totals), len(found.classes)), len(found.classes) + 1
    places[found.classes] = np.arange(size - 1)
    confusion = np.bincount(places[truth.values] * size + places[outcome.predictions], truth.weights, size**2)
    found.confusion = confusion.reshape(size, size)[:-1].tolist()
    drawn = [1] if outcome.scores.ndim == 1 else commonest(totals[: len(model.classes)], _MOST_CURVES)
    ranked = rankings(truth.values, outcome.scores, truth.weights, drawn)
    found.curves = [_curve(number, ranking) for number, ranking in ranked.items()]
    return found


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
