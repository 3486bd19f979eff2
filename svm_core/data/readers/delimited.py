"""CSV, TSV and tables separated by whitespace."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Hints, Reader
from svm_core.data.readers.grid import Grid
from svm_core.data.readers.header import MOST_TITLE_ROWS, find_heading, usual_width
from svm_core.data.readers.numbers import decimal_mark, is_absent, is_number
from svm_core.data.readers.rows import Row, Rows
from svm_core.data.readers.source import Source
from svm_core.data.readers.splitting import WHITESPACE, split
from svm_core.data.readers.subheaders import ROWS_COMPARED
from svm_core.errors import InvalidSetting

# In order of preference: where both fit, a comma is more likely to be inside a cell than a tab is.
DELIMITERS = ("\t", ";", ",", "|")
DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, "whitespace": WHITESPACE}
# For a single column: a control character that people's text does not hold.
NO_DELIMITER = "\x1f"
HEAD_CHARACTERS = 2**16
HEAD_LINES = 100_000
HEAD_CELLS = 20_000


def delimited_reader(source: Source) -> Reader:
    options, hints = source.options, source.hints
    first_line = next(source.text(100), "").partition("\n")[0]
    declared = re.fullmatch(r'"?sep=([^"])"?\1* *', first_line, re.IGNORECASE)
    skipped = options.header_line - 1 if options.header_line else int(bool(declared))
    given = options.delimiter or (declared and declared[1])
    delimiter = _checked(given) if given else _find_delimiter(source, skipped, hints)

    def blocks() -> Iterator[Rows]:
        return split(source.blocks(limits.CHUNK_CHARACTERS), delimiter, skipped)

    # The first pass goes on from the blocks that showed the heading.
    rest = blocks()
    head, seen = _head(rest)
    heading = find_heading(head, options, hints)
    body = (row for row in head if row[0] > heading.last_line)
    decimal = options.decimal or decimal_mark(body, delimiter, hints.decimal)
    grid, first_pass = Grid(heading, decimal, hints), [chain(seen, rest)]
    return lambda: grid.read(first_pass.pop() if first_pass else blocks())


def _checked(delimiter: str) -> str:
    if re.search(r'["\r\n\0\ud800-\udfff]', delimiter):
        raise InvalidSetting(f"`delimiter` cannot be {delimiter!r}. Give one such as ',', ';', tab or space.")
    return DELIMITER_NAMES.get(delimiter.lower(), delimiter)


def _head(blocks: Iterator[Rows]) -> tuple[list[Row], Iterator[Rows]]:
    """Enough rows to pass any titles and to show the decimal mark; and the blocks that were taken for them."""
    head: list[Row] = []
    seen: list[Rows] = []
    cells = size = lines = 0
    for rows in blocks:
        limits.check_width(int(rows.counts.max(initial=0)) - 1)  # The last may follow a trailing delimiter.
        seen.append(rows)
        step = max(1, HEAD_CELLS // 4 * len(rows) // len(rows.cells))
        for start in range(0, len(rows), step):
            part = rows.take(slice(start, start + step))
            head += [row for row in part.listed() if any(row[1])]
            cells, lines = cells + int(part.counts.sum()), lines + len(part)
            is_enough = len(head) > (MOST_TITLE_ROWS // 2 if cells > 4 * HEAD_CELLS else 2 * MOST_TITLE_ROWS)
            if (cells >= HEAD_CELLS and is_enough) or lines > HEAD_LINES:
                return head, iter(seen)
        if (size := size + int(rows.cells.estimated_size())) > 16 * HEAD_CHARACTERS and len(head) > 10:
            break
    return head, iter(seen)


def _find_delimiter(source: Source, skipped: int, hints: Hints) -> str:
    """The one that gives the most rows the same number of cells, beyond one."""
    lines: list[str] = []
    size = 0
    for line in islice(chain.from_iterable(source.lines(HEAD_CHARACTERS)), skipped, skipped + HEAD_LINES):
        lines += [line] if line.strip() else []
        size += len(line)
        if len(lines) == ROWS_COMPARED or (size > 8 * HEAD_CHARACTERS and len(lines) >= 8):
            break
    if not lines:
        return ","
    if hints.matches([lines[0].strip('" ')]) and not any(_names_columns(line, hints) for line in lines[1:4]):
        return NO_DELIMITER
    text = "\n".join(lines) + "\n"

    def rows_at(delimiter: str) -> list[list[str]]:
        return [cells for rows in split([text], delimiter) for _, cells in rows.listed() if any(cells)]

    def evenness(delimiter: str) -> float:
        if '"' in text or delimiter == WHITESPACE:
            return _evenness(list(map(len, rows_at(delimiter))))
        return _evenness([line.count(delimiter) + 1 for line in lines if line.strip(delimiter + " ")])

    # `1,5 2,5` has commas on every line, but only inside its numbers.
    last = lines[-1].split()
    if len(last) > 1 and "\t" not in lines[-1] and all(map(is_number, last)) and evenness(WHITESPACE):
        return WHITESPACE
    scores = {}
    for mark in DELIMITERS:
        scores[mark] = evenness(mark) if mark in text else 0
        if scores[mark] == 1:
            return mark
    best = max(scores, key=scores.__getitem__)
    if evenness(WHITESPACE) > max(0.5, scores[best]) and _are_columns(rows_at(WHITESPACE), hints):
        return WHITESPACE
    return best if scores[best] else NO_DELIMITER


def _names_columns(line: str, hints: Hints) -> bool:
    """Whether this is the header, and a line above with the target's name only a title."""
    cells = re.split(f"[{''.join(DELIMITERS)}]", line.replace('"', ""))
    return len(cells) > 1 and hints.matches(cells) and all(cell == cell.lstrip() for cell in cells)


def _evenness(widths: list[int]) -> float:
    """The share of rows with the commonest number of cells; 0 if most rows below the titles have one."""
    titles = next((at for at, width in enumerate(widths) if width > 1), len(widths))
    below = widths[titles:]
    if titles > min(MOST_TITLE_ROWS, len(below) + 1) or 2 * below.count(1) >= len(below):
        return 0
    width, count = max(Counter(width for width in below if width > 1).items(), key=lambda item: item[::-1])
    # R leaves the header one cell short, which is nearly as good.
    return (count + 0.5 * (below[0] == width - 1)) / len(widths)


def _are_columns(rows: list[list[str]], hints: Hints) -> bool:
    """Sentences also split at spaces, but not into the same number of words, with numbers in one place."""
    if hints.matches(rows[0]) and not hints.expects_no_header:
        return True
    width = usual_width(rows)
    body = [cells for cells in rows[1:] or rows if len(cells) == width]
    numeric = sum(all(is_number(cell) or is_absent(cell) for cell in column) for column in zip(*body, strict=True))
    return 2 * numeric >= width or (len(body) >= 10 and len(body) >= 0.9 * len(rows))
