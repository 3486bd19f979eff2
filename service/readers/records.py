"""JSON: a list, or JSON Lines, of records, rows or strings. Items are parsed one by one, as they are read."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from service.readers import limits
from service.readers.contents import Contents, Hints, Reader, cells_of
from service.readers.header import distinct_names
from service.readers.numbers import LARGEST_EXACT_INTEGER
from service.readers.source import Source
from svm_core.errors import InvalidData
from svm_core.table import LARGEST_VALUE, MISSING, Table

_SPACE = re.compile(r"\s*")
_START = re.compile(r'\s*+(\{\s*+["}\']|\[\s*+([\[\]{"]|[-\d][-+.\deE]*+\s*+[,\]]|null|true|false|NaN))')
# What comes before the items: `[`, or `{"data": [`. One row of JSON Lines also starts with a bracket.
_LIST = re.compile(r'\s*+(\{\s*+"[^"]*+"\s*+:\s*+)?\[(?=\s*+[\[{])|\s*+\[(?=\s*+\])')
_STRINGS = re.compile(r'\s*+\[(?=\s*+")')
_ROW_PER_LINE = re.compile(r"\s*+\[.*\][ \t]*+\n\s*+\[")
_SHAPES = {dict: "a record", list: "a list", str: "a string"}


def is_json(start: str) -> bool:
    return bool(_START.match(start))


class _Items:
    """The items of a JSON text with their lines, holding only a window of it."""

    def __init__(self, source: Source) -> None:
        self._pieces = source.text(limits.CHUNK_CHARACTERS)
        self._decode = json.JSONDecoder(object_pairs_hook=self._record).raw_decode
        self._text, self._at, self._line = "", 0, 1
        self.characters = 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        self._extend()
        opening = _LIST.match(self._text)
        if not opening and not _ROW_PER_LINE.match(self._text):
            opening = _STRINGS.match(self._text)
        if not opening:
            while self._peek():
                yield self._line, self._item()
            return
        self._advance(opening.end())
        while self._peek() != "]":
            yield self._line, self._item()
            if self._peek() != "]":
                self._expect(",")
        self._expect("]")
        if "{" in opening[0]:
            self._expect("}")
        self._expect("")

    def _extend(self) -> bool:
        piece = next(self._pieces, "")
        self._text, self._at = self._text[self._at :] + piece, 0
        return bool(piece)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self.characters += to - self._at
        self._at = to

    def _peek(self) -> str:
        while space := _SPACE.match(self._text, self._at):
            self._advance(space.end())
            if self._at < len(self._text) or not self._extend():
                break
        return self._text[self._at : self._at + 1]

    def _expect(self, mark: str) -> None:
        if (found := self._peek()) != mark:
            self._refuse(f"expected {mark or 'the end'!r} but found {found or 'the end'!r}")
        self._at += 1

    def _item(self) -> Any:
        while True:
            try:
                item, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # The window may end inside the item.
                line = self._line + self._text.count("\n", self._at, error.pos)
                if len(self._text) - self._at > limits.LONGEST_LINE or not self._extend():
                    self._line = line
                    self._refuse(error.msg.lower().removesuffix(" at").removesuffix(" starting"))
            except RecursionError:
                _refuse_depth(self._line)
            except InvalidData:
                raise
            except ValueError:
                self._refuse("a number has thousands of digits")
            else:
                self._advance(end)
                return item

    def _record(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            keys = iter(record)
            self._refuse(
                f"the key {next(key for key, _ in pairs if key != next(keys, None))!r:.60} is repeated"
            )
        return record

    def _refuse(self, fault: str) -> NoReturn:
        raise InvalidData(
            f"The JSON cannot be read at line {self._line}: {fault}. Send a list of records, such as "
            f'[{{"age": 31, "job": "cook"}}], or one record a line, '
            f"each within {limits.LONGEST_LINE:,} characters."
        ) from None


class _Records:
    def __init__(self, source: Source, header: bool | None, hints: Hints) -> None:
        self._source, self._header, self._hints = source, header, hints
        # In order of first appearance: a record's keys, or a row's positions.
        self._keys: dict[Any, None] = {}
        self._text: set[int] = set()

    def __call__(self) -> Iterator[Contents]:
        items = _Items(self._source)
        records: list[Any] = []
        lines: list[int] = []
        shape, names = None, None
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
            full = len(records) >= limits.rows_per_chunk(len(self._keys))
            if full or items.characters > limits.CHUNK_CHARACTERS:
                yield self._chunk(records, lines, list(self._keys) if shape is dict else names)
                records, lines, items.characters = [], [], 0
        if records:
            yield self._chunk(records, lines, list(self._keys) if shape is dict else names)

    def _is_header(self, row: list[Any]) -> bool:
        if self._header is not None:
            return self._header
        return all(isinstance(cell, str) for cell in row) and self._hints.matches(row) > 0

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
            raise InvalidData(
                "A column's name holds half of a Unicode surrogate pair. Correct its `\\u` escape."
            )
        names = None if given is None else distinct_names([name.strip() for name in given])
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


def records_reader(source: Source, header: bool | None, hints: Hints) -> Reader:
    return _Records(source, header, hints)


def _flattened(
    record: dict[str, Any], line: int, prefix: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    if depth > limits.DEEPEST_JSON:
        _refuse_depth(line)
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


def _refuse_depth(line: int) -> NoReturn:
    raise InvalidData(
        f"The item on line {line} is nested more than {limits.DEEPEST_JSON} deep, which is the limit. "
        "Send flat records."
    ) from None
