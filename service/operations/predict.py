"""Predict for a JSON request's rows, or a file's."""

from typing import TYPE_CHECKING, Any

import numpy as np

from service.forms import Form, Payload, read_fields, size_of
from service.operations import placement
from service.schemas import PredictRequest, PredictSettings
from service.work.bounds import check_answer_size, check_may_see, check_prediction, work_for
from service.work.child_cache import Ask, cached_model
from service.work.documents import read_json
from service.work.parse_cost import LARGE_BYTES, read_if_light
from service.work.writing import Written, write
from svm_core.data.readers import read_file
from svm_core.params import parse_settings
from svm_core.runtime.threads import available_cores
from svm_core.workflows.answers import as_csv, as_json
from svm_core.workflows.predicting import Query, answer_at_once, answer_pieces, prediction_hints
from svm_core.workflows.rows import table_from_json

if TYPE_CHECKING:
    from service.operations.service import Service

# A query, after the name of the model that it is for.
Parsed = tuple[str, Query]

_NO_OPTIONS = {"model_id", "features"}
# For the choice of a child: explaining a row takes about so many times as long as predicting it.
TIMES_TO_EXPLAIN = 30


async def predict(service: "Service", payload: Payload, in_csv: bool, may_see_rows: bool) -> bytes | Written:
    """The answer, written out. A short one in JSON comes as it is."""
    await service.until_warm()
    if isinstance(payload, Form) or (parsed := read_if_light(payload, _parse)) is None:
        name = dict(payload.fields).get("model_id", "") if isinstance(payload, Form) else ""
        return await _in_a_child(service, payload, name, _size(payload), in_csv, may_see_rows)
    name, query = parsed
    model_id, model = await service.cache.get(name)
    place, result = placement.for_query(model, query, len(payload), in_csv), None
    if place == "loop":
        # Labels alone are batched: the last bits of a number may depend on its batch.
        cells, is_plain = query.table.cells, not in_csv and query.options.model_fields_set == _NO_OPTIONS
        if is_plain and model.summary.classes and isinstance(cells, np.ndarray):
            result = await service.batches.join(model_id, model, cells)
        result = result or answer_at_once(model, query, in_csv)
    elif place == "thread":
        check_may_see(model, query, may_see_rows)
        result = await service.in_thread(answer_at_once, model, query, in_csv, service.cores)
    else:
        size = _size(payload) + work_for(model, query) // placement.WORK_OF_A_BYTE
        return await _in_a_child(service, parsed, name, size, in_csv, may_see_rows)
    body = as_csv(result) if in_csv else as_json({"model_id": model_id, **result})
    check_answer_size(len(body), service.settings.max_answer_bytes)
    return Written(model_id, [body], result.get("warnings", [])) if in_csv else body


async def _in_a_child(
    service: "Service", payload: Payload | Parsed, name: str, size: int, in_csv: bool, may_see_rows: bool
) -> Written:
    arguments = payload, service.cache.known_id(name), in_csv, may_see_rows, service.settings.max_answer_bytes
    return await service.with_models(_predict_in_child, *arguments, size=size)


def _predict_in_child(
    payload: Payload | Parsed, known_id: str, in_csv: bool, may_see_rows: bool, most_bytes: int, *, ask: Ask
) -> Written:
    if isinstance(payload, Form):
        settings = read_fields(PredictSettings, payload.fields)
        model_id, model = cached_model(ask, settings.model_id, known_id)
        hints = prediction_hints(model, payload.file.name, settings)
        query = Query.of(read_file(payload.file.path, settings, hints).table, settings)
    else:
        name, query = read_json(payload, _parse) if isinstance(payload, bytes) else payload
        model_id, model = cached_model(ask, name, known_id)
    check_may_see(model, query, may_see_rows)
    check_prediction(model, query, in_csv, most_bytes)
    return write(model_id, model, answer_pieces(model, query, in_csv, available_cores()), in_csv, most_bytes)


def _parse(document: dict[str, Any]) -> Parsed:
    request = parse_settings(PredictRequest, document)
    rows: list[Any] = request.features
    vars(request)["features"] = None  # The table alone is held on to. A copy would cost every request.
    return request.model_id, Query.of(table_from_json(rows, request), request, rows)


def _size(payload: Payload) -> int:
    if (size := size_of(payload)) > LARGE_BYTES:
        return size
    asked = as_json(payload.fields) if isinstance(payload, Form) else payload
    return size * TIMES_TO_EXPLAIN if b'"explanations' in asked or b'"column_effects' in asked else size
