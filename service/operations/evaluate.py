"""Score a model on labelled rows."""

from typing import TYPE_CHECKING, Any

from service.forms import Form, Payload, read_fields, size_of
from service.operations import placement
from service.schemas import EvaluateRequest
from service.work.bounds import check_evaluation
from service.work.child_cache import Ask, cached_model
from service.work.documents import from_json, read_json
from service.work.parse_cost import read_if_light
from svm_core.data.readers import Contents, read_file
from svm_core.params import parse_settings
from svm_core.runtime.threads import available_cores
from svm_core.workflows.evaluating import evaluation_hints, score
from svm_core.workflows.options import EvaluateSettings

if TYPE_CHECKING:
    from service.operations.service import Service

# Metrics take time in Python for each class.
MOST_CLASSES_IN_A_THREAD = 100


async def evaluate(service: "Service", name: str, payload: Payload) -> dict[str, Any]:
    model_id, model = await service.named_model(name)
    has_few_classes = len(model.classes) <= MOST_CLASSES_IN_A_THREAD
    if isinstance(payload, bytes) and has_few_classes and (parsed := read_if_light(payload, _parse)):
        table = parsed[1].table
        is_matrix = not isinstance(table.cells, tuple)
        if placement.for_rows(model, table.n_rows, len(payload), is_matrix, may_block=False) == "thread":
            return await service.in_thread(score, model, *parsed, service.cores)
    return await service.with_models(_evaluate_in_child, name, model_id, payload, size=size_of(payload))


def _evaluate_in_child(name: str, known_id: str, payload: Payload, *, ask: Ask) -> dict[str, Any]:
    _, model = cached_model(ask, name, known_id)
    if isinstance(payload, Form):
        settings = read_fields(EvaluateSettings, payload.fields)
        contents = read_file(payload.file.path, settings, evaluation_hints(model, payload.file.name, settings))
    else:
        settings, contents = read_json(payload, _parse)
    check_evaluation(model, contents.table.n_rows)
    return score(model, settings, contents, available_cores())


def _parse(document: dict[str, Any]) -> tuple[EvaluateSettings, Contents]:
    request = parse_settings(EvaluateRequest, document)
    return request.model_copy(update={"features": None, "labels": None}), from_json(request, request)
