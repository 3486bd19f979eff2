"""A request's bytes, turned into checked input for the core."""

import codecs
import gc
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from service.errors import InvalidJson
from service.schemas import PredictRequest, Tags, TrainRequest
from svm_core.dataset import Dataset, make_dataset
from svm_core.errors import InvalidSetting
from svm_core.params import Extra, Params, parse_settings
from svm_core.table import Table, table_from_rows

Checked = TypeVar("Checked")


@dataclass(frozen=True)
class TrainOrder:
    """A training request without its rows."""

    params: Params
    tags: Tags
    wait: float


@dataclass(frozen=True)
class Question:
    model_id: str
    table: Table
    include: tuple[Extra, ...]


def read_training(body: bytes, max_seconds: float) -> tuple[TrainOrder, Dataset]:
    def check(document: dict[str, Any]) -> tuple[TrainOrder, Dataset]:
        request = parse_settings(TrainRequest, document)
        params = _params_of(request, max_seconds)
        table = table_from_rows(request.features)
        dataset = make_dataset(table, request.labels, request.sample_weight, params)
        return TrainOrder(params, request.tags, request.wait), dataset

    return _read_json(body, check)


def check_training(body: bytes, max_seconds: float) -> TrainOrder:
    return read_training(body, max_seconds)[0]


def read_question(body: bytes) -> Question:
    return _read_json(body, _check_question)


def _check_question(document: dict[str, Any]) -> Question:
    request = parse_settings(PredictRequest, document)
    return Question(request.model_id, table_from_rows(request.features), request.include)


def _params_of(request: TrainRequest, max_seconds: float) -> Params:
    time_limit = request.time_limit or max_seconds
    if time_limit > max_seconds:
        raise InvalidSetting(
            f"'time_limit' cannot be {time_limit:g}: this server allows {max_seconds:g} seconds. "
            "Lower it, or raise the server's SVM_MAX_TRAINING_SECONDS."
        )
    given = {name: getattr(request, name) for name in request.model_fields_set & Params.model_fields.keys() - {"sample_weight"}}
    return parse_settings(Params, given | {"time_limit": time_limit})


def _read_json(body: bytes, check: Callable[[dict[str, Any]], Checked]) -> Checked:
    body = body.removeprefix(codecs.BOM_UTF8)
    gc.disable()  # Rows hold no cycles, and searching them for some adds half to the time.
    try:
        try:
            document = orjson.loads(body)
        except orjson.JSONDecodeError as error:
            _locate_non_finite_number(body, check)
            raise InvalidJson(
                f"The body is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno}). "
                "Send one JSON object, in UTF-8."
            ) from None
        if not isinstance(document, dict):
            raise InvalidJson('The body is not a JSON object. Send {"features": [[…], …], …}.')
        return check(document)
    except RecursionError:
        raise InvalidJson("The body nests too deeply. Send 'features' as a list of rows.") from None
    finally:
        gc.enable()


def _locate_non_finite_number(body: bytes, check: Callable[[dict[str, Any]], object]) -> None:
    """orjson stops at NaN or 1e999. Python's parser reads on, so that `check` can name the cell."""
    try:
        document = json.loads(body)
    except ValueError:
        return
    if isinstance(document, dict):
        check(document)
