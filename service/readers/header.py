"""Finding where a table starts: the titles above it, its header if it has one, and its width."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from service.readers import limits
from service.readers.contents import Hints
from service.readers.numbers import is_number
from svm_core.errors import InvalidData
from svm_core.table import MISSING

# A line's number, and its cells.
Row = tuple[int, list[str]]

MOST_TITLE_ROWS = 30
ROWS_COMPARED = 100
LONGEST_LIKELY_NAME = 60


@dataclass(frozen=True)
class Heading:
    # As the file has them, so perhaps empty or repeated. None if it has no header.
    names: list[str] | None
    width: int
    # The last line that is not data, or 0.
    last_line: int


def find_heading(rows: Sequence[Row], header: bool | None, hints: Hints) -> Heading:
    """From the first rows that are not blank, their cells stripped."""
    if not rows:
        return Heading(None, 1, 0)
    sample = [cells for _, cells in rows[: MOST_TITLE_ROWS + ROWS_COMPARED]]
    start = _count_titles(sample, header, hints)
    (line, top), body = rows[start], sample[start + 1 :]
    if header is None:
        header = _is_header(top, body, hints, line)
    # Cells past the last one that is ever filled come from delimiters at the ends of the lines.
    width = max(_reach(cells) for _, cells in rows[start:] if len(cells) == len(top))
    if not header and hints.expects_no_header:
        width = max(width, min(len(top), 1 + max(int(name[1:][:9]) for name in hints.expected_names)))
    limits.check_width(width)
    return Heading(top[:width], width, line) if header else Heading(None, width, line - 1)


def distinct_names(names: Sequence[str]) -> tuple[str, ...]:
    """With plain spaces. An empty name becomes x3, for its place; a repeated one, in any case, age_2."""
    names = [" ".join(name.split()) for name in names]
    taken = {name.casefold() for name in names}
    seen: set[str] = set()
    suffixes: Counter[str] = Counter()
    result = []
    for column, given in enumerate(names):
        name = stem = given or f"x{column}"
        while (not given or given.casefold() in seen) and name.casefold() in taken:
            suffixes[stem.casefold()] += 1
            name = f"{stem}_{suffixes[stem.casefold()] + 1}"
        seen.add(given.casefold())
        taken.add(name.casefold())
        result.append(name)
    return tuple(result)


def _reach(cells: list[str]) -> int:
    return next((column + 1 for column in reversed(range(len(cells))) if cells[column]), 0)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _count_titles(rows: list[list[str]], header: bool | None, hints: Hints) -> int:
    """A row is skipped only if it cannot be data: a header follows it, or it is a lone remark."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    full = max(_filled(cells) for cells in rows if len(cells) == width)
    firsts = Counter(cells[0] for cells in rows)

    def is_remark(cells: list[str]) -> bool:
        alone = len(cells) == 1 < width and not is_number(cells[0]) and firsts[cells[0]] == 1
        return alone or (cells[0].startswith("#") and len(cells) != width)

    def may_be_title(cells: list[str]) -> bool:
        if hints.matches(cells) and len(cells) == width and 2 * _filled(cells) >= full:
            return False
        short = _filled(cells) < full and (_filled(cells) <= max(2, full // 2) or len(cells) < width - 1)
        return is_remark(cells) or (short and not is_number(next(filter(None, cells))))

    candidates = rows[: min(MOST_TITLE_ROWS, len(rows) - 1)]
    remarks = next((at for at, cells in enumerate(candidates) if not is_remark(cells)), len(candidates))
    titles = next((at for at, cells in enumerate(candidates) if not may_be_title(cells)), len(candidates))
    if titles > remarks and header is not False:
        top, body = rows[titles], rows[titles + 1 :]
        over_numbers = _over_numbers(top, body)
        words = over_numbers and not any(map(is_number, over_numbers))
        if hints.matches(top) or words or _names_categories(top, body):
            return titles
    return remarks


def _is_header(top: list[str], body: list[list[str]], hints: Hints, line: int) -> bool:
    if hints.matches(top):
        return True
    repeats = any(cell in below for cell, below in _columns(top, body) if not is_number(cell))
    over_numbers = _over_numbers(top, body)
    words = [cell for cell in over_numbers if not is_number(cell)]
    if words:
        # A few words among numbers may be names beside years, or a slip in a row of data.
        if 2 * len(words) < len(over_numbers) or (repeats and top not in body):
            _refuse_doubt(line, f"it has {words[0]!r:.60} above numbers, but its other cells look like data")
        return True
    counted = [cell for cell in top if is_number(cell)]
    if len(counted) >= 3 and len(body) >= 10 and counted == [str(n) for n in range(len(counted))]:
        _refuse_doubt(line, "it counts 0, 1, 2, as the names of a data frame's columns do")
    if counted or hints.expects_no_header or max(map(len, top)) > LONGEST_LIKELY_NAME:
        return False
    if _names_categories(top, body):
        return True
    if not body:
        return not hints.expected_names and len(top) > 1
    if not repeats and not hints.expected_names:
        _refuse_doubt(line, "it holds only words, like the lines below it")
    return False


def _columns(top: list[str], body: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each top cell with the cells below it, leaving out missing ones. A wide table shows enough early."""
    body = [cells for cells in body[: max(5, 5000 // len(top))] if len(cells) >= _reach(top)]
    return [
        (cell, [below for below in column if below not in MISSING])
        for cell, *column in zip(top, *body, strict=False)
        if cell not in MISSING
    ]


def _over_numbers(top: list[str], body: list[list[str]]) -> list[str]:
    """The top cells of the columns that hold numbers, but for the odd word."""
    return [
        cell
        for cell, below in _columns(top, body)
        if (count := sum(map(is_number, below))) > 0.8 * len(below) or count == len(below) - 1 > 1
    ]


def _names_categories(top: list[str], body: list[list[str]]) -> bool:
    """Whether some column repeats a few values, and no top cell occurs again in its column."""
    columns = [(cell, Counter(below)) for cell, below in _columns(top, body) if below]
    if any(cell in counts or is_number(cell) for cell, counts in columns):
        return False
    return any(min(counts.values()) > 1 for _, counts in columns)


def _refuse_doubt(line: int, reason: str) -> NoReturn:
    raise InvalidData(f"Line {line} may be a header or a row of data: {reason}. Set `header` to true or false.")
