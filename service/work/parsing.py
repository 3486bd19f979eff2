"""Requests to predict or to evaluate, parsed into what `svm_core.workflows` takes."""

from typing import Any

from service.forms import Form, Payload
from service.schemas import EvaluateRequest, LabelledRows, PredictRequest
from service.work.documents import read_json
from service.work.parse_cost import read_if_light
from svm_core.data.readers import Contents, read_file
from svm_core.model.trained import TrainedModel
from svm_core.params import FileOptions, parse_settings
from svm_core.workflows.evaluating import evaluation_hints
from svm_core.workflows.options import EvaluateSettings
from svm_core.workflows.predicting import Query
from svm_core.workflows.rows import table_from_json


def from_json(rows: LabelledRows, options: FileOptions) -> Contents:
    labels: Any = rows.labels  # A list, which the core takes as it does an array.
    return Contents(table_from_json(rows.features, options), labels)


def read_query(body: bytes) -> tuple[str, Query]:
    """With the name of the model that it is for."""
    return read_json(body, _query)


def read_light_query(body: bytes) -> tuple[str, Query] | None:
    return read_if_light(body, _query)


def read_evaluation(sent: Payload, model: TrainedModel) -> tuple[EvaluateSettings, Contents]:
    if not isinstance(sent, Form):
        return read_json(sent, _evaluation)
    settings = sent.settings(EvaluateSettings)
    return settings, read_file(sent.file.path, settings, evaluation_hints(model, sent.file.name, settings))


def read_light_evaluation(body: bytes) -> tuple[EvaluateSettings, Contents] | None:
    return read_if_light(body, _evaluation)


def _query(document: dict[str, Any]) -> tuple[str, Query]:
    request = parse_settings(PredictRequest, document)
    rows: list[Any] = request.features
    vars(request)["features"] = None  # The table alone is held on to. A copy would cost every request.
    return request.model_id, Query.of(table_from_json(rows, request), request, rows)


def _evaluation(document: dict[str, Any]) -> tuple[EvaluateSettings, Contents]:
    request = parse_settings(EvaluateRequest, document)
    return request.model_copy(update={"features": None, "labels": None}), from_json(request, request)
