"""Parquet and Arrow files, whose columns come with their types."""

import io
from collections.abc import Iterator
from typing import IO

import orjson
import polars as pl

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents
from svm_core.data.readers.source import Source, refusing_damage
from svm_core.data.readers.typed import PANDAS_INDEX, TypedColumns, Unreadable, as_plain, check_type
from svm_core.errors import InvalidData

CHUNKS_PER_READ = 16
ROWS_TO_TELL_UUIDS = 100
_FOOTER_END = 8  # The length of a Parquet file's footer, and `PAR1`.


def read_columnar(source: Source, kind: str, typed: TypedColumns) -> Iterator[Contents]:
    with source.seekable() as file, refusing_damage("Parquet or Arrow file"):
        noted = _pandas_categories(file) if kind == "Parquet" else set()
        frame, names, types = _open(file, kind)
        coded = [at for at, dtype in enumerate(types) if names[at] in noted or dtype in (pl.Categorical, pl.Enum)]
        typed.declare(names, width := len(names), source.hints, coded)
        n_rows = frame.select(pl.len()).collect().item() if width else 0
        if not source.streamed:
            limits.check_size(n_rows, n_rows * width)
        for at, dtype in enumerate(types):  # What is refused now is never decoded.
            try:
                check_type(dtype)
                if dtype == pl.Binary:
                    as_plain(frame.select(pl.nth(at).alias("")).head(ROWS_TO_TELL_UUIDS).collect().to_series())
            except Unreadable as why:
                typed.leave_unread(at, why)
        wanted, unpacked = [at for at in range(width) if at not in typed.unreadable], 0
        for rows, part in _parts(_select(frame, wanted, width), n_rows, limits.rows_per_chunk(width)):
            # Repeated text is stored once, so it can unpack to any size.
            unpacked += sum(int(cells.estimated_size()) for cells in part if cells.dtype in (pl.String, pl.Binary))
            limits.check_unpacked(unpacked, source.path.stat().st_size, streamed=source.streamed)
            decoded = dict(zip(wanted, part, strict=True))
            yield Contents(typed.table(rows, map(decoded.get, range(width)), typed.column, origin="typed"))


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


def _parts(frame: pl.LazyFrame, n_rows: int, step: int) -> Iterator[tuple[range, list[pl.Series]]]:
    """Each read decompresses the row groups that it touches, so one read serves several chunks."""
    for start in range(0, n_rows, step):
        if not (within := start % (step * CHUNKS_PER_READ)):
            loaded = [cells.alias("") for cells in frame.slice(start, step * CHUNKS_PER_READ).collect()]
        yield range(n_rows)[start : start + step], [cells.slice(within, step) for cells in loaded]
