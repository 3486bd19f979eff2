"""How much a file may hold. Each limit is set well above real use."""

from collections.abc import Iterable

from svm_core.errors import InvalidData

MOST_ROWS = 20_000_000
MOST_COLUMNS = 100_000
MOST_SPARSE_COLUMNS = 50_000_000
MOST_CELLS = 500_000_000
# A sheet is loaded as a full rectangle, at 32 bytes a cell, however few of them are filled.
MOST_SHEET_CELLS = 50_000_000
LONGEST_LINE = 2**24
# A table that is one JSON object, as pandas writes, is loaded whole.
LONGEST_JSON_OBJECT = 2**29
DEEPEST_JSON = 32
# Records that share few keys make a table of far more cells than the file has. Counted past 99 in 100.
MOST_ABSENT_KEYS = 10_000_000

MOST_UNPACKED_BYTES = 8 * 2**30
# Real tables shrink far less than this. Below the second figure, any ratio is harmless.
MOST_EXPANSION = 500
ALWAYS_UNPACKED_BYTES = 64 * 2**20

# The size of a chunk, for text and for the other formats.
CHUNK_CHARACTERS = 2**21
CHUNK_CELLS = 2**19


def check_width(columns: int, most: int = MOST_COLUMNS) -> None:
    if columns > most:
        raise InvalidData(
            f"The file has {columns:,} columns, and the limit is {most:,}. Leave out the columns that you do "
            f"not need; LIBSVM text may have {MOST_SPARSE_COLUMNS:,}."
        )


def check_size(rows: int, cells: int) -> None:
    for count, most, what in (rows, MOST_ROWS, "rows"), (cells, MOST_CELLS, "cells"):
        if count > most:
            raise InvalidData(
                f"The file has more than {most:,} {what}, which is the limit. Split it, or send a sample."
            )


def check_filled(rows: int, width: int, filled: int, place: str) -> None:
    """Of rows that name the cells which they have, up to the one at that place."""
    if rows * width > 100 * filled + MOST_ABSENT_KEYS:
        raise InvalidData(
            f"The rows up to the one {place} span {width:,} columns, and each lacks nearly all. "
            "Give them the same columns, or send LIBSVM text."
        )


def check_sheets(extents: Iterable[tuple[int, int]]) -> None:
    """Each sheet's last row and column."""
    cells = 0
    for height, width in extents:
        if (cells := cells + height * width) > MOST_SHEET_CELLS:
            raise InvalidData(
                f"A sheet reaches row {height:,} and column {width:,}, and the limit for a workbook is "
                f"{MOST_SHEET_CELLS:,} cells. Delete stray cells far from the table, or use CSV."
            )


def check_unpacked(unpacked: int, packed: int, *, streamed: bool = False) -> None:
    most = max(ALWAYS_UNPACKED_BYTES, MOST_EXPANSION * packed)
    if not streamed:
        most = min(most, MOST_UNPACKED_BYTES)
    if unpacked > most:
        raise InvalidData(
            f"The file decompresses to more than {most:,} bytes, the limit for {packed:,} compressed bytes. "
            "Split it, or send it uncompressed."
        )


def rows_per_chunk(width: int) -> int:
    return max(1, CHUNK_CELLS // max(1, width))
