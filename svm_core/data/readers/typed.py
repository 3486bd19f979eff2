"""Columns that come with their types, from a Parquet or Arrow file or a data frame, as a table's."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import polars as pl

from svm_core.data.readers.column_types import Unreadable, as_plain
from svm_core.data.readers.contents import Hints, cells_of
from svm_core.data.readers.floats import shortest, spelled_out
from svm_core.data.readers.numbers import LARGEST_EXACT_INTEGER
from svm_core.data.table import LARGEST_VALUE, Table, objects

# pandas stores the index of a shuffled or filtered frame under this name. It is none of the user's columns.
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class TypedColumns:
    """Remembers what it learns of each column, so that every chunk of a second pass is read alike."""

    def __init__(self, names: tuple[str, ...], categories: frozenset[int], hints: Hints) -> None:
        self.names, self._categories = names, categories
        self._exact = hints.text_columns(names, len(names)) | categories
        self._shortened = self._exact - hints.widened_columns(names, len(names))
        self.unreadable: dict[int, str] = {}

    @contextmanager
    def leaving_unread(self, position: int) -> Iterator[None]:
        try:
            yield
        except Unreadable as why:
            self.unreadable[position] = f"Column {self.names[position]!r:.60} {why}, or list the column in ignore."

    def column(self, cells: pl.Series, position: int, first_row: int = 0) -> np.ndarray:
        cells = as_plain(cells)
        if not cells.dtype.is_numeric():
            return np.array(cells.to_list(), dtype=object)
        numbers = (cells if cells.dtype.is_float() else cells.cast(pl.Float64)).to_numpy(writable=True)
        if cells.dtype.is_float():
            _check_range(numbers, first_row)
        if (np.abs(numbers) >= (np.inf if cells.dtype.is_float() else LARGEST_EXACT_INTEGER)).any():
            self._exact.add(position)
        if position not in self._exact:
            return numbers.astype(np.float64, copy=False)
        if cells.dtype.is_float():
            return spelled_out(shortest(numbers) if position in self._shortened else numbers)
        return objects(cells.to_list() if cells.dtype.is_integer() else list(map(_with_every_digit, cells.to_list())))

    def table(self, columns: Sequence[np.ndarray]) -> Table:
        cells, unreadable = cells_of(columns), dict(self.unreadable)
        return Table(cells, self.names, origin="typed", unreadable=unreadable, categories=self._categories)


def _check_range(numbers: np.ndarray, first_row: int) -> None:
    if numbers.dtype == np.float64 and (huge := (np.abs(numbers) > LARGEST_VALUE) & np.isfinite(numbers)).any():
        raise Unreadable(
            f"is {numbers[huge][0]} in row {first_row + huge.argmax()}. "
            f"Replace it with null or a number within ±{LARGEST_VALUE:g}"
        )


def _with_every_digit(cell: Decimal | None) -> int | float | str | None:
    """A whole number is an integer, and a decimal that no float holds is text."""
    if cell is None or cell == int(cell):
        return None if cell is None else int(cell)
    return float(cell) if Decimal(repr(float(cell))) == cell else f"{cell:f}"
