"""A request's parsed JSON as a `Table`: rows, records or strings."""

import struct
from collections.abc import Iterable, Iterator
from itertools import chain, repeat, starmap
from typing import Any

import numpy as np

from svm_core.data.table import LARGEST_VALUE, Table, objects, spelled, within_range
from svm_core.errors import InvalidData

_MOST_ABSENT_KEYS = 20_000_000
# Of a nested object's path. Every key inside repeats it, so a short text could otherwise give gigabytes of names.
_LONGEST_PREFIX = 200


def table_from_rows(features: Any) -> Table:
    """From parsed JSON: a list of rows, of records or of strings."""
    if not isinstance(features, list) or not features:
        raise InvalidData(f"features has no rows: it is {spelled(features)}. Send a list such as [[1, 2], [3, 4]].")
    if isinstance(features[0], dict):
        return _from_records(features)
    if isinstance(features[0], str | None):
        for row, text in enumerate(features):
            if not isinstance(text, str | None):
                raise InvalidData(
                    f"features row {row} is {spelled(text)}, but row 0 is "
                    f"{'null' if features[0] is None else 'a string'}. Send only strings, or only lists."
                )
        return Table((objects(features),))
    width = len(features[0]) if isinstance(features[0], list) else 0
    try:
        # Twice as fast as numpy, and it takes neither "1" nor null for a number.
        packed = bytearray().join(starmap(struct.Struct(f"{width or 1}d").pack, features))
    except (struct.error, TypeError, OverflowError):
        return _from_mixed_rows(features, width)
    cells = np.frombuffer(packed).reshape(len(features), -1)
    return Table(cells) if within_range(cells) else _from_mixed_rows(features, width)


def flat_records(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """`{"a": {"b": 1}}` becomes `{"a.b": 1}`."""
    if dict not in set(map(type, chain.from_iterable(map(dict.values, records)))):
        return records
    return [dict(_flat_items(record, "")) for record in records]


def columns_of(records: list[dict[str, Any]], keys: Iterable[str]) -> Iterator[list[Any]]:
    """None where a record lacks the key."""
    return (list(map(dict.get, records, repeat(key))) for key in keys)


def _flat_items(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if type(value) is dict and len(inner := f"{prefix}{key}.") <= _LONGEST_PREFIX:
            yield from _flat_items(value, inner)
        else:
            yield f"{prefix}{key}", value


def _from_mixed_rows(features: list[Any], width: int) -> Table:
    for row, cells in enumerate(features):
        if not isinstance(cells, list) or not cells:
            raise InvalidData(
                f"features row {row} is {spelled(cells)}. Each row must be a list of cells, "
                "even if there is one row or one column: [[1, 2]] or [[1], [2]]."
            )
        if len(cells) != width:
            raise InvalidData(
                f"features row {row} has {len(cells)} columns, but row 0 has {width}. Give every row the same columns."
            )
    return _with_finite_numbers(Table(tuple(map(objects, zip(*features, strict=True)))))


def _from_records(records: list[Any]) -> Table:
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InvalidData(f"features row {row} is {spelled(record)}, but row 0 is a record. Send only records.")
    records = flat_records(records)
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if not names:
        raise InvalidData('features row 0 has no columns. Send records such as {"age": 31, "job": "cook"}.')
    if len(names) * len(records) - sum(map(len, records)) > _MOST_ABSENT_KEYS:
        raise InvalidData(
            f"The {len(records):,} records use {len(names):,} different keys, and lack more than "
            f"{_MOST_ABSENT_KEYS:,} cells between them. Give them the same keys, or send LIBSVM text."
        )
    columns = tuple(map(objects, columns_of(records, names)))
    return _with_finite_numbers(Table(columns, names))


def _with_finite_numbers(table: Table) -> Table:
    for position, column in enumerate(table.cells):
        for row, cell in enumerate(column.tolist()):
            if type(cell) in (float, int) and not abs(cell) <= LARGEST_VALUE:
                raise InvalidData(
                    f"features {table.place(row, position)} is {spelled(cell)}. Replace it with a finite "
                    f"number, within ±{LARGEST_VALUE:g}, or with null for an empty cell."
                )
    return table
