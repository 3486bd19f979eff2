"""Columns that come with their types, from an array, a frame or a file such as Parquet, JSON or ARFF."""

import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from svm_core.data.readers import limits
from svm_core.data.readers.column_types import Unreadable, as_plain, check_type
from svm_core.data.readers.contents import Hints
from svm_core.data.readers.floats import shortest, spelled_out
from svm_core.data.readers.numbers import are_ordinary
from svm_core.data.table import LARGEST_VALUE, Table, objects

# pandas stores the index of a shuffled or filtered frame under this name. It is none of the user's columns.
PANDAS_INDEX = re.compile(r"__index_level_\d+__")
WITHIN_RANGE = f"Replace it with null or a finite number within ±{LARGEST_VALUE:g}"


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
