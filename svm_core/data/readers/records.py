"""JSON records, rows or strings as columns. Values keep their JSON types."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Hints, cells_of
from svm_core.data.readers.floats import Infinities
from svm_core.data.readers.header import distinct_names
from svm_core.data.readers.json_frames import frame_of
from svm_core.data.readers.json_items import INFINITY, batches
from svm_core.data.readers.numbers import LARGEST_EXACT_INTEGER
from svm_core.data.readers.source import Source
from svm_core.data.table import LARGEST_VALUE, MISSING, Table, objects
from svm_core.errors import InvalidData

_SHAPES: dict[type, str] = {dict: "a record", list: "a list", str: "a string"}
_NUMBERS = {float, int, type(None)}
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class _Places:
    """Where each of some rows is. Those of a table that is one object have no lines of their own."""

    def __init__(self, lines: np.ndarray | None, first_row: int) -> None:
        self.lines, self._first_row = lines, first_row

    def __call__(self, row: int) -> str:
        return f"in row {self._first_row + row}" if self.lines is None else f"on line {self.lines[row]}"

    def within(self, start: int, stop: int | None = None) -> "_Places":
        return _Places(None if self.lines is None else self.lines[start:stop], self._first_row + start)


class RecordsReader:
    def __init__(self, source: Source, header: bool | None, hints: Hints) -> None:
        self._source, self._header, self._hints = source, header, hints
        # In order of first appearance: a record's keys, or a row's positions.
        self._keys: dict[Any, None] = {}
        self._text: set[int] = set()
        self._unreadable: dict[int, str] = {}
        self._infinities = Infinities()

    def __call__(self) -> Iterator[Contents]:
        self._infinities.start_pass()
        shape, names, rows, present = None, None, 0, 0
        for items, lines, is_document in batches(self._source):
            places = _Places(lines, rows)
            if is_document and (frame := frame_of(items[0], self._hints)):
                items, names = frame
                named = names is not None or (items and isinstance(items[0], dict))
                # Lines mark a table as a file's, whose last column is the default target.
                places = _Places(None if named else lines.repeat(len(items)), 0)
            if shape is None and items:
                shape = type(items[0])
                if shape in (list, tuple):
                    self._keys = dict.fromkeys(range(len(names or items[0])))
                    if names is None and self._is_header(items[0]):
                        names, items, places = list(map(str, items[0])), items[1:], places.within(1)
            if not items:
                continue
            items = self._checked(items, shape, places)
            rows, present = rows + len(items), present + sum(map(len, items))
            if rows * len(self._keys) > 100 * present + limits.MOST_ABSENT_KEYS:
                raise InvalidData(
                    f"The records up to the one {places(len(items) - 1)} use {len(self._keys):,} keys, and each "
                    "lacks nearly all. Give them the same keys, or send LIBSVM text."
                )
            step = limits.rows_per_chunk(len(self._keys))
            for start in range(0, len(items), step):
                given = list(self._keys) if shape is dict else names
                yield self._chunk(items[start : start + step], places.within(start, start + step), given)

    def _is_header(self, row: list[Any]) -> bool:
        if self._header is not None:
            return self._header
        return all(isinstance(cell, str) for cell in row) and self._hints.matches(row)

    def _checked(self, items: list[Any], shape: Any, place: _Places) -> list[Any]:
        """As flat records or as rows, whose keys are then known."""
        if set(map(type, items)) != {shape}:
            row = next(row for row, item in enumerate(items) if type(item) is not shape)
            raise InvalidData(
                f"The item {place(row)} is not {_SHAPES.get(shape, 'a row')}. "
                "Send only records, only lists of cells, or only strings."
            )
        if shape is str:
            items, self._keys = list(zip(items)), {0: None}
        elif shape is dict:
            if dict in set(map(type, chain.from_iterable(map(dict.values, items)))):
                items = [_flattened(record, "", {}) for record in items]
            if not self._keys.keys() >= set().union(*items):
                self._keys.update(dict.fromkeys(chain.from_iterable(items)))
        elif set(map(len, items)) != {len(self._keys)}:
            row = next(row for row, item in enumerate(items) if len(item) != len(self._keys))
            raise InvalidData(
                f"The row {place(row)} has {len(items[row])} cells, but the table has {len(self._keys)} columns. "
                "Give every row the same columns."
            )
        limits.check_width(len(self._keys))
        if not self._keys:
            raise InvalidData(f"The item {place(0)} is empty. Give it at least one column.")
        return items

    def _chunk(self, items: list[Any], places: _Places, given: list[str] | None) -> Contents:
        if given and _SURROGATE.search("".join(given)):
            raise InvalidData("A column's name holds half of a Unicode surrogate pair. Correct its `\\u` escape.")
        names = None if given is None else distinct_names(given)
        self._text |= self._hints.text_columns(names, len(self._keys))
        by_column: Iterator[Sequence[Any]]
        if isinstance(items[0], dict):
            by_column = (list(map(dict.get, items, repeat(key))) for key in self._keys)
        else:
            by_column = zip(*items, strict=True)
        columns = [
            self._column(cells, at, names[at] if names else f"x{at}", places) for at, cells in enumerate(by_column)
        ]
        guesses, unreadable = self._infinities.guesses, dict(self._unreadable)
        return Contents(Table(cells_of(columns), names, places.lines, guesses=guesses, unreadable=unreadable))

    def _column(self, cells: Sequence[Any], at: int, name: str, place: _Places) -> np.ndarray:
        kinds = set(map(type, cells))
        if at not in self._text and kinds <= _NUMBERS and (numbers := _as_ordinary_numbers(cells)) is not None:
            return numbers
        if float in kinds and (count := sum(cell is INFINITY for cell in cells)):
            self._infinities.add(name, count)
            cells = [None if cell is INFINITY else cell for cell in cells]
        if at not in self._unreadable and (found := _first_fault(cells, kinds)):
            self._unreadable[at] = f"Column {name!r:.60} of the item {place(found[0])} {found[1]}."
            self._text.add(at)
        if at in self._unreadable:
            return np.full(len(cells), None)
        if at not in self._text and (numbers := _as_numbers(cells)) is not None:
            return numbers
        self._text.add(at)
        return objects(cells)


def _flattened(record: dict[str, Any], prefix: str, flat: dict[str, Any]) -> dict[str, Any]:
    for key, value in record.items():
        if type(value) is dict:
            _flattened(value, f"{prefix}{key}.", flat)
        else:
            flat[prefix + key] = value
    return flat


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


def _as_ordinary_numbers(cells: Sequence[Any]) -> np.ndarray | None:
    """All at once, if none is so large that it needs a closer look."""
    try:
        numbers = np.array(cells, np.float64)
    except OverflowError:
        return None
    return None if (np.abs(numbers) >= LARGEST_EXACT_INTEGER).any() else numbers


def _as_numbers(cells: Sequence[Any]) -> np.ndarray | None:
    numbers = []
    for cell in cells:
        if type(cell) is float or (type(cell) is int and abs(cell) < LARGEST_EXACT_INTEGER):
            numbers.append(cell)
        elif cell is None or (type(cell) is str and cell.strip() in MISSING):
            numbers.append(np.nan)
        else:
            return None
    return np.array(numbers, dtype=np.float64)
