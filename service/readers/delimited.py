"""CSV, TSV and tables separated by whitespace."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from service.readers import limits
from service.readers.contents import Contents, Hints, Reader
from service.readers.grid import Grid
from service.readers.header import MOST_TITLE_ROWS, ROWS_COMPARED, Row, find_heading
from service.readers.numbers import decimal_mark, is_number
from service.readers.source import Source
from service.readers.splitting import WHITESPACE, Splitter
from svm_core.errors import InvalidSetting
from svm_core.params import FileOptions
from svm_core.table import MISSING

# In order of preference: where both fit, a comma is more likely to be inside a cell than a tab is.
DELIMITERS = ("\t", ";", ",", "|")
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}
# For a single column: a control character that people's text does not hold.
NO_DELIMITER = "\x1f"
HEAD_CHARACTERS = 2**16
HEAD_LINES = 100_000
HEAD_CELLS = 20_000


def delimited_reader(source: Source, options: FileOptions, hints: Hints) -> Reader:
    first_line = next(source.lines(HEAD_CHARACTERS), [""])[0]
    declared = re.fullmatch(r'"?sep=([^"])"?\1* *', first_line, re.IGNORECASE)
    skipped = int(bool(declared))
    given = options.delimiter or (declared and declared[1])
    delimiter = _checked(given) if given else _find_delimiter(source, hints)

    head = _head(source, delimiter, skipped, HEAD_CELLS)
    heading = find_heading(head, options.header, hints)
    if heading.names is not None:
        # A name may span lines, so ask where the header ends.
        splitter = Splitter(source.lines(HEAD_CHARACTERS), delimiter)
        splitter.skip(heading.last_line - 1)
        next(splitter.rows(1))
        skipped = splitter.line
    skipped = max(skipped, heading.last_line)
    decimal = options.decimal or decimal_mark((row for row in head if row[0] > skipped), delimiter)
    grid = Grid(heading, decimal, hints)

    def read() -> Iterator[Contents]:
        splitter = Splitter(source.lines(limits.CHUNK_CHARACTERS), delimiter)
        splitter.skip(skipped)
        while lines := splitter.waiting():
            if plain := _split_plain(list(lines), delimiter, grid.width):
                cells, places = plain
                if places.size:
                    yield grid.from_cells(cells, splitter.line + 1 + places)
                splitter.skip(len(lines))
            elif rows := list(splitter.rows(len(lines))):
                yield grid.from_rows(rows)

    return read


def _split_plain(lines: list[str], delimiter: str, width: int) -> tuple[pl.Series, np.ndarray] | None:
    """All the cells at once, and which lines are not blank; None if there are quotes or uneven rows."""
    if len(delimiter) > 1 or any('"' in line for line in lines):
        return None
    text = pl.Series(lines, dtype=pl.String)
    places = np.flatnonzero(text.str.contains(rf"[^\s\x{{{ord(delimiter):x}}}]").to_numpy())
    text = text.gather(places)
    rows = text.str.extract_all(r"\S+") if delimiter == WHITESPACE else text.str.split(delimiter)
    return (rows.explode(), places) if (rows.list.len().to_numpy() == width).all() else None


def _checked(delimiter: str) -> str:
    if re.search(r'["\r\n\0\ud800-\udfff]', delimiter):
        raise InvalidSetting(f"`delimiter` cannot be {delimiter!r}. Give one such as ',', ';', tab or space.")
    return DELIMITER_NAMES.get(delimiter.lower(), delimiter)


def _head(source: Source, delimiter: str, skipped: int, cells: int) -> list[Row]:
    """The first rows, stripped: enough to pass any titles, and then until they hold so many cells."""
    splitter = Splitter(source.lines(HEAD_CHARACTERS), delimiter)
    splitter.skip(skipped)
    rows: list[Row] = []
    size = 0
    for line, row in splitter.rows(HEAD_LINES):
        limits.check_width(len(row) - 1)  # The last may follow a trailing delimiter.
        rows.append((line, [cell.strip() for cell in row]))
        cells, size = cells - len(row), size + sum(map(len, row))
        if (cells <= 0 and len(rows) > 2 * MOST_TITLE_ROWS) or (size > 16 * HEAD_CHARACTERS and len(rows) > 10):
            break
    return rows


def _find_delimiter(source: Source, hints: Hints) -> str:
    """The one that gives the most rows the same number of cells, beyond one."""
    batches = islice(source.lines(HEAD_CHARACTERS), 8)
    lines: list[str] = []
    while len(lines) < ROWS_COMPARED and (batch := next(batches, None)):
        lines += islice(filter(str.strip, batch), ROWS_COMPARED)
    if not lines:
        return ","
    if hints.matches([lines[0].strip('" ')]):
        return NO_DELIMITER

    def split(delimiter: str) -> list[list[str]]:
        return [cells for _, cells in Splitter(iter([lines]), delimiter).rows(len(lines))]

    # `1,5 2,5` has commas on every line, but only inside its numbers.
    last = lines[-1].split()
    if len(last) > 1 and "\t" not in lines[-1] and all(map(is_number, last)) and _evenness(split(WHITESPACE)):
        return WHITESPACE
    scores = {mark: _evenness(split(mark)) for mark in DELIMITERS if any(mark in line for line in lines)}
    best = max(scores, key=scores.__getitem__, default=None)
    if best and scores[best] == 1:
        return best
    words = split(WHITESPACE)
    if _evenness(words) > max([0.5, *scores.values()]) and _are_columns(words, hints):
        return WHITESPACE
    return best if best and scores[best] else NO_DELIMITER


def _evenness(rows: list[list[str]]) -> float:
    """The share of rows with the commonest number of cells; 0 if most rows below the titles have one."""
    widths = [len(cells) for cells in rows]
    titles = next((at for at, width in enumerate(widths) if width > 1), len(widths))
    below = widths[titles:]
    if titles > min(MOST_TITLE_ROWS, len(below) + 1) or 2 * below.count(1) >= len(below):
        return 0
    return max(Counter(width for width in below if width > 1).values()) / len(widths)


def _are_columns(rows: list[list[str]], hints: Hints) -> bool:
    """Sentences also split at spaces, but not into the same number of words, with numbers in one place."""
    if hints.matches(rows[0]) and not hints.expects_no_header:
        return True
    body = [cells for cells in rows[1:] or rows if len(cells) == len(rows[-1])]
    numeric = sum(all(is_number(cell) or cell in MISSING for cell in column) for column in zip(*body, strict=True))
    return 2 * numeric >= len(rows[-1]) or (len(body) >= 10 and len(body) >= 0.9 * len(rows))
