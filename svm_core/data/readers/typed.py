"""Columns that come with their types, from a Parquet or Arrow file or a data frame, as a table's."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import polars as pl

from svm_core.data.readers.column_types import Unreadable, as_plain
from svm_core.data.readers.contents import Hints, cells_of
from svm_core.data.readers.floats import Infinities, shortest
from svm_core.data.readers.numbers import LARGEST_EXACT_INTEGER
from svm_core.data.table import LARGEST_VALUE, Table

# pandas stores the index of a shuffled or filtered frame under this name. It is none of the user's columns.
PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class TypedColumns:
    """Remembers what it learns of each column, so that every chunk of a second pass is read alike."""

    def __init__(self, names: tuple[str, ...], categories: frozenset[int], hints: Hints) -> None:
        self.names, self._categories = names, categories
        self._exact = hints.text_columns(names, len(names)) | categories
        self._widened = hints.widened_columns(names, len(names))
        self.unreadable: dict[int, str] = {}
        self.infinities = Infinities()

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
            numbers = _in_range(self.infinities.emptied(self.names[position], numbers), first_row)
        elif (np.abs(numbers) >= LARGEST_EXACT_INTEGER).any():
            self._exact.add(position)
        if position not in self._exact:
            return numbers.astype(np.float64, copy=False)
        return _exact(cells, numbers if position in self._widened else shortest(numbers))

    def table(self, columns: Sequence[np.ndarray]) -> Table:
        return Table(
            cells_of(columns),
            self.names,
            origin="typed",
            guesses=self.infinities.guesses,
            unreadable=dict(self.unreadable),
            categories=self._categories,
        )


def _in_range(numbers: np.ndarray, first_row: int) -> np.ndarray:
    if numbers.dtype == np.float64 and (huge := np.abs(numbers) > LARGEST_VALUE).any():
        raise Unreadable(
            f"is {numbers[huge][0]} in row {first_row + huge.argmax()}. "
            f"Replace it with null or a number within ±{LARGEST_VALUE:g}"
        )
    return numbers


def _exact(cells: pl.Series, numbers: np.ndarray) -> np.ndarray:
    """With every digit: a whole number as an integer, and a decimal that no float holds as text."""
    if cells.dtype.is_integer():
        return np.array(cells.to_list(), dtype=object)
    values = pl.Series(numbers.astype(np.float64), nan_to_null=True).to_list()
    if cells.dtype.is_decimal():
        values = [
            None if cell is None else int(cell) if cell == int(cell) else value if _holds(value, cell) else f"{cell:f}"
            for cell, value in zip(cells.to_list(), values, strict=True)
        ]
    return np.array(values, dtype=object)


def _holds(value: float, cell: Decimal) -> bool:
    return Decimal(repr(value)) == cell
