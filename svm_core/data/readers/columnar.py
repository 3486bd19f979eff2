"""Parquet and Arrow files, whose columns come with their types."""

import io
from collections.abc import Iterator
from typing import IO

import numpy as np
import orjson
import polars as pl

from svm_core.data.readers import limits
from svm_core.data.readers.column_types import check_type, is_uuid
from svm_core.data.readers.contents import Contents, Hints
from svm_core.data.readers.source import Source, refusing_damage
from svm_core.data.readers.typed import PANDAS_INDEX, TypedColumns
from svm_core.errors import InvalidData

CHUNKS_PER_READ = 16
ROWS_TO_TELL_UUIDS = 100
_FOOTER_END = 8  # The length of a Parquet file's footer, and `PAR1`.


class ColumnarReader:
    def __init__(self, source: Source, kind: str, hints: Hints) -> None:
        self._source, self._kind, self._hints = source, kind, hints
        self._typed: TypedColumns | None = None

    def __call__(self) -> Iterator[Contents]:
        source = self._source
        with source.seekable() as file, refusing_damage("Parquet or Arrow file"):
            noted = _pandas_categories(file) if self._kind == "Parquet" else set()
            frame, given, types = _open(file, self._kind)
            width = len(given)
            rows = frame.select(pl.len()).collect().item() if width else 0
            limits.check_width(width)
            if not source.streamed:
                limits.check_size(rows, rows * width)
            coded = [at for at, dtype in enumerate(types) if given[at] in noted or dtype in (pl.Categorical, pl.Enum)]
            self._typed = typed = self._typed or TypedColumns(given, width, self._hints, coded)
            for column, dtype in enumerate(types):
                if not (dtype == pl.Binary and is_uuid(_start_of(frame, column))):
                    with typed.leaving_unread(column):
                        check_type(dtype)
            wanted = [column for column in range(width) if column not in typed.unreadable]
            unpacked, step = 0, limits.rows_per_chunk(width)
            for start, part in _parts(frame, wanted, rows, step):
                # Repeated text is stored once, so it can unpack to any size.
                unpacked += sum(int(cells.estimated_size()) for cells in part if cells.dtype in (pl.String, pl.Binary))
                limits.check_unpacked(unpacked, source.path.stat().st_size, streamed=source.streamed)
                columns = [np.full(min(step, rows - start), None)] * width
                for column, cells in zip(wanted, part, strict=True):
                    if column not in typed.unreadable:
                        with typed.leaving_unread(column):
                            columns[column] = typed.column(cells, column, start)
                yield Contents(typed.table(columns))


def _pandas_categories(file: IO[bytes]) -> set[str]:
    """Parquet has a type only for categories of text. pandas notes the others in the file's metadata."""
    # Polars gets a copy of the footer, since it would leave the file itself at another place.
    end = file.seek(-_FOOTER_END, io.SEEK_END)
    file.seek(max(0, end - int.from_bytes(file.read(4), "little")))
    footer = b"PAR1" + file.read()
    file.seek(0)
    try:
        columns = orjson.loads(pl.read_parquet_metadata(footer)["pandas"])["columns"]
        return {column["field_name"] for column in columns if column["pandas_type"] == "categorical"}
    except (KeyError, TypeError, ValueError):
        return set()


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
