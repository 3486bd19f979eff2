"""An inference request's JSON, and a model's reply to it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from service.errors import BodyTooLarge, InvalidJson
from service.work.bounds import check_answer_size, check_prediction
from service.work.documents import read_json
from service.work.parse_cost import MOST_MATRIX_BYTES, MOST_TABLE_BYTES
from service.work.v2 import inputs, outputs, tensors
from service.work.v2.compression import unpacked
from service.work.v2.messages import InferenceRequest, RequestParameters
from service.work.writing import PART_BYTES
from svm_core.data.readers import with_spellings
from svm_core.data.table import spelled
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.model.trained import TrainedModel
from svm_core.params import parse_settings
from svm_core.workflows.answers import Answer, as_json
from svm_core.workflows.options import PredictOptions
from svm_core.workflows.predicting import Query, answer, answer_at_once

JSON_LENGTH = "Inference-Header-Content-Length"
REMEDY = (
    'Send {"inputs": [{"name": …, "datatype": …, "shape": […], "data": […]}]} in UTF-8. '
    f"If binary tensors follow it, give its length in the header {JSON_LENGTH}."
)
_NO_PARAMETERS = RequestParameters.model_validate({})
# Quotes or braces: enough for the names and settings around one tensor of numbers.
MOST_MARKS = 100

# The fields that a reply starts with: `model_name` and `model_version`.
Heading = dict[str, str]


class Body(NamedTuple):
    """As it was sent, with the headers that say how to read it."""

    content: bytes
    encoding: str  # Empty unless it is compressed.
    json_length: str


class Parsed(NamedTuple):
    request: InferenceRequest
    arrays: list[np.ndarray | None]  # For each input; None if its bytes follow the JSON.
    binary: memoryview  # What follows the JSON.
    n_bytes: int  # Of the whole body, unpacked.


class Reply(NamedTuple):
    parts: list[bytes]
    json_length: int | None  # If binary tensors follow the JSON.


def read_request(body: Body, most_bytes: int) -> Parsed:
    return _parsed(*_split(body, most_bytes))


def read_if_light(body: Body, most_bytes: int) -> Parsed | None:
    """None if reading it would hold up the event loop."""
    if len(body.content) > MOST_MATRIX_BYTES:
        return None
    try:
        document, binary = _split(body, min(most_bytes, MOST_MATRIX_BYTES))
    except BodyTooLarge:
        return None
    # Strings and tensors are checked one by one, in Python, so a long one must be nearly all numbers.
    is_light = len(document) <= MOST_TABLE_BYTES or (_has_few(document, b'"') and _has_few(document, b"{"))
    return _parsed(document, binary) if is_light else None


def _split(body: Body, most_bytes: int) -> tuple[bytes, memoryview]:
    """The JSON, and the binary tensors after it."""
    plain = unpacked(body.content, body.encoding, most_bytes) if body.encoding else body.content
    length = body.json_length or str(len(plain))
    if not length.isdecimal() or len(length) > 20 or int(length) > len(plain):
        raise InvalidJson(
            f"{JSON_LENGTH} is {length!r:.40}, and the body has {len(plain):,} bytes. "
            "Set it to the number of bytes of JSON that the body starts with."
        )
    return plain[: int(length)], memoryview(plain)[int(length) :]


def _parsed(document: bytes, binary: memoryview) -> Parsed:
    request, arrays = read_json(document, _from_document, REMEDY, allow_nan=True)  # Triton's client writes NaN.
    return Parsed(request, arrays, binary, len(document) + len(binary))


def _has_few(document: bytes, mark: bytes) -> bool:
    start = 0
    for _ in range(MOST_MARKS):  # A search for one byte is many times quicker than a count.
        start = document.find(mark, start) + 1
        if not start:
            return True
    return False


def reply(
    model: TrainedModel, heading: Heading, parsed: Parsed, most_bytes: int, cores: int = 1, in_pieces: bool = False
) -> Reply:
    """In the shape of `messages.InferenceResponse`."""
    request, given = parsed.request, parsed.request.parameters or _NO_PARAMETERS
    wanted, is_frame = outputs.chosen(model, request), given.content_type == "pd"
    table = inputs.table_for(model.schema, request.inputs, _all_arrays(parsed), is_frame)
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
    parameters = {name: as_json(result[name]).decode() for name in ("classes", "warnings") if name in result}
    if is_frame:
        parameters["content_type"] = "pd"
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


def _from_document(document: dict[str, Any]) -> tuple[InferenceRequest, list[np.ndarray | None]]:
    try:
        request = InferenceRequest.model_validate(document)
    except ValidationError as error:
        raise InvalidSetting(_explain(error)) from None
    inputs.check_shapes(request.inputs)
    arrays = []
    for tensor in request.inputs:
        if tensor.binary_size is not None and tensor.data is not None:
            raise InvalidData(f"{tensors.named(tensor)} has both data and a binary_data_size. Remove one of them.")
        arrays.append(tensors.from_json(tensor) if tensor.binary_size is None else None)
        tensor.data = None  # The array alone is held on to.
    return request, arrays


def _explain(error: ValidationError) -> str:
    first = error.errors(include_url=False)[0]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"]).removeprefix(".")
    if first["type"] == "missing":
        return f"The request's {place} is missing. {REMEDY}"
    if first["type"] == "none_required":
        return f"The request's {place} is for an extension that this server does not have. Remove it."
    wanted = "be an object" if first["type"] == "model_type" else first["msg"].split("should ", 1)[-1]
    wanted = wanted.replace(" after validation", "").removeprefix("Value error, ")
    return f"The request's {place} cannot be {spelled(first['input'])}. It should {wanted}."


def _all_arrays(parsed: Parsed) -> list[np.ndarray]:
    binary, declared = parsed.binary, sum(tensor.binary_size or 0 for tensor in parsed.request.inputs)
    if declared != len(binary):
        raise InvalidData(
            f"The inputs' binary_data_size comes to {spelled(declared)} bytes, but {len(binary):,} follow the JSON. "
            f"Send each binary input's bytes after it, in order, and its length in the header {JSON_LENGTH}."
        )
    arrays, end = [], 0
    for tensor, array in zip(parsed.request.inputs, parsed.arrays, strict=True):
        start, end = end, end + (tensor.binary_size or 0)
        arrays.append(tensors.from_bytes(tensor, binary[start:end]) if array is None else array)
    return arrays
