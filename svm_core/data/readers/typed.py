"""Columns that come with their types, from an array, a frame or a file such as Parquet, JSON or ARFF.

Each type is brought down to numbers, booleans or the text that a CSV file has.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import orjson
import polars as pl
from polars.datatypes import DataTypeClass

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Hints
from svm_core.data.readers.floats import shortest, spelled_out
from svm_core.data.readers.numbers import are_ordinary
from svm_core.data.table import LARGEST_VALUE, Table, objects

# pandas stores the index of a shuffled or filtered frame under this name. It is none of the user's columns.
PANDAS_INDEX = re.compile(r"__index_level_\d+__")
WITHIN_RANGE = f"Replace it with null or a finite number within ±{LARGEST_VALUE:g}"
UUID_BYTES = 16
MOST_DECIMAL_DIGITS = 38
_OFFSET = re.compile(r"([-+])(\d\d):?(\d\d)")
_FIRST_YEAR = 1970
_SECONDS_IN = {"D": 86400, "h": 3600, "H": 3600, "min": 60, "T": 60, "s": 1, "S": 1}
_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
# Polars cannot spell a date that is much further from 1970.
_MOST_SECONDS = 250_000 * 365 * 86400

# Polars would refuse a whole file for a zone such as +05:30. `_from_moments` applies the offset itself.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


class Unreadable(Exception):
    """What is wrong with a column, and a remedy: the middle of a message."""


class TypedColumns:
    """Remembers what it learns of each column, so that every chunk of a second pass is read alike."""

    def __init__(self) -> None:
        self.exact: set[int] = set()  # The columns whose cells stay objects, even where a chunk has only numbers.
        self.unreadable: dict[int, str] = {}

    def declare(self, given: Sequence[str] | None, width: int, hints: Hints, categories: Iterable[int] = ()) -> None:
        """The columns of the tables to come."""
        limits.check_width(width)
        self.names, self._categories = hints.distinct_names(given) if given else None, frozenset(categories)
        as_text = hints.text_columns(self.names, width) | self._categories
        self._shortened = as_text - hints.widened_columns(self.names, width)
        self.exact |= as_text

    def table(self, rows: range, given: Iterable[Any], read: Callable[[Any, int], np.ndarray], **fields: Any) -> Table:
        """`read` takes each column's cells and position. If it finds them `Unreadable`, the column is left empty."""
        self._rows, columns, empty = rows, [], np.full(len(rows), None)
        for position, column in enumerate(given):
            try:
                columns.append(empty if position in self.unreadable else read(column, position))
            except Unreadable as why:
                self.leave_unread(position, why)
                columns.append(empty)
        has_objects = any(column.dtype == object for column in columns)
        cells = tuple(columns) if has_objects else np.ascontiguousarray(np.array(columns, dtype=np.float64).T)
        return Table(cells, self.names, unreadable=dict(self.unreadable), categories=self._categories, **fields)

    def leave_unread(self, position: int, why: Unreadable) -> None:
        name = self.names[position] if self.names else f"x{position}"
        self.unreadable[position] = f"Column {name!r:.60} {why}, or list the column in ignore."

    def column(self, cells: pl.Series, position: int) -> np.ndarray:
        check_type(cells.dtype)
        cells = as_plain(cells)
        if not cells.dtype.is_numeric():
            return np.array(cells.to_list(), dtype=object)
        if cells.dtype.is_float():
            return self.numbers(cells.to_numpy(writable=True), position)
        numbers = cells.cast(pl.Float64).to_numpy(writable=True)
        if not are_ordinary(numbers):
            self.exact.add(position)
        if position not in self.exact:
            return numbers
        return objects(cells.to_list() if cells.dtype.is_integer() else list(map(_with_every_digit, cells.to_list())))

    def numbers(self, numbers: np.ndarray, position: int) -> np.ndarray:
        """As float64; or as objects, if the column is wanted as text or a float cannot hold one of them."""
        floats = numbers.astype(np.float64, copy=False)
        if not are_ordinary(floats):
            if (huge := (np.abs(floats) > LARGEST_VALUE) & np.isfinite(floats)).any():
                raise Unreadable(f"is {floats[huge][0]} in row {self._rows[huge.argmax()]}. {WITHIN_RANGE}")
            if numbers.dtype.kind != "f" or np.isinf(floats).any():
                self.exact.add(position)
        if position not in self.exact:
            return floats
        if numbers.dtype.kind != "f":
            return numbers.astype(object)
        return spelled_out(shortest(numbers) if position in self._shortened else floats)


