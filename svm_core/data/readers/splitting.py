"""Delimited text split into cells, by Polars. A stray quote stays in its cell and swallows no other row."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from svm_core.data.readers import limits
from svm_core.data.readers.rows import Rows

# As a delimiter, this stands for any run of spaces and tabs.
WHITESPACE = " "
# With less text, and no quotes to heed, it takes longer to start Polars' reader than to do without.
_FEWEST_CHARACTERS = 8192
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
        waiting += block.removeprefix("\ufeff").replace("\n\ufeff", "\n") if "\ufeff" in block else block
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
    if delimiter == WHITESPACE and not _has_single_spaces(text):
        return _at_spaces(text, line), False
    if len(text) < _FEWEST_CHARACTERS and '"' not in text:
        split_lines = [row.split(delimiter) for row in text.split("\n")[:-1]]
        return Rows.of([(line + at, [cell or None for cell in cells]) for at, cells in enumerate(split_lines)]), False
    data = text.encode()
    quotes = _places(data, _QUOTE)
    is_open = len(quotes) % 2 == 1
    if _follows_the_standard(data, quotes, delimiter) and (may_go_on or not is_open):
        if is_open:
            data, quotes = data + b'"\n', np.append(quotes, len(data))
        rows = _by_the_standard(data, quotes, ord(delimiter), line)
    else:
        rows, is_open = _leniently([text], delimiter, line, may_go_on=may_go_on)
    if delimiter == "\t" and (pieces := _without_swallowed_rows(text, rows, is_open)):
        return _leniently(pieces, delimiter, line, may_go_on=is_open)
    return rows, is_open


def _places(data: bytes, byte: int) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == byte if byte in data else ())


def _follows_the_standard(data: bytes, quotes: np.ndarray, delimiter: str) -> bool:
    """RFC 4180, which Polars takes on trust: outside each pair of quotes is a cell's edge, or another pair."""
    characters = np.frombuffer(data, np.uint8)
    outside = characters[quotes[::2] - 1].tobytes() + characters[quotes[1::2] + 1].tobytes()
    return len(delimiter.encode()) == 1 and not outside.translate(None, f'{delimiter}"\n'.encode())


def _by_the_standard(data: bytes, quotes: np.ndarray, delimiter: int, line: int) -> Rows:
    """Polars reads each cell as a line of its own. So rows may be uneven, and a wide table costs no more."""
    line_ends = _places(data, _NEWLINE)
    quotes_before = np.searchsorted(quotes, line_ends)
    last_lines = np.flatnonzero(quotes_before % 2 == 0)
    row_ends = line_ends[last_lines]
    # The first cell is ours, since Polars takes text that begins with `x^` for compressed.
    flat = np.frombuffer(bytearray(b'""%c' % delimiter) + data, np.uint8)
    flat[3:][row_ends] = delimiter
    frame = pl.read_csv(
        flat.tobytes(), has_header=False, separator="\0", eol_char=chr(delimiter), schema={"cell": pl.String}
    )
    delimiters = np.flatnonzero(flat[3:] == delimiter)
    ends = 2 + np.searchsorted(delimiters, row_ends)
    if ends[-1] > len(frame):  # Some of them are inside quotes.
        before = np.searchsorted(delimiters, quotes)
        ends -= np.r_[0, np.cumsum(before[1::2] - before[::2])][quotes_before[last_lines] // 2]
    starts, lines = np.append(1, ends[:-1]), np.append(0, last_lines[:-1] + 1)
    return Rows(frame.to_series().rechunk(), starts, ends - starts, line + lines, line + last_lines)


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
    line_ends = tokens.str.count_matches("\n", literal=True).to_numpy().cumsum(dtype=np.int64)
    starts, last_lines = np.r_[0, ends[:-1]], line - 1 + line_ends[ends - 1]
    return Rows(_unquoted(cells), starts, ends - starts, np.r_[line, last_lines[:-1] + 1], last_lines), is_open


def _has_single_spaces(text: str) -> bool:
    """Then a space is a delimiter like any other, which is quicker."""
    if not text.isascii() or '"' in text or "\t" in text:
        return False
    is_space = np.frombuffer(text.encode(), np.uint8) <= ord(" ")
    return not (is_space[0] or (is_space[1:] & is_space[:-1]).any())


def _at_spaces(text: str, line: int) -> Rows:
    lines = pl.Series([text[:-1]], dtype=pl.String).str.split("\n").explode()
    # R, which writes most such files, puts a backslash before a quote inside quotes.
    rows = lines.str.extract_all(r'"(?:\\"|[^"]|"")*"(?:\s|$)|\S+' if '"' in text else r"\S+")
    cells = rows.explode(empty_as_null=True)
    if '"' in text:
        cells = cells.str.strip_chars_end()
        is_quoted = cells.str.starts_with('"') & cells.str.ends_with('"')
        cells = _unquoted(
            (cells.str.head(-1).str.replace_all('\\"', '""', literal=True) + '"').zip_with(is_quoted, cells)
        )
    return Rows.packed(cells, np.maximum(rows.list.len().to_numpy().astype(np.int64), 1), line + np.arange(len(lines)))


def _unquoted(cells: pl.Series) -> pl.Series:
    cell = pl.col("cell")
    inside = cell.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
    quoted = pl.when(cell.str.contains(f'^ *"{_INSIDE_QUOTES}" *$'))
    choice = quoted.then(inside.str.replace_all('""', '"', literal=True)).when(cell != "").then(cell)
    return cells.to_frame("cell").select(choice).to_series().rechunk()


def _without_swallowed_rows(text: str, rows: Rows, is_open: bool) -> list[str]:
    """Two stray quotes can look like one long cell, but real text does not have as many tabs on every line.

    Gives the text cut between the lines of each such cell, or nothing if there is none.
    """
    long = rows.take(np.flatnonzero((rows.last_lines > rows.lines)[: len(rows) - is_open]))
    if not len(long):
        return []
    lines, cuts = text.split("\n")[:-1], list[int]()
    for first, last, count in zip(
        long.lines - rows.lines[0], long.last_lines - rows.lines[0], long.counts, strict=True
    ):
        tabs = [line.count("\t") for line in lines[first : last + 1] if line]
        if len(set(tabs)) == 1 and sum(tabs) >= count:
            cuts += range(first + 1, last + 1)
    bounds = zip([0, *cuts], [*cuts, len(lines)], strict=True)
    return ["\n".join(lines[start:stop]) + "\n" for start, stop in bounds] if cuts else []
