"""A model file's summary must describe that model, in the shapes that pages and plots rely on."""

from operator import attrgetter

import orjson

from svm_core.data.labels import label_text
from svm_core.formats.native.checks import require
from svm_core.model.listing import list_columns
from svm_core.model.summary import n_listed
from svm_core.model.trained import TrainedModel
from svm_core.params import TrainingSettings

_NEEDED_SETTINGS = {"task", "kernel", "loss", "probability", "target", "threshold", "C", "tol"}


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
    require(all(0 <= listed.importance <= 1 for listed in summary.importances or ()), "importances")
    _check_settings(model)
    _check_metrics(model)
    if (search := summary.search) is not None:
        require(search.best in [trial.params for trial in search.results if trial.score is not None], "search")
        require(all(trial.params.keys() == search.best.keys() for trial in search.results), "search")


def _check_settings(model: TrainedModel) -> None:
    settings = model.summary.params
    require(settings.keys() >= _NEEDED_SETTINGS, "settings")
    given = {
        name: value for name, value in settings.items() if value is not None and name in TrainingSettings.model_fields
    }
    params = TrainingSettings.model_validate_json(orjson.dumps(given), strict=True)
    require(params.task == model.task.name and params.kernel == model.features.scaling.kernel, "settings")
    factor = model.summary.target_factor
    require((factor or 0) > 0 if params.target_scale == "log" else factor is None, "target scale")
    require(params.probability == (model.machines.sigmoids is not None), "probabilities")
    require(params.threshold is None or (type(params.threshold) is float and len(model.classes) == 2), "threshold")


def _check_metrics(model: TrainedModel) -> None:
    metrics = model.summary.metrics
    require(metrics.train or (model.summary.is_foreign and not metrics), "metrics")
    for rows, scores in metrics.items():
        require(scores.get(model.task.headline) is not None and (rows == "train" or scores.n_rows), "metrics")
        if (counts := scores.confusion_matrix) is not None:
            require({len(counts), len(scores.per_class or ()), *map(len, counts)} == {len(model.classes)}, "metrics")
