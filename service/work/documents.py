"""A JSON request's bytes, parsed and checked."""

import codecs
import gc
import json
from collections.abc import Callable
from typing import Any, TypeVar

import orjson

from service.errors import InvalidJson
from service.schemas import LabelledRows
from svm_core.data.readers import Contents
from svm_core.params import FileOptions, Settings, parse_settings
from svm_core.workflows.rows import table_from_json

Checked = TypeVar("Checked")

REMEDY = 'Send {"features": [[…], …], …} in UTF-8, or a file with its settings in the query.'


def read_json(
    body: bytes, check: Callable[[dict[str, Any]], Checked], remedy: str = REMEDY, *, allow_nan: bool = False
) -> Checked:
    body = body.removeprefix(codecs.BOM_UTF8)
    gc.disable()  # Rows hold no cycles, and searching them for some adds half to the time.
    try:
        try:
            document = orjson.loads(body)
        except orjson.JSONDecodeError as error:
            if isinstance(lenient := _read_leniently(body), dict):
                checked = check(lenient)
                if allow_nan:
                    return checked
            raise InvalidJson(
                f"The body is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno}). {remedy}"
            ) from None
        if not isinstance(document, dict):
            raise InvalidJson(f"The body is not a JSON object. {remedy}")
        return check(document)
    except RecursionError:
        raise InvalidJson(f"The body nests too deeply. {remedy}") from None
    finally:
        gc.enable()


def read_settings(body: bytes, schema: type[Settings], remedy: str = REMEDY) -> Settings:
    return read_json(body, lambda document: parse_settings(schema, document), remedy)


def from_json(rows: LabelledRows, options: FileOptions) -> Contents:
    labels: Any = rows.labels  # A list, which the core takes as it does an array.
    return Contents(table_from_json(rows.features, options), labels)


def _read_leniently(body: bytes) -> Any:
    """orjson stops at NaN or 1e999. Python's parser reads on, so that a check can name the cell."""
    try:
        return json.loads(body)
    except ValueError:
        return None
