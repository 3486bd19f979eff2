"""Weka's ARFF: a header that declares each column, and then rows, in full or sparse."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents
from svm_core.data.readers.numbers import other_numbers, plain_numbers
from svm_core.data.readers.source import Source
from svm_core.data.readers.typed import TypedColumns
from svm_core.data.table import Table, objects
from svm_core.errors import InvalidData

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(\{{|\w++)(.*)", re.IGNORECASE)
_COMMENT = re.compile(rf"({_QUOTED})|(?<!\S)%.*")
_CELL = re.compile(rf"(?:^|,)\s*+({_QUOTED}(?=\s*+(?:,|$))|[^,]*+)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]++")
_ENTRY = re.compile(rf"\s*+(\d{{1,9}})\s++({_QUOTED}|[^,]++)\s*+(?:,|$)")
_NEEDS_CARE = re.compile(r"""['"%{]""")
_NUMERIC = ("numeric", "real", "integer")
_NOMINAL = "{"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's letters for the parts of a date, the longer first.
_DATE_PARTS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M+": "%m", "d+": "%d", "H+": "%H", "h+": "%I", "m+": "%M",
    "s+": "%S", "S+": "%f", "a": "%p", "EEEE": "%A", "E+": "%a", "[XZ]+": "%z",
}  # fmt: skip
_DATE_PART = re.compile("|".join(["'[^']*'", *_DATE_PARTS]))


class _Attribute(NamedTuple):
    name: str
    kind: str
    absent: str  # What a sparse row means by leaving it out.
    date_format: str | None = None


def is_arff(start: str) -> bool:
    return bool(_START.match(start))


def read_arff(source: Source, typed: TypedColumns) -> Iterator[Contents]:
    stripped = enumerate(map(str.strip, chain.from_iterable(source.lines(limits.CHUNK_CHARACTERS))), 1)
    rows = ((line, text) for line, text in stripped if text and text[0] != "%")
    attributes = _read_header(rows)
    nominal = (at for at, attribute in enumerate(attributes) if attribute.kind == _NOMINAL)
    typed.declare([attribute.name for attribute in attributes], len(attributes), source.hints, nominal)
    typed.exact.update(at for at, attribute in enumerate(attributes) if attribute.kind not in _NUMERIC)
    for cells, lines in _chunks(rows, [attribute.absent for attribute in attributes]):
        yield Contents(_table(cells, lines, attributes, typed))


def _chunks(rows: Iterator[tuple[int, str]], absent: list[str]) -> Iterator[tuple[list[str], list[int]]]:
    """The cells of some rows, one after another, and their lines."""
    cells, lines, size = list[str](), list[int](), 0
    step, n_sparse, filled = limits.rows_per_chunk(len(absent)), 0, 0
    for line, text in rows:
        if text[0] == "{":
            n_sparse, filled = n_sparse + 1, filled + text.count(",") + 1
            limits.check_filled(n_sparse, len(absent), filled, f"on line {line}")
            cells += _sparse_row(_without_comment(text), line, absent)
        else:
            cells += _full_row(text, line, len(absent))
        lines.append(line)
        size += len(text)
        if len(lines) == step or size > limits.CHUNK_CHARACTERS:
            yield cells, lines
            cells, lines, size = [], [], 0
    if lines:
        yield cells, lines


def _full_row(text: str, line: int, width: int) -> list[str]:
    if _NEEDS_CARE.search(text):
        cells = list(map(_unquoted, _CELL.findall(" " + (text := _without_comment(text)))))
    else:
        cells = text.split(",")
    if len(cells) == width:
        return cells
    # Weka also takes spaces between cells, and a comma after the last.
    if len(words := _WORD.findall(text)) == width:
        return list(map(_unquoted, words))
    raise InvalidData(
        f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header declares {width}. "
        "Quote any cell that holds a comma, and give a row's weight as an attribute, not in braces."
    )


def _sparse_row(text: str, line: int, absent: list[str]) -> list[str]:
    cells, at, end = absent.copy(), 1, len(text[:-1].rstrip())
    while (entry := _ENTRY.match(text, at, end)) and int(entry[1]) < len(cells):
        cells[int(entry[1])], at = _unquoted(entry[2]), entry.end()
    if at < end or not text.endswith("}"):
        raise InvalidData(
            f"Line {line} cannot be read from {text[at:]!r:.40}. Write a sparse row as {{0 1.5, 3 'a b'}}, "
            f"with indices below {len(cells)}, and give its weight as an attribute."
        )
    return cells


def _table(cells: list[str], lines: list[int], attributes: list[_Attribute], typed: TypedColumns) -> Table:
    width, texts = len(attributes), pl.Series(cells, dtype=pl.String)
    values = plain_numbers(texts, ".")
    places = np.flatnonzero(np.isnan(values).reshape(-1, width) & ~np.isin(range(width), list(typed.exact)))
    values[places], is_word = other_numbers(texts.gather(places), ".")
    typed.exact.update((places[is_word] % width).tolist())

    def read(attribute: _Attribute, at: int) -> np.ndarray:
        return _texts(cells[at::width], attribute.date_format) if at in typed.exact else values[at::width].copy()

    return typed.table(range(len(lines)), attributes, read, lines=np.array(lines))


def _read_header(rows: Iterator[tuple[int, str]]) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for line, text in rows:
        text = _without_comment(text)
        if text.lower() == "@data" and attributes:
            return attributes
        if not text.lower().startswith("@relation"):
            attributes.append(_attribute(text, line))
            limits.check_width(len(attributes))
    raise InvalidData("The ARFF file has no line `@data`. Put one between the attributes and the rows.")


def _attribute(text: str, line: int) -> _Attribute:
    found = _ATTRIBUTE.match(text)
    if not found or (kind := found[2].lower()) not in (*_NUMERIC, _NOMINAL, "string", "date"):
        raise InvalidData(
            f"Line {line} of the ARFF header is {text!r:.60}. Write `@attribute`, a name, and then "
            "numeric, string, date or a list such as {red, green}. Put `@data` above the rows."
        )
    name, rest = _unquoted(found[1]), found[3].strip()
    if kind == _NOMINAL:
        return _Attribute(name, kind, _unquoted(_CELL.findall(" " + rest.removesuffix("}"))[0]))
    date_format = _DATE_PART.sub(_date_part, _unquoted(rest)) if kind == "date" and rest else None
    return _Attribute(name, kind, "0" if kind in _NUMERIC else "", date_format)


def _date_part(part: re.Match[str]) -> str:
    return next((code for letters, code in _DATE_PARTS.items() if re.fullmatch(letters, part[0])), part[0].strip("'"))


def _without_comment(text: str) -> str:
    return _COMMENT.sub(r"\1", text).rstrip() if "%" in text else text


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])


def _texts(cells: list[str], date_format: str | None) -> np.ndarray:
    spelled = {cell: None if cell.strip() in ("", "?") else _iso(cell.strip(), date_format) for cell in set(cells)}
    return objects([spelled[cell] for cell in cells])


def _iso(text: str, date_format: str | None) -> str:
    """A date in the declared format as ISO 8601, since 01/02/2024 alone would be ambiguous."""
    if date_format:
        with suppress(ValueError, re.error):
            return datetime.strptime(text, date_format).isoformat().removesuffix("T00:00:00")
    return text
