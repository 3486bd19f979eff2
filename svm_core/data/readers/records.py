"""JSON records, rows or strings as columns. Values keep their JSON types."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from svm_core.data.json_rows import columns_of, flat_records
from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents
from svm_core.data.readers.json_frames import frame_of
from svm_core.data.readers.json_items import batches
from svm_core.data.readers.numbers import LARGEST_EXACT_INTEGER, are_ordinary
from svm_core.data.readers.source import Source
from svm_core.data.readers.typed import WITHIN_RANGE, TypedColumns, Unreadable
from svm_core.data.table import LARGEST_VALUE, MISSING, is_number, objects
from svm_core.errors import InvalidData

_SHAPES: dict[type, str] = {dict: "a record", list: "a list", str: "a string"}
_NUMBERS = {float, int, type(None)}
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_HALF_A_PAIR = "holds half of a Unicode surrogate pair. Correct its `\\u` escape"


class RecordsReader:
    def __init__(self, source: Source) -> None:
        self._source, self._typed = source, TypedColumns()
        # In order of first appearance: a record's keys, or a row's positions.
        self._keys: dict[Any, None] = {}
        # The rows of a table that is one object have no lines of their own, so their places are their numbers.
        self._has_lines = True

    def __call__(self) -> Iterator[Contents]:
        shape, names, origin, n_rows, filled = None, None, "untyped", 0, 0
        for items, places, is_document in batches(self._source):
            if is_document and (frame := frame_of(items[0], self._source.hints)):
                items, names = frame
                places, self._has_lines = np.arange(len(items)), False
                origin = "typed" if names is not None or (items and isinstance(items[0], dict)) else origin
            if shape is None and items and (shape := type(items[0])) in (list, tuple):
                self._keys = dict.fromkeys(range(len(names or items[0])))
                if names is None and self._is_header(items[0]):
                    names, items, places = list(map(str, items[0])), items[1:], places[1:]
            if items:
                items = self._checked(items, shape, places)
                n_rows, filled = n_rows + len(items), filled + sum(map(len, items))
                limits.check_filled(n_rows, len(self._keys), filled, self._at(places[-1]))
                yield from self._chunks(items, places, list(self._keys) if shape is dict else names, origin)

    def _at(self, place: int) -> str:
        return f"on line {place}" if self._has_lines else f"in row {place}"

    def _is_header(self, row: list[Any]) -> bool:
        if self._source.options.header is not None:
            return self._source.options.header
        return all(isinstance(cell, str) for cell in row) and self._source.hints.matches(row)

    def _checked(self, items: list[Any], shape: Any, places: np.ndarray) -> list[Any]:
        """As flat records or as rows, whose keys are then known."""
        if set(map(type, items)) != {shape}:
            row = next(row for row, item in enumerate(items) if type(item) is not shape)
            raise InvalidData(
                f"The item {self._at(places[row])} is not {_SHAPES.get(shape, 'a row')}. "
                "Send only records, only lists of cells, or only strings."
            )
        if shape is str:
            items, self._keys = list(zip(items)), {0: None}
        elif shape is dict:
            items = flat_records(items)
            if not self._keys.keys() >= set().union(*items):
                self._keys.update(dict.fromkeys(chain.from_iterable(items)))
        elif set(map(len, items)) != {len(self._keys)}:
            row = next(row for row, item in enumerate(items) if len(item) != len(self._keys))
            raise InvalidData(
                f"The row {self._at(places[row])} has {len(items[row])} cells, but the table has "
                f"{len(self._keys)} columns. Give every row the same columns."
            )
        limits.check_width(len(self._keys))
        if not self._keys:
            raise InvalidData(f"The item {self._at(places[0])} is empty. Give it at least one column.")
        return items

    def _chunks(self, items: list[Any], places: np.ndarray, names: list[str] | None, origin: str) -> Iterator[Contents]:
        if names and _SURROGATE.search("".join(names)):
            raise InvalidData(f"A column's name {_HALF_A_PAIR}.")
        self._typed.declare(names, len(self._keys), self._source.hints)
        for start in range(0, len(items), step := limits.rows_per_chunk(len(self._keys))):
            part, own = items[start : start + step], places[start : start + step]
            columns = columns_of(part, self._keys) if isinstance(part[0], dict) else zip(*part, strict=True)
            read, lines = partial(self._column, own), own if self._has_lines else None
            yield Contents(self._typed.table(range(len(part)), columns, read, lines=lines, origin=origin))

    def _column(self, places: np.ndarray, cells: Sequence[Any], position: int) -> np.ndarray:
        kinds = set(map(type, cells))
        if position not in self._typed.exact and (numbers := _as_numbers(cells, kinds)) is not None:
            return numbers
        self._typed.exact.add(position)
        if not kinds <= {str, type(None)} or not all(map(str.isascii, filter(None, cells))):
            for row, fault in _faults(cells):
                raise Unreadable(f"of the item {self._at(places[row])} {fault}")
        return objects(cells)


def _faults(cells: Sequence[Any]) -> Iterator[tuple[int, str]]:
    for row, cell in enumerate(cells):
        if isinstance(cell, list | dict):
            yield row, "holds several values. Give each cell one number or string"
        elif isinstance(cell, int | float) and not abs(cell) <= LARGEST_VALUE:
            yield row, f"is {cell!r:.20}. {WITHIN_RANGE}"
        elif isinstance(cell, str) and _SURROGATE.search(cell):
            yield row, _HALF_A_PAIR


def _as_numbers(cells: Sequence[Any], kinds: set[type]) -> np.ndarray | None:
    """None if a cell is neither empty nor a number that a float holds."""
    if str in kinds and all(cell.strip() in MISSING for cell in cells if type(cell) is str):
        cells, kinds = [None if type(cell) is str else cell for cell in cells], kinds - {str}
    if not kinds <= _NUMBERS:
        return None
    try:
        numbers = np.array(cells, np.float64)
    except OverflowError:
        return None
    large = () if are_ordinary(numbers) else np.flatnonzero(np.abs(numbers) >= LARGEST_EXACT_INTEGER).tolist()
    return numbers if all(type(cells[row]) is float and is_number(cells[row]) for row in large) else None
