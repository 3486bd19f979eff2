"""Columns that come with their types, from an array, a data frame or a Parquet or Arrow file, as a table's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import polars as pl

from svm_core.data.readers.column_types import Unreadable, as_plain
from svm_core.data.readers.contents import Hints, cells_of
from svm_core.data.readers.floats import shortest, spelled_out
from svm_core.data.readers.numbers import are_ordinary
from svm_core.data.table import LARGEST_VALUE, Origin, Table, objects

# pandas stores the index of a shuffled or filtered frame under this name. It is none of the user's columns.
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class TypedColumns:
    """Remembers what it learns of each column, so that every chunk of a second pass is read alike."""

    def __init__(self, given: Sequence[str] | None, width: int, hints: Hints, categories: Iterable[int] = ()) -> None:
        self._names, self._categories = hints.distinct_names(given) if given else None, frozenset(categories)
        self.exact = hints.text_columns(self._names, width) | self._categories
        self._shortened = self.exact - hints.widened_columns(self._names, width)
        self.unreadable: dict[int, str] = {}

    @contextmanager
    def leaving_unread(self, position: int) -> Iterator[None]:
        try:
            yield
        except Unreadable as why:
            name = self._names[position] if self._names else f"x{position}"
            self.unreadable[position] = f"Column {name!r:.60} {why}, or list the column in ignore."

    def column(self, cells: pl.Series, position: int, first_row: int = 0) -> np.ndarray:
        cells = as_plain(cells)
        if not cells.dtype.is_numeric():
            return np.array(cells.to_list(), dtype=object)
        if cells.dtype.is_float():
            return self.numbers(cells.to_numpy(writable=True), position, first_row)
        numbers = cells.cast(pl.Float64).to_numpy(writable=True)
        if not are_ordinary(numbers):
            self.exact.add(position)
        if position not in self.exact:
            return numbers
        return objects(cells.to_list() if cells.dtype.is_integer() else list(map(_with_every_digit, cells.to_list())))

    def numbers(self, numbers: np.ndarray, position: int, first_row: int = 0) -> np.ndarray:
        """As float64; or as objects, if the column is wanted as text or a float cannot hold one of them."""
        floats = numbers.astype(np.float64, copy=False)
        if not are_ordinary(floats):
            _check_range(floats, first_row)
            if numbers.dtype.kind != "f" or np.isinf(floats).any():
                self.exact.add(position)
        if position not in self.exact:
            return floats
        if numbers.dtype.kind != "f":
            return numbers.astype(object)
        return spelled_out(shortest(numbers) if position in self._shortened else floats)

    def table(self, columns: Sequence[np.ndarray], origin: Origin = "typed") -> Table:
        cells, unreadable = cells_of(columns), dict(self.unreadable)
        return Table(cells, self._names, origin=origin, unreadable=unreadable, categories=self._categories)


def _check_range(numbers: np.ndarray, first_row: int) -> None:
    if (huge := (np.abs(numbers) > LARGEST_VALUE) & np.isfinite(numbers)).any():
        raise Unreadable(
            f"is {numbers[huge][0]} in row {first_row + huge.argmax()}. "
            f"Replace it with null or a number within ±{LARGEST_VALUE:g}"
        )


def _with_every_digit(cell: Decimal | None) -> int | float | str | None:
    """A whole number is an integer, and a decimal that no float holds is text."""
    if cell is None or cell == int(cell):
        return None if cell is None else int(cell)
    return float(cell) if Decimal(repr(float(cell))) == cell else f"{cell:f}"
