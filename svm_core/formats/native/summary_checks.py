"""A model file's summary must describe that model, in the shapes that pages and plots rely on."""

from operator import attrgetter
from typing import Annotated, Any

import orjson
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from svm_core.data.labels import label_text
from svm_core.formats.native.checks import require
from svm_core.model.listing import list_columns
from svm_core.model.summary import Summary, n_listed
from svm_core.model.trained import TrainedModel
from svm_core.params import Label, Metric, Searchable, TrainingSettings

_NEEDED_SETTINGS = {"task", "kernel", "loss", "probability", "target", "threshold", "C", "tol"}
_HEADLINES = {"classification": "accuracy", "regression": "rmse", "novelty": "novel_share"}

Count = Annotated[float, Field(ge=0)]


class _Scores(BaseModel):
    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float | None]

    per_class: dict[str, dict[str, float]] = {}
    confusion_matrix: list[list[Count]] | None = None


class _Trial(BaseModel):
    params: dict[Searchable, Label | None]
    score: float | None


class _Search(BaseModel):
    metric: Metric
    best: dict[Searchable, Label | None]
    results: list[_Trial]


_METRICS = TypeAdapter(dict[str, _Scores])


def check_summary(model: TrainedModel) -> None:
    summary, machines, classes = model.summary, model.machines, model.classes
    require(bool(classes) == model.task.has_classes, "classes")
    require(len(set(classes)) == len(set(map(label_text, classes))) == len(classes), "classes")
    require(len({float if type(label) is int else type(label) for label in classes}) <= 1, "classes")
    identity = attrgetter("name", "type", "used")  # All that a file of format 1 says of a column.
    require(list(map(identity, summary.columns)) == list(map(identity, list_columns(model.schema))), "columns")
    require(summary.n_support == len(model.support.rows) or not summary.keeps_support, "support vectors")
    require(summary.n_machines == len(machines.b), "machines")
    require(len(summary.machines) == len(summary.b) == n_listed(summary.n_machines), "machines")
    _check_settings(model)
    _check_metrics(summary)
    if summary.search is not None:
        search = _Search.model_validate_json(orjson.dumps(summary.search), strict=True)
        cells = [trial.params for trial in search.results if trial.score is not None]
        require(
            search.best in cells and all(one.params.keys() == search.best.keys() for one in search.results), "search"
        )


def _check_settings(model: TrainedModel) -> None:
    settings: dict[str, Any] = model.summary.params
    require(settings.keys() >= _NEEDED_SETTINGS, "settings")
    given = {
        name: value for name, value in settings.items() if value is not None and name in TrainingSettings.model_fields
    }
    params = TrainingSettings.model_validate_json(orjson.dumps(given), strict=True)
    require(params.task == model.task.name and params.kernel == model.features.scaling.kernel, "settings")
    require(params.probability == (model.machines.sigmoids is not None), "probabilities")
    require(params.threshold is None or (type(params.threshold) is float and len(model.classes) == 2), "threshold")


def _check_metrics(summary: Summary) -> None:
    require("train" in summary.metrics or (summary.is_foreign and not summary.metrics), "metrics")
    for rows, scores in _METRICS.validate_json(orjson.dumps(summary.metrics), strict=True).items():
        values, n_classes = summary.metrics[rows], len(summary.classes or ())
        require(values.get(_HEADLINES[summary.task]) is not None, "metrics")
        require(rows == "train" or values.get("n_rows") is not None, "metrics")
        require(len({tuple(measures) for measures in scores.per_class.values()}) <= 1, "metrics")
        if (counts := scores.confusion_matrix) is not None:
            require({len(counts), len(scores.per_class), *map(len, counts)} == {n_classes}, "metrics")
