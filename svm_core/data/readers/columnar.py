"""Parquet and Arrow files, whose columns come with their types."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import IO

import numpy as np
import polars as pl

from svm_core.data.readers import limits
from svm_core.data.readers.column_types import Unreadable, as_plain, check_type, is_uuid
from svm_core.data.readers.contents import Contents, Hints, cells_of
from svm_core.data.readers.floats import Infinities, shortened_columns, shortest
from svm_core.data.readers.header import distinct_names
from svm_core.data.readers.numbers import LARGEST_EXACT_INTEGER
from svm_core.data.readers.source import Source, refusing_damage
from svm_core.data.table import LARGEST_VALUE, Table
from svm_core.errors import InvalidData

# pandas stores the index of a shuffled or filtered frame under this name. It is none of the user's columns.
PANDAS_INDEX = re.compile(r"__index_level_\d+__")
CHUNKS_PER_READ = 16
ROWS_TO_TELL_UUIDS = 100

# Polars would refuse a whole file for a zone such as +05:30. `column_types` applies the offset itself.
os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


class ColumnarReader:
    def __init__(self, source: Source, kind: str, hints: Hints) -> None:
        self._source, self._kind, self._hints = source, kind, hints
        self._names: tuple[str, ...] = ()
        self._exact: set[int] = set()
        self._shortened: set[int] = set()
        self._unreadable: dict[int, str] = {}
        self._infinities = Infinities()

    def __call__(self) -> Iterator[Contents]:
        source = self._source
        self._infinities.start_pass()
        with source.seekable() as file, refusing_damage("Parquet or Arrow file"):
            frame, given, types = _open(file, self._kind)
            self._names = names = distinct_names(given)
            rows = frame.select(pl.len()).collect().item() if names else 0
            limits.check_width(len(names))
            if not source.streamed:
                limits.check_size(rows, rows * len(names))
            self._exact |= self._hints.text_columns(names, len(names))
            self._shortened = shortened_columns(self._hints, names, len(names))
            wanted = [column for column, dtype in enumerate(types) if self._is_readable(frame, column, dtype)]
            unpacked, step = 0, limits.rows_per_chunk(len(names))
            for start, part in _parts(frame, wanted, rows, step):
                # Repeated text is stored once, so it can unpack to any size.
                unpacked += sum(int(cells.estimated_size()) for cells in part if cells.dtype in (pl.String, pl.Binary))
                limits.check_unpacked(unpacked, source.path.stat().st_size, streamed=source.streamed)
                columns = [np.full(min(step, rows - start), None)] * len(names)
                for column, cells in zip(wanted, part, strict=True):
                    if column not in self._unreadable:
                        with self._leaving_unread(column):
                            columns[column] = self._column(as_plain(cells), column, start)
                guesses, unreadable = self._infinities.guesses, dict(self._unreadable)
                yield Contents(Table(cells_of(columns), names, guesses=guesses, unreadable=unreadable))

    @contextmanager
    def _leaving_unread(self, column: int) -> Iterator[None]:
        try:
            yield
        except Unreadable as why:
            self._unreadable[column] = f"Column {self._names[column]!r:.60} {why}, or list the column in ignore."

    def _is_readable(self, frame: pl.LazyFrame, column: int, dtype: pl.DataType) -> bool:
        if not (dtype == pl.Binary and is_uuid(_start_of(frame, column))):
            with self._leaving_unread(column):
                check_type(dtype)
        return column not in self._unreadable

    def _column(self, cells: pl.Series, column: int, first_row: int) -> np.ndarray:
        if not cells.dtype.is_numeric():
            return np.array(cells.to_list(), dtype=object)
        numbers = _floats(cells)
        if cells.dtype.is_float():
            numbers = _in_range(self._infinities.emptied(self._names[column], numbers), first_row)
        elif (np.abs(numbers) >= LARGEST_EXACT_INTEGER).any():
            self._exact.add(column)
        if column not in self._exact:
            return numbers.astype(np.float64, copy=False)
        return _exact(cells, shortest(numbers) if column in self._shortened else numbers)


def _open(file: IO[bytes], kind: str) -> tuple[pl.LazyFrame, list[str], list[pl.DataType]]:
    """Polars takes a path, and a name such as `*`, for a pattern. So it gets an open file, and columns by place."""
    try:
        if kind == "Arrow stream":
            frame = pl.read_ipc_stream(file.read()).lazy()
        else:
            frame = pl.scan_parquet(file) if kind == "Parquet" else pl.scan_ipc(file)
        schema = frame.collect_schema()
    except pl.exceptions.DuplicateError:
        raise InvalidData("Two of the file's columns have the same name. Rename one of them.") from None
    names, types = schema.names(), schema.dtypes()
    kept = [column for column, name in enumerate(names) if not PANDAS_INDEX.fullmatch(name)]
    return _select(frame, kept, len(names)), [names[at] for at in kept], [types[at] for at in kept]


def _select(frame: pl.LazyFrame, columns: list[int], width: int) -> pl.LazyFrame:
    return frame if len(columns) == width else frame.select(pl.nth(columns))


def _start_of(frame: pl.LazyFrame, column: int) -> pl.Series:
    return frame.select(pl.nth(column)).head(ROWS_TO_TELL_UUIDS).collect().to_series().alias("")


def _parts(frame: pl.LazyFrame, columns: list[int], rows: int, step: int) -> Iterator[tuple[int, list[pl.Series]]]:
    """Each read decompresses the row groups that it touches, so one read serves several chunks."""
    frame = _select(frame, columns, frame.collect_schema().len())
    for start in range(0, rows, step * CHUNKS_PER_READ):
        loaded = [cells.alias("") for cells in frame.slice(start, step * CHUNKS_PER_READ).collect()]
        for at in range(0, min(rows - start, step * CHUNKS_PER_READ), step):
            yield start + at, [cells.slice(at, step) for cells in loaded]


def _floats(cells: pl.Series) -> np.ndarray:
    return (cells if cells.dtype.is_float() else cells.cast(pl.Float64)).to_numpy(writable=True)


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
