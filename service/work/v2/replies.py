"""A model's reply to an inference request."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from service.work.bounds import check_answer_size, check_prediction
from service.work.v2 import inputs, outputs, tensors
from service.work.v2.messages import RequestParameters
from service.work.v2.requests import Parsed, all_arrays
from service.work.writing import PART_BYTES
from svm_core.data.readers import with_spellings
from svm_core.model.trained import TrainedModel
from svm_core.params import parse_settings
from svm_core.workflows.answers import Answer, as_json
from svm_core.workflows.options import PredictOptions
from svm_core.workflows.predicting import Query, answer, answer_at_once

_NO_PARAMETERS = RequestParameters.model_validate({})

# The fields that a reply starts with: `model_name` and `model_version`.
Heading = dict[str, str]


class Reply(NamedTuple):
    parts: list[bytes]
    json_length: int | None  # If binary tensors follow the JSON.


def reply(
    model: TrainedModel, heading: Heading, parsed: Parsed, most_bytes: int, cores: int = 1, in_pieces: bool = False
) -> Reply:
    """In the shape of `messages.InferenceResponse`."""
    request, given = parsed.request, parsed.request.parameters or _NO_PARAMETERS
    wanted, is_frame = outputs.chosen(model, request), given.content_type == "pd"
    table = inputs.table_for(model.schema, request.inputs, all_arrays(parsed), is_frame)
    include = tuple(output.name for output in wanted if output.name != "predictions")
    options = _options(include=include, threshold=given.threshold, decimal=given.decimal, date_format=given.date_format)
    query = Query.of(with_spellings(table, options), options)
    if not table.n_rows:
        model.schema.locate(table)  # A missing column is a mistake with no rows too.
        result = outputs.for_no_rows(model)
    elif in_pieces:
        _check_cost(model, query, wanted, most_bytes)
        result = answer(model, query, False, cores)
    else:
        result = answer_at_once(model, query, False, cores)
    echoed = {} if request.id is None else {"id": request.id}
    return _written(heading | echoed, result, wanted, is_frame, most_bytes)


@lru_cache(64)  # A client sends the same ones with every request.
def _options(**given: object) -> PredictOptions:
    return parse_settings(PredictOptions, given)


def _check_cost(model: TrainedModel, query: Query, wanted: list[outputs.Output], most_bytes: int) -> None:
    """A score takes fewer bytes in binary than `check_prediction` allows for."""
    check_answer_size(query.table.n_rows * query.n_scores(model, False) * np.float64().itemsize, most_bytes)
    in_json = tuple(output.name for output in wanted if not output.binary and output.name != "predictions")
    options = query.options.model_copy(update={"include": in_json})
    check_prediction(model, query._replace(options=options), False, most_bytes)


def _written(heading: Heading, result: Answer, wanted: list[outputs.Output], is_frame: bool, most_bytes: int) -> Reply:
    told = {name: as_json(result[name]).decode() for name in ("classes", "warnings") if name in result}
    parameters = told | {"content_type": "pd"} if is_frame else told
    listed, binary = list[dict[str, Any]](), list[bytes]()
    for output in wanted:
        for name, shape, cells in outputs.tensors_of(output, result, is_frame):
            if output.datatype == "BYTES":  # Rows share a long label until it is written.
                check_answer_size(sum(map(len, cells)), most_bytes)
            listed.append({"name": name, "datatype": output.datatype, "shape": shape})
            if output.binary:
                binary.append(tensors.as_bytes(cells, output.datatype))
                listed[-1]["parameters"] = {"binary_data_size": len(binary[-1])}
            else:
                listed[-1]["data"] = cells
    document = as_json({**heading, "parameters": parameters, "outputs": listed})
    body = b"".join([document, *binary])
    check_answer_size(len(body), most_bytes)
    parts = [body[start : start + PART_BYTES] for start in range(0, len(body), PART_BYTES)]
    return Reply(parts, len(document) if binary else None)
