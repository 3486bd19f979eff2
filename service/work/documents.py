"""A JSON request's bytes, parsed and checked."""

import codecs
import gc
import json
from collections.abc import Callable
from typing import Any, TypeVar

import orjson

from service.errors import InvalidJson

Checked = TypeVar("Checked")

REMEDY = 'Send {"features": [[…], …], …} in UTF-8, or a file with its settings in the query.'


def read_json(body: bytes, check: Callable[[dict[str, Any]], Checked]) -> Checked:
    body = body.removeprefix(codecs.BOM_UTF8)
    gc.disable()  # Rows hold no cycles, and searching them for some adds half to the time.
    try:
        try:
            document = orjson.loads(body)
        except orjson.JSONDecodeError as error:
            _locate_non_finite_number(body, check)
            raise InvalidJson(
                f"The body is not valid JSON: {error.msg} (line {error.lineno}, column {error.colno}). " + REMEDY
            ) from None
        if not isinstance(document, dict):
            raise InvalidJson(f"The body is not a JSON object. {REMEDY}")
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
