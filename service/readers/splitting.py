"""Delimited text split into cells, by Polars. A stray quote stays in its cell and swallows no other row."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from service.readers import limits
from service.readers.rows import Rows

# As a delimiter, this stands for any run of spaces and tabs.
WHITESPACE = " "
# Marks where a row ends among the cells. No text holds it.
_END = "\0"
_INSIDE_QUOTES = r'(?:[^"]|"")*'
_QUOTE, _NEWLINE = b'"\n'


def split(blocks: Iterable[str], delimiter: str, skipped: int = 0) -> Iterator[Rows]:
    """The rows, blank ones too, of blocks of whole lines; but for the first `skipped` lines."""
    line, waiting, reread = skipped + 1, "", 0
    for block in blocks:
        if skipped:
            *passed, block = block.split("\n", skipped)
            skipped -= len(passed)
        # Files that were joined keep their byte-order marks.
        waiting += block.removeprefix("\ufeff").replace("\n\ufeff", "\n")
        if len(waiting) <= 2 * reread:  # Or a quote that is never closed would take quadratic time.
            continue
        rows, is_open = _split(waiting, delimiter, line, may_go_on=reread <= limits.LONGEST_LINE)
        if is_open:
            unfinished = int(rows.lines[-1])
            rows, waiting, line = rows.take(slice(-1)), waiting.split("\n", unfinished - line)[-1], unfinished
        else:
            waiting, line = "", int(rows.last_lines[-1]) + 1
        reread = len(waiting)
        yield rows
    if waiting:
        yield _split(waiting, delimiter, line, may_go_on=False)[0]


def _split(text: str, delimiter: str, line: int, *, may_go_on: bool) -> tuple[Rows, bool]:
    """The rows, and whether the last one ends inside quotes."""
    if delimiter == WHITESPACE:
        return _at_spaces(text, line), False
    data = text.encode()
    quotes = _standard_quotes(data, delimiter)
    if quotes is not None and (may_go_on or quotes % 2 == 0):
        is_open = quotes % 2 == 1
        rows = _by_the_standard(data + b'"\n' * is_open, delimiter, line)
    else:
        rows, is_open = _leniently([text], delimiter, line, may_go_on=may_go_on)
    if delimiter == "\t" and (pieces := _without_swallowed_rows(text, rows, is_open)):
        return _leniently(pieces, delimiter, line, may_go_on=is_open)
    return rows, is_open


def _standard_quotes(data: bytes, delimiter: str) -> int | None:
    """How many quotes there are; None unless the text follows RFC 4180, which Polars takes on trust."""
    if len(delimiter.encode()) > 1:
        return None
    if b'"' not in data:
        return 0
    characters = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(characters == _QUOTE)
    outside = np.concatenate([characters[quotes[::2] - 1], characters[quotes[1::2] + 1]])
    return len(quotes) if ((outside == ord(delimiter)) | (outside == _NEWLINE) | (outside == _QUOTE)).all() else None


def _by_the_standard(data: bytes, delimiter: str, line: int) -> Rows:
    """Polars reads each cell as a line of its own. So rows may be uneven, and a wide table costs no more."""
    end = delimiter + _END + delimiter
    # The first cell is ours, since Polars takes text that begins with `x^` for compressed.
    marked = end[1:].encode() + data.replace(b"\n", end.encode())
    frame = pl.read_csv(marked, has_header=False, separator="\n", eol_char=delimiter, schema={"cell": pl.String})
    cells = frame.to_series().rechunk()
    ends = cells.eq_missing(_END).arg_true().to_numpy().astype(np.int64)
    lines = line + np.arange(len(ends))
    if len(marked) - len(data) > 2 * len(ends):  # Some line ends are inside quotes.
        cells = cells.str.replace_all(end, "\n", literal=True)
        lines += _line_ends_until(cells)[ends]
    return Rows(cells, ends[:-1] + 1, np.diff(ends) - 1, lines[:-1], lines[1:] - 1)


def _leniently(pieces: list[str], delimiter: str, line: int, *, may_go_on: bool) -> tuple[Rows, bool]:
    """Quotes count only where they enclose a whole cell, within one piece of the text."""
    end = f"(?:{pl.escape_regex(delimiter)}|\n)"
    closed, unclosed = f' *"{_INSIDE_QUOTES}" *{end}', rf' *"{_INSIDE_QUOTES}\z'
    texts = pl.Series(pieces, dtype=pl.String)
    tokens = texts.slice(0, len(pieces) - may_go_on).str.extract_all(f"{closed}|.*?{end}").explode().drop_nulls()
    if may_go_on:
        tokens.append(texts.tail(1).str.extract_all(f"{closed}|{unclosed}|.*?{end}").explode())
    is_open = may_go_on and bool(tokens.tail(1).str.contains(f"^{unclosed}").item())
    ends_row = tokens.str.ends_with("\n")
    ends = 1 + ends_row.arg_true().to_numpy().astype(np.int64)
    cells = tokens.str.strip_suffix("\n").zip_with(ends_row, tokens.str.strip_suffix(delimiter))
    starts, last_lines = np.r_[0, ends[:-1]], line - 1 + _line_ends_until(tokens)[ends - 1]
    return Rows(_unquoted(cells), starts, ends - starts, np.r_[line, last_lines[:-1] + 1], last_lines), is_open


def _at_spaces(text: str, line: int) -> Rows:
    lines = pl.Series(text.split("\n")[:-1], dtype=pl.String)
    rows = lines.str.extract_all(rf'"{_INSIDE_QUOTES}"(?:\s|$)|\S+' if '"' in text else r"\S+")
    cells = rows.explode(empty_as_null=True)
    cells = _unquoted(cells.str.strip_chars_end()) if '"' in text else cells
    return Rows.packed(cells, np.maximum(rows.list.len().to_numpy().astype(np.int64), 1), line + np.arange(len(lines)))


def _unquoted(cells: pl.Series) -> pl.Series:
    cell = pl.col("cell")
    inside = cell.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
    quoted = pl.when(cell.str.contains(f'^ *"{_INSIDE_QUOTES}" *$'))
    choice = quoted.then(inside.str.replace_all('""', '"', literal=True)).when(cell != "").then(cell)
    return cells.to_frame("cell").select(choice).to_series().rechunk()


def _line_ends_until(cells: pl.Series) -> np.ndarray:
    return cells.str.count_matches("\n", literal=True).fill_null(0).to_numpy().cumsum(dtype=np.int64)


def _without_swallowed_rows(text: str, rows: Rows, is_open: bool) -> list[str]:
    """Two stray quotes can look like one long cell, but real text does not have as many tabs on every line.

    Gives the text cut between the lines of each such cell, or nothing if there is none.
    """
    long = rows.take(np.flatnonzero((rows.last_lines > rows.lines)[: len(rows) - is_open]))
    if not len(long):
        return []
    lines, cuts = text.split("\n")[:-1], []
    for first, last, count in zip(
        long.lines - rows.lines[0], long.last_lines - rows.lines[0], long.counts, strict=True
    ):
        tabs = [line.count("\t") for line in lines[first : last + 1] if line]
        if len(set(tabs)) == 1 and sum(tabs) >= count:
            cuts += range(first + 1, last + 1)
    bounds = zip([0, *cuts], [*cuts, len(lines)], strict=True)
    return ["\n".join(lines[start:stop]) + "\n" for start, stop in bounds] if cuts else []
