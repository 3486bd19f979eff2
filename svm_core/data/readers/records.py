"""JSON records, rows or strings as columns. Values keep their JSON types."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Hints, cells_of
from svm_core.data.readers.json_frames import frame_of
from svm_core.data.readers.json_items import batches
from svm_core.data.readers.numbers import LARGEST_EXACT_INTEGER, are_ordinary
from svm_core.data.readers.source import Source
from svm_core.data.table import LARGEST_VALUE, MISSING, Origin, Table, columns_of, flat_records, is_number, objects
from svm_core.errors import InvalidData

_SHAPES: dict[type, str] = {dict: "a record", list: "a list", str: "a string"}
_NUMBERS = {float, int, type(None)}
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class RecordsReader:
    def __init__(self, source: Source, header: bool | None, hints: Hints) -> None:
        self._source, self._header, self._hints = source, header, hints
        # In order of first appearance: a record's keys, or a row's positions.
        self._keys: dict[Any, None] = {}
        self._text: set[int] = set()
        self._unreadable: dict[int, str] = {}
        self._origin: Origin = "untyped"
        # The rows of a table that is one object have no lines of their own, so their places are their numbers.
        self._has_lines = True

    def __call__(self) -> Iterator[Contents]:
        shape, names, rows, present = None, None, 0, 0
        for items, places, is_document in batches(self._source):
            if is_document and (frame := frame_of(items[0], self._hints)):
                items, names = frame
                places, self._has_lines = np.arange(len(items)), False
                if names is not None or (items and isinstance(items[0], dict)):
                    self._origin = "typed"
            if shape is None and items:
                shape = type(items[0])
                if shape in (list, tuple):
                    self._keys = dict.fromkeys(range(len(names or items[0])))
                    if names is None and self._is_header(items[0]):
                        names, items, places = list(map(str, items[0])), items[1:], places[1:]
            if not items:
                continue
            items = self._checked(items, shape, places)
            rows, present = rows + len(items), present + sum(map(len, items))
            if rows * len(self._keys) > 100 * present + limits.MOST_ABSENT_KEYS:
                raise InvalidData(
                    f"The records up to the one {self._at(places[-1])} use {len(self._keys):,} keys, and each "
                    "lacks nearly all. Give them the same keys, or send LIBSVM text."
                )
            step = limits.rows_per_chunk(len(self._keys))
            for start in range(0, len(items), step):
                given = list(self._keys) if shape is dict else names
                yield self._chunk(items[start : start + step], places[start : start + step], given)

    def _at(self, place: int) -> str:
        return f"on line {place}" if self._has_lines else f"in row {place}"

    def _is_header(self, row: list[Any]) -> bool:
        if self._header is not None:
            return self._header
        return all(isinstance(cell, str) for cell in row) and self._hints.matches(row)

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

    def _chunk(self, items: list[Any], places: np.ndarray, given: list[str] | None) -> Contents:
        if given and _SURROGATE.search("".join(given)):
            raise InvalidData("A column's name holds half of a Unicode surrogate pair. Correct its `\\u` escape.")
        names = None if given is None else self._hints.distinct_names(given)
        self._text |= self._hints.text_columns(names, len(self._keys))
        by_column = columns_of(items, self._keys) if isinstance(items[0], dict) else zip(*items, strict=True)
        columns = [
            self._column(cells, at, names[at] if names else f"x{at}", places) for at, cells in enumerate(by_column)
        ]
        lines, unreadable = places if self._has_lines else None, dict(self._unreadable)
        return Contents(Table(cells_of(columns), names, lines, origin=self._origin, unreadable=unreadable))

    def _column(self, cells: Sequence[Any], at: int, name: str, places: np.ndarray) -> np.ndarray:
        kinds = set(map(type, cells))
        if at not in self._text and (numbers := _as_numbers(cells, kinds)) is not None:
            return numbers
        self._text.add(at)
        if at not in self._unreadable and (found := _first_fault(cells, kinds)):
            self._unreadable[at] = f"Column {name!r:.60} of the item {self._at(places[found[0]])} {found[1]}."
        return np.full(len(cells), None) if at in self._unreadable else objects(cells)


def _first_fault(cells: Sequence[Any], kinds: set[type]) -> tuple[int, str] | None:
    if kinds <= {str, type(None)} and all(map(str.isascii, filter(None, cells))):
        return None
    for row, cell in enumerate(cells):
        if isinstance(cell, list | dict):
            return row, "holds several values. Give each cell one number or string, or list the column in ignore"
        if isinstance(cell, int | float) and not abs(cell) <= LARGEST_VALUE:
            return row, f"is {cell!r:.20}. Replace it with null, or a finite number within ±{LARGEST_VALUE:g}"
        if isinstance(cell, str) and _SURROGATE.search(cell):
            return row, "holds half of a Unicode surrogate pair. Correct its `\\u` escape"
    return None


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
