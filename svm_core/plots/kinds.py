"""Which plots there are, and which of them a model has."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from svm_core.errors import PlotNotFound
from svm_core.model.summary import Summary
from svm_core.tasks import TASKS

Format = Literal["svg", "png"]
MEDIA_TYPES: dict[Format, str] = {"svg": "image/svg+xml", "png": "image/png"}


class PlotOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    x: str | None = Field(None, description="`boundary` and `tube`: the column of numbers to run across.")
    y: str | None = Field(None, description="`boundary`: the column of numbers to run upwards.")
    column: str | None = Field(None, description="`effect`: the column to vary; by default, the most important.")
    theme: Literal["light", "dark"] = "light"


class PlotInfo(BaseModel):
    name: str
    title: str
    description: str


class PlotList(BaseModel):
    items: list[PlotInfo]


class Kind(NamedTuple):
    title: str
    description: str
    suits: Callable[[Summary], bool] | None = None  # Without it, the task says whether it has this plot.
    needs_rows: Callable[[Summary], bool] = lambda summary: False
    shows_rows: bool = False


def held_out_confusion(summary: Summary) -> list[list[float]] | None:
    return scores.confusion_matrix if (scores := summary.metrics.validation) else None


KINDS = {
    "boundary": Kind(
        "Decision boundary",
        "Where the prediction changes, and the support vectors that hold it there.",
        needs_rows=lambda summary: not summary.n_support,
        shows_rows=True,
    ),
    "tube": Kind(
        "Fit and tube",
        "Predictions beside the true values. Errors inside the tube cost nothing.",
        needs_rows=lambda summary: not summary.n_support or summary.is_foreign,
        shows_rows=True,
    ),
    "confusion": Kind(
        "Confusion matrix",
        "What the rows of each class were taken for.",
        needs_rows=lambda summary: not held_out_confusion(summary),
    ),
    "roc": Kind(
        "ROC curve",
        "The share of a class that is found, against false alarms, at every threshold.",
        needs_rows=lambda summary: True,
    ),
    "precision-recall": Kind(
        "Precision and recall",
        "How often a prediction is right, against the share that is found, at every threshold.",
        needs_rows=lambda summary: True,
    ),
    "search": Kind(
        "Search",
        "The held-out score of each setting that was tried.",
        lambda summary: bool(summary.search and summary.search.best),
    ),
    "importance": Kind(
        "Importance of columns",
        "Each column's share in the model's decisions.",
        lambda summary: summary.importances is not None or summary.keeps_support,
        lambda summary: summary.importances is None and not summary.n_support,
    ),
    "effect": Kind(
        "Effect of a column",
        "What the model says as one column changes, and the others stay as they are.",
        lambda summary: True,
        lambda summary: not summary.n_support,
        shows_rows=True,
    ),
    "weights": Kind(
        "Strongest weights",
        "The features that move a linear model most, and in which direction.",
        lambda summary: any(summary.top_features or ()),
    ),
    "convergence": Kind(
        "Convergence",
        "How the solver closed the gap to the optimum.",
        lambda summary: not summary.is_foreign,
        lambda summary: True,
    ),
}


def _suits(name: str, summary: Summary) -> bool:
    return suits(summary) if (suits := KINDS[name].suits) else name in TASKS[summary.task].plots


def available(summary: Summary, has_rows: bool, given: bool = False) -> list[PlotInfo]:
    """`has_rows`: a side file or the user has some. Without support vectors, only those `given` now can be shown."""
    return [
        PlotInfo(name=name, title=kind.title, description=kind.description)
        for name, kind in KINDS.items()
        if _suits(name, summary)
        and (has_rows or not kind.needs_rows(summary))
        and (given or summary.keeps_support or not kind.shows_rows)
    ]


def check_name(name: str, summary: Summary, has_rows: bool, given: bool = False) -> None:
    if name in (names := [plot.name for plot in available(summary, has_rows, given)]):
        return
    if name in KINDS and _suits(name, summary):
        why = "a model file holds none but its support vectors"
        if not summary.keeps_support:
            why = "this model keeps none: it was trained with support_vectors false"
        raise PlotNotFound(
            f"The plot {name!r} needs rows, and {why}. Give labelled rows, "
            f"as in `svm plot MODEL {name} DATA` or `model.plot({name!r}, rows=frame)`."
        )
    raise PlotNotFound(f"This model has no plot {name!r:.60}. Choose from: {', '.join(names)}.")
