"""Whether a JSON request is light enough for the event loop. Its shape tells, and its size alone does not."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import orjson

from service.work.documents import Checked, read_json

# A body or an answer over this size takes its turn at a child, and needs room in memory.
LARGE_BYTES = 2**23
# Too few for any shape to matter, so the commonest request is spared the checks.
ALWAYS_LIGHT_BYTES = 2**10
# A few milliseconds of parsing, if it is a matrix of numbers.
MOST_MATRIX_BYTES = 2**20
MOST_MATRIX_ROWS = MOST_MATRIX_COLUMNS = 20_000
# Any other table is read a cell at a time, in Python, and each column has a cost of its own.
MOST_TABLE_BYTES = 2**16
MOST_TABLE_CELLS, MOST_TABLE_COLUMNS = 10_000, 250
# Training looks closely at every column.
MOST_TRAINING_BYTES, MOST_TRAINING_COLUMNS = 2**15, 50
MOST_TRAINING_TEXT_BYTES = 2**13
MOST_SETTING_BYTES = 2**10


def holds_a_matrix(body: bytes) -> bool:
    """Whether it is nearly all `features`, with no string, record or null among them.

    It searches for single bytes, which costs next to nothing beside parsing.
    """
    name = b'"features"'
    start = body.find(name, 0, MOST_SETTING_BYTES) + len(name)
    if start < len(name) or len(body) > MOST_MATRIX_BYTES:
        return False
    end = body.find(b'"', start) % (len(body) + 1)
    is_closed = body[max(start, end - 100) : end].rstrip(b" \t\r\n,}").endswith(b"]")
    is_plain = body.find(b"n", start, end) == body.find(b"{", start, end) == -1
    return is_closed and is_plain and len(body) - end <= MOST_SETTING_BYTES


def read_if_light(body: bytes, check: Callable[[dict[str, Any]], Checked]) -> Checked | None:
    """As `read_json`, for rows to predict. None, and soon, if they would hold up the event loop."""
    if len(body) <= ALWAYS_LIGHT_BYTES:
        return read_json(body, check)
    if len(body) > MOST_TABLE_BYTES and not holds_a_matrix(body):
        return None
    return read_json(body, lambda document: check(document) if _is_light(body, document.get("features")) else None)


def _is_light(body: bytes, rows: Any) -> bool:
    if len(body) <= MOST_TABLE_BYTES and _is_light_table(body, rows):
        return True
    if not (isinstance(rows, list) and rows and isinstance(rows[0], list)):
        return False
    return len(rows) <= MOST_MATRIX_ROWS and len(rows[0]) <= MOST_MATRIX_COLUMNS and holds_a_matrix(body)


def _is_light_table(body: bytes, rows: Any, most_columns: int = MOST_TABLE_COLUMNS) -> bool:
    """Of parsed JSON, from a small body. What is no table is soon refused."""
    if not isinstance(rows, list) or not rows:
        return True
    width = len(rows[0]) if isinstance(rows[0], list | dict) else 1
    if isinstance(rows[0], dict) and _may_nest(body, rows):
        width = body.count(b":")
    elif len(rows) > 1 and isinstance(rows[0], dict):  # Each key of any record makes a column.
        with suppress(TypeError):  # Not all are records.
            width = len(set().union(*rows))
    return width <= most_columns and len(rows) * width <= MOST_TABLE_CELLS


def _may_nest(body: bytes, records: list[Any]) -> bool:
    """Each key of a record within a record makes a column too. Only a record, or a text, adds a brace."""
    return body.count(b"{") > 1 + len(records)


def is_light_training(body: bytes) -> bool:
    if len(body) > MOST_TRAINING_BYTES:
        return False
    try:
        document = orjson.loads(body)
        rows, _ = document.pop("features"), document.pop("labels", None)
        few_settings = len(orjson.dumps(document)) <= MOST_SETTING_BYTES
    except (ValueError, TypeError, KeyError, AttributeError):  # A fault, or NaN, which a second parser reads.
        return False
    # A search has each of its cells checked; rows to validate on are a second table.
    is_plain = few_settings and not document.get("search") and not isinstance(document.get("validation"), dict)
    first = rows[0] if isinstance(rows, list) and rows else None
    starts_with_numbers = isinstance(first, list) and not any(isinstance(cell, str) for cell in first)
    is_small = len(body) <= MOST_TRAINING_TEXT_BYTES or starts_with_numbers
    return is_plain and is_small and _is_light_table(body, rows, MOST_TRAINING_COLUMNS)
