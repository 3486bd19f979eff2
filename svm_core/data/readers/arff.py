"""Weka's ARFF: a header that declares each column, and then rows, in full or sparse."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain

import numpy as np
import polars as pl

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Hints, cells_of
from svm_core.data.readers.numbers import other_numbers, plain_numbers
from svm_core.data.readers.source import Source
from svm_core.data.table import Table
from svm_core.errors import InvalidData

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\{{|\w++)(.*)", re.IGNORECASE)
_COMMENT = re.compile(rf"({_QUOTED})|(?<!\S)%.*")
_CELL = re.compile(rf"(?:^|,)\s*+({_QUOTED}(?=\s*+(?:,|$))|[^,]*+)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]++")
_ENTRY = re.compile(rf"\s*+(\d{{1,9}})\s++({_QUOTED}|[^,]++)\s*+(?:,|$)")
_NEEDS_CARE = re.compile(r"""['"%{]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "{": "nominal",
    "string": "string",
    "date": "date",
}
# Java's letters for the parts of a date, the longer first.
_DATE_PARTS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M+": "%m", "d+": "%d", "H+": "%H", "h+": "%I", "m+": "%M",
    "s+": "%S", "S+": "%f", "a": "%p", "EEEE": "%A", "E+": "%a", "[XZ]+": "%z",
}  # fmt: skip
_DATE_PART = re.compile("|".join(["'[^']*'", *_DATE_PARTS]))


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    absent: str  # What a sparse row means by leaving it out.
    date_format: str | None = None


def is_arff(start: str) -> bool:
    return bool(_START.match(start))


class ArffReader:
    def __init__(self, source: Source, hints: Hints) -> None:
        self._source = source
        self._attributes, self._data_line = _read_header(source)
        self._names = hints.distinct_names([attribute.name for attribute in self._attributes])
        self._absent = [attribute.absent for attribute in self._attributes]
        self._is_text = np.array([attribute.kind != "number" for attribute in self._attributes])
        self._is_text[list(hints.text_columns(self._names, len(self._names)))] = True
        self._categories = frozenset(at for at, attribute in enumerate(self._attributes) if attribute.kind == "nominal")

    def __call__(self) -> Iterator[Contents]:
        cells: list[str] = []
        lines: list[int] = []
        width, size, spare = len(self._names), 0, limits.MOST_ABSENT_KEYS
        step = limits.rows_per_chunk(width)
        for line, text in _lines(self._source, self._data_line):
            if text[0] == "{" and (spare := spare + 100 * (text.count(",") + 1) - width) < 0:
                raise InvalidData(
                    f"The rows up to line {line} leave out nearly all of {width:,} attributes. Send LIBSVM text."
                )
            cells += self._row(text, line)
            lines.append(line)
            size += len(text)
            if len(lines) == step or size > limits.CHUNK_CHARACTERS:
                yield self._chunk(cells, lines)
                cells, lines, size = [], [], 0
        if lines:
            yield self._chunk(cells, lines)

    def _row(self, text: str, line: int) -> list[str]:
        if not _NEEDS_CARE.search(text):
            cells = text.split(",")
        elif (text := _without_comment(text)).startswith("{"):
            return self._sparse_row(text, line)
        else:
            cells = list(map(_unquoted, _CELL.findall(" " + text)))
        if len(cells) != (width := len(self._names)):
            # Weka also takes spaces between cells, and a comma after the last.
            if len(words := _WORD.findall(text)) == width:
                return list(map(_unquoted, words))
            raise InvalidData(
                f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header declares {width}. "
                "Quote any cell that holds a comma, and give a row's weight as an attribute, not in braces."
            )
        return cells

    def _sparse_row(self, text: str, line: int) -> list[str]:
        cells, at, end = self._absent.copy(), 1, len(text[:-1].rstrip())
        while (entry := _ENTRY.match(text, at, end)) and int(entry[1]) < len(cells):
            cells[int(entry[1])], at = _unquoted(entry[2]), entry.end()
        if at < end or not text.endswith("}"):
            raise InvalidData(
                f"Line {line} cannot be read from {text[at:]!r:.40}. Write a sparse row as {{0 1.5, 3 'a b'}}, "
                f"with indices below {len(cells)}, and give its weight as an attribute."
            )
        return cells

    def _chunk(self, cells: list[str], lines: list[int]) -> Contents:
        width = len(self._names)
        texts = pl.Series(cells, dtype=pl.String)
        values = plain_numbers(texts, ".")
        places = np.flatnonzero(np.isnan(values) & ~np.tile(self._is_text, len(lines)))
        values[places], is_word = other_numbers(texts.gather(places), ".")
        self._is_text[places[is_word] % width] = True
        matrix = values.reshape(-1, width)
        columns = [
            _texts(cells[at::width], self._attributes[at]) if is_text else matrix[:, at].copy()
            for at, is_text in enumerate(self._is_text)
        ]
        return Contents(Table(cells_of(columns), self._names, np.array(lines), categories=self._categories))


def _lines(source: Source, after: int = 0) -> Iterator[tuple[int, str]]:
    """Those that are neither blank nor comments."""
    for line, text in enumerate(map(str.strip, chain.from_iterable(source.lines(limits.CHUNK_CHARACTERS))), 1):
        if line > after and text and text[0] != "%":
            yield line, text


def _read_header(source: Source) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    for line, text in _lines(source):
        text = _without_comment(text)
        if text.lower() == "@data" and attributes:
            return attributes, line
        if not text.lower().startswith("@relation"):
            attributes.append(_attribute(text, line))
            limits.check_width(len(attributes))
    raise InvalidData("The ARFF file has no line `@data`. Put one between the attributes and the rows.")


def _attribute(text: str, line: int) -> _Attribute:
    found = _ATTRIBUTE.match(text)
    if not found or (kind := _KINDS.get(found[2].lower())) is None:
        raise InvalidData(
            f"Line {line} of the ARFF header is {text!r:.60}. Write `@attribute`, a name, and then "
            "numeric, string, date or a list such as {red, green}. Put `@data` above the rows."
        )
    name, rest = _unquoted(found[1]), found[3].strip()
    if kind == "nominal":
        return _Attribute(name, kind, _unquoted(_CELL.findall(" " + rest.removesuffix("}"))[0]))
    date_format = _DATE_PART.sub(_date_part, _unquoted(rest)) if kind == "date" and rest else None
    return _Attribute(name, kind, "0" if kind == "number" else "", date_format)


def _date_part(part: re.Match[str]) -> str:
    return next((code for letters, code in _DATE_PARTS.items() if re.fullmatch(letters, part[0])), part[0].strip("'"))


def _without_comment(text: str) -> str:
    return _COMMENT.sub(r"\1", text).rstrip() if "%" in text else text


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])


def _texts(cells: Sequence[str], attribute: _Attribute) -> np.ndarray:
    spelled: dict[str, str | None] = {}
    for cell in dict.fromkeys(cells):
        text = cell.strip()
        spelled[cell] = None if text in ("", "?") else _iso(text, attribute.date_format)
    return np.array([spelled[cell] for cell in cells], dtype=object)


def _iso(text: str, date_format: str | None) -> str:
    """A date in the declared format as ISO 8601, since 01/02/2024 alone would be ambiguous."""
    if date_format:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, date_format).isoformat().removesuffix("T00:00:00")
    return text
