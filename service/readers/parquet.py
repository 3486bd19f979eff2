"""Parquet, whose columns come with their types."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from service.readers import limits
from service.readers.contents import Contents, Hints, Reader, cells_of
from service.readers.header import distinct_names
from service.readers.numbers import LARGEST_EXACT_INTEGER
from service.readers.source import Source, refusing_damage
from svm_core.errors import InvalidData
from svm_core.table import LARGEST_VALUE, Table

# pandas stores the index of a shuffled or filtered frame under this name. It is none of the user's columns.
PANDAS_INDEX = r"^__index_level_\d+__$"
CHUNKS_PER_READ = 16


def parquet_reader(source: Source, hints: Hints) -> Reader:
    exact: set[int] = set()

    def read() -> Iterator[Contents]:
        # Polars gets an open file, since it would take a path for a pattern or an address.
        with source.seekable() as file, refusing_damage("Parquet file"):
            frame = pl.scan_parquet(file).select(pl.exclude(PANDAS_INDEX))
            names = distinct_names(frame.collect_schema().names())
            rows = frame.select(pl.len()).collect().item() if names else 0
            limits.check_width(len(names))
            if not source.streamed:
                limits.check_size(rows, rows * len(names))
            exact.update(hints.text_columns(names, len(names)))
            unpacked = 0
            for start, part in _parts(frame, rows, limits.rows_per_chunk(len(names))):
                # Repeated text is stored once, so it can unpack to any size.
                unpacked += sum(int(cells.estimated_size()) for cells in part if cells.dtype == pl.String)
                limits.check_unpacked(unpacked, source.path.stat().st_size, streamed=source.streamed)
                exact.update(column for column, cells in enumerate(part) if _would_round(cells))
                columns = [_column(cells, column in exact, start) for column, cells in enumerate(part)]
                yield Contents(Table(cells_of(columns), names))

    return read


def _parts(frame: pl.LazyFrame, rows: int, step: int) -> Iterator[tuple[int, pl.DataFrame]]:
    """Each read decompresses the row groups that it touches, so one read serves several chunks."""
    for start in range(0, rows, step * CHUNKS_PER_READ):
        loaded = frame.slice(start, step * CHUNKS_PER_READ).collect()
        for at in range(0, loaded.height, step):
            yield start + at, loaded.slice(at, step)


def _would_round(cells: pl.Series) -> bool:
    return cells.dtype.is_integer() and bool((cells.cast(pl.Float64).abs() >= LARGEST_EXACT_INTEGER).any())


def _column(cells: pl.Series, exact: bool, first_row: int) -> np.ndarray:
    kind = cells.dtype
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        raise InvalidData(
            f"Column {cells.name!r:.60} holds {kind.base_type()} values, but a cell is one number, date or "
            "string. Drop the column, or spread it over several."
        )
    if kind.is_numeric() or kind == pl.Null:
        numbers = cells.cast(pl.Float64).to_numpy(writable=True)
        if (huge := np.abs(numbers) > LARGEST_VALUE).any():
            raise InvalidData(
                f"Column {cells.name!r:.60} is {numbers[huge][0]} in row {first_row + huge.argmax()}. "
                f"Replace it with null, or a finite number within ±{LARGEST_VALUE:g}."
            )
        if not exact:
            return numbers
        if not kind.is_integer():
            cells = pl.Series(numbers, nan_to_null=True)
    elif kind.is_temporal():
        cells = cells.dt.to_string("iso:strict" if kind == pl.Datetime else "iso")
    elif kind != pl.Boolean:
        cells = cells.cast(pl.String).str.strip_chars().replace("", None)
    return np.array(cells.to_list(), dtype=object)
