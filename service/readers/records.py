"""JSON records, rows or strings as columns. Values keep their JSON types."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from service.readers import limits
from service.readers.contents import Contents, Hints, cells_of
from service.readers.header import distinct_names
from service.readers.json_items import Items, refuse_depth
from service.readers.numbers import LARGEST_EXACT_INTEGER
from service.readers.source import Source
from svm_core.errors import InvalidData
from svm_core.table import LARGEST_VALUE, MISSING, Table

_SHAPES: dict[type, str] = {dict: "a record", list: "a list", str: "a string"}


class RecordsReader:
    def __init__(self, source: Source, header: bool | None, hints: Hints) -> None:
        self._source, self._header, self._hints = source, header, hints
        # In order of first appearance: a record's keys, or a row's positions.
        self._keys: dict[Any, None] = {}
        self._text: set[int] = set()

    def __call__(self) -> Iterator[Contents]:
        items = Items(self._source)
        records: list[Any] = []
        lines: list[int] = []
        shape, names, rows, present = None, None, 0, 0
        for line, item in items:
            if shape is None:
                shape = type(item)
                if shape is list:
                    self._keys = dict.fromkeys(range(len(item)))
                    if self._is_header(item):
                        names = [str(name) for name in item]
                        continue
            records.append(self._as_record(item, shape, line))
            lines.append(line)
            rows, present = rows + 1, present + len(records[-1])
            if rows * len(self._keys) > 100 * present + limits.MOST_ABSENT_KEYS:
                raise InvalidData(
                    f"The records up to line {line} use {len(self._keys):,} keys, and each lacks nearly all. "
                    "Give them the same keys, or send LIBSVM text."
                )
            full = len(records) >= limits.rows_per_chunk(len(self._keys))
            if full or items.characters > limits.CHUNK_CHARACTERS:
                yield self._chunk(records, lines, list(self._keys) if shape is dict else names)
                records, lines, items.characters = [], [], 0
        if records:
            yield self._chunk(records, lines, list(self._keys) if shape is dict else names)

    def _is_header(self, row: list[Any]) -> bool:
        if self._header is not None:
            return self._header
        return all(isinstance(cell, str) for cell in row) and self._hints.matches(row)

    def _as_record(self, item: Any, shape: type, line: int) -> dict[Any, Any]:
        if type(item) is not shape or shape not in _SHAPES:
            raise InvalidData(
                f"The item on line {line} is not {_SHAPES.get(shape, 'a row')}. "
                "Send only records, only lists of cells, or only strings."
            )
        if isinstance(item, list) and len(item) != len(self._keys):
            raise InvalidData(
                f"The row on line {line} has {len(item)} cells, but the first has {len(self._keys)}. "
                "Give every row the same columns."
            )
        record: dict[Any, Any]
        if not isinstance(item, dict):
            record = dict(enumerate(item if isinstance(item, list) else [item]))
        else:
            record = dict(_flattened(item, line)) if dict in map(type, item.values()) else item
        if not record.keys() <= self._keys.keys():
            self._keys.update(dict.fromkeys(record))
        limits.check_width(len(self._keys))
        return record

    def _chunk(self, records: list[Any], lines: list[int], given: list[str] | None) -> Contents:
        if not self._keys:
            raise InvalidData(f"The item on line {lines[0]} is empty. Give it at least one column.")
        if given and not _is_unicode("".join(given)):
            raise InvalidData("A column's name holds half of a Unicode surrogate pair. Correct its `\\u` escape.")
        names = None if given is None else distinct_names(given)
        self._text |= self._hints.text_columns(names, len(self._keys))
        columns = []
        for column, key in enumerate(self._keys):
            cells = [record.get(key) for record in records]
            _check_cells(cells, key, lines)
            numbers = None if column in self._text else _as_numbers(cells)
            if numbers is None:
                self._text.add(column)
            columns.append(np.array(cells, dtype=object) if numbers is None else numbers)
        return Contents(Table(cells_of(columns), names, np.array(lines)))


def _flattened(record: dict[str, Any], line: int, prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    if depth > limits.DEEPEST_JSON:
        refuse_depth(line)
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, line, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value


def _check_cells(cells: list[Any], key: str | int, lines: list[int]) -> None:
    for cell, line in zip(cells, lines, strict=True):
        if isinstance(cell, list | dict):
            fault = "holds several values. Give each cell one number or string"
        elif isinstance(cell, int | float) and not abs(cell) <= LARGEST_VALUE:
            fault = f"is {cell!r:.20}. Replace it with null, or a finite number within ±{LARGEST_VALUE:g}"
        elif isinstance(cell, str) and not _is_unicode(cell):
            fault = "holds half of a Unicode surrogate pair. Correct its `\\u` escape"
        else:
            continue
        raise InvalidData(f"Column {key!r:.60} of the item on line {line} {fault}.")


def _as_numbers(cells: list[Any]) -> np.ndarray | None:
    numbers = []
    for cell in cells:
        if type(cell) is float or (type(cell) is int and abs(cell) < LARGEST_EXACT_INTEGER):
            numbers.append(cell)
        elif cell is None or (type(cell) is str and cell.strip() in MISSING):
            numbers.append(np.nan)
        else:
            return None
    return np.array(numbers, dtype=np.float64)


def _is_unicode(text: str) -> bool:
    return text.isascii() or not re.search(r"[\ud800-\udfff]", text)