def _with_every_digit(cell: Decimal | None) -> int | float | str | None:
    """A whole number is an integer, and a decimal that no float holds is text."""
    if cell is None or cell == int(cell):
        return None if cell is None else int(cell)
    return float(cell) if Decimal(repr(float(cell))) == cell else f"{cell:f}"


def check_type(dtype: pl.DataType | DataTypeClass) -> None:
    """Refuses what is not worth decoding."""
    if isinstance(dtype, pl.Extension):
        if dtype.ext_name() != "pandas.interval":
            check_type(dtype.ext_storage())
    elif dtype.is_nested() or dtype == pl.Object:
        raise Unreadable(
            f"holds {dtype.base_type()} values, but a cell is one number, date or string. "
            "Spread them over several columns"
        )
    elif isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > MOST_DECIMAL_DIGITS:
        raise Unreadable(f"holds decimals of more than {MOST_DECIMAL_DIGITS} digits. Save them as strings or floats")


def as_plain(cells: pl.Series) -> pl.Series:
    dtype = cells.dtype
    if isinstance(dtype, pl.Extension):
        stored, name, noted = cells.ext.storage(), dtype.ext_name(), dtype.ext_metadata() or "{}"
        if name == "pandas.period":
            return from_periods(stored, orjson.loads(noted)["freq"])
        return _from_intervals(stored, orjson.loads(noted)["closed"]) if name == "pandas.interval" else as_plain(stored)
    if dtype == pl.Null:
        return cells.cast(pl.Float64)
    if dtype.is_numeric() or dtype == pl.Boolean:
        return cells
    if dtype == pl.Binary:  # Polars gives a UUID as its bytes, with no word of its type.
        if (cells.bin.size() != UUID_BYTES).any():
            raise Unreadable("holds Binary values, but a cell is one number, date or string. Save them as strings")
        return pl.Series([cell and str(UUID(bytes=cell)) for cell in cells.to_list()], dtype=pl.String)
    if isinstance(dtype, pl.Datetime):
        return _from_moments(cells, dtype)
    if dtype == pl.Date:
        _check_years(cells, 1 / _SECONDS_IN["D"])
    if dtype.is_temporal():
        return cells.dt.to_string("iso")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def _from_moments(cells: pl.Series, dtype: pl.Datetime) -> pl.Series:
    ticks, zone = _TICKS_PER_SECOND[dtype.time_unit], dtype.time_zone
    _check_years(cells, ticks)
    if offset := _OFFSET.fullmatch(zone or ""):
        minutes = int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3]))
        local = (cells.to_physical() + minutes * 60 * ticks).cast(pl.Datetime(dtype.time_unit))
        return with_offset(local, pl.Series([minutes]))
    try:
        return cells.dt.to_string("iso:strict")
    except pl.exceptions.PanicException:
        raise Unreadable(f"is in the time zone {zone!r:.60}, which is unknown. Convert it to UTC") from None


def with_offset(local: pl.Series, minutes: pl.Series) -> pl.Series:
    """Local times as text, each with its distance from UTC."""
    known = minutes.drop_nulls().unique().to_list()
    spelled = [f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in known]
    return as_plain(local) + minutes.replace_strict(known, spelled, return_dtype=pl.String).cast(pl.String)


def _check_years(cells: pl.Series, ticks_per_second: float) -> None:
    if (cells.to_physical().cast(pl.Float64).abs() > _MOST_SECONDS * ticks_per_second).any():
        raise Unreadable("holds a date that is infinite, or beyond any calendar. Replace it with null")


def _from_intervals(stored: pl.Series, closed: str) -> pl.Series:
    left, right = (as_plain(stored.struct.field(end)).cast(pl.String) for end in ("left", "right"))
    return "(["[closed in ("left", "both")] + left + ", " + right + ")]"[closed in ("right", "both")]


def from_periods(counts: pl.Series, frequency: str) -> pl.Series:
    """pandas counts its periods from the first of 1970."""
    unit = frequency.partition("-")[0]
    if unit in ("Y", "A"):
        return counts + _FIRST_YEAR
    if unit in ("Q", "M"):
        per_year, joint, digits = (4, "Q", 1) if unit == "Q" else (12, "-", 2)
        part = (counts % per_year + 1).cast(pl.String).str.zfill(digits)
        return (counts // per_year + _FIRST_YEAR).cast(pl.String) + joint + part
    if unit == "D":
        return as_plain(counts.cast(pl.Date))
    if unit in _SECONDS_IN:
        return as_plain((counts * _SECONDS_IN[unit] * _TICKS_PER_SECOND["ms"]).cast(pl.Datetime("ms")))
    raise Unreadable(f"holds periods of the frequency {frequency!r:.20}. Make them dates with `dt.to_timestamp()`")
