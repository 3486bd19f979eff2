"""Finding where a table starts: the titles above it, its header if it has one, and its width."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from svm_core.data.columns.units import is_measure
from svm_core.data.readers import limits
from svm_core.data.readers.contents import Hints
from svm_core.data.readers.numbers import is_absent, is_number
from svm_core.data.readers.rows import Row
from svm_core.data.readers.subheaders import ROWS_COMPARED, TYPE_NAME, count_subheaders
from svm_core.data.table import MISSING
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import FileOptions

MOST_TITLE_ROWS = 30
MOST_WIDE_NOTES = 3
LONGEST_LIKELY_NAME = 60


@dataclass(frozen=True)
class Heading:
    # As the file has them, so perhaps empty or repeated. None if it has no header.
    names: list[str] | None
    width: int
    # The last line that is not data, or 0.
    last_line: int
    titles: Sequence[Row] = ()
    # The header, and the rows below it that are not data either.
    headers: Sequence[Row] = ()
    has_row_names: bool = False
    all_rows: bool = False


def find_heading(rows: Sequence[Row], options: FileOptions, hints: Hints) -> Heading:
    """From the first rows that are not blank, their cells stripped."""
    header = options.header
    if options.header_line:
        rows, header = [row for row in rows if row[0] >= options.header_line], header is not False
        if not rows or rows[0][0] != options.header_line:
            raise InvalidSetting(
                f"`header_line` is {options.header_line}, but that line is blank or past the end of the file. "
                "Give the line of the header, counting from 1."
            )
    if not rows:
        return Heading(None, 1, 0)
    sample = [cells for _, cells in rows[: MOST_TITLE_ROWS + ROWS_COMPARED]]
    if marks := set(options.missing):
        sample = [["?" if cell in marks and not is_number(cell) else cell for cell in cells] for cells in sample]
    start = 0 if options.header_line else _count_titles(sample, header, hints)
    (line, written), body = rows[start], sample[start + 1 :]
    top = written if header is False else _aligned(written, body)
    if header is None:
        header = _is_header(top, body, hints, line)
    top = top if header else written
    # Cells past the last one that is ever filled come from delimiters at the ends of the lines.
    width = _reach(top)
    if width < len(top):
        width = max(width, *(_reach(cells) for _, cells in rows[start:] if len(cells) == len(top)))
    if not header and hints.expects_no_header:
        width = max(width, min(len(top), 1 + max(int(name[1:][:9]) for name in hints.expected_names)))
    limits.check_width(width)
    if not header:
        return Heading(None, width, line - 1, rows[:start], all_rows=options.all_rows)
    as_text = hints.text_columns(top, width) - hints.widened_columns(top, width)
    headers = rows[start : start + 1 + (0 if options.all_rows else count_subheaders(top[:width], body, as_text))]
    return Heading(top[:width], width, headers[-1][0], rows[:start], headers, top is not written, options.all_rows)


def _reach(cells: list[str]) -> int:
    reach = len(cells)
    while reach and not cells[reach - 1]:
        reach -= 1
    return reach


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def usual_width(rows: list[list[str]]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _aligned(top: list[str], body: list[list[str]]) -> list[str]:
    """With an empty name in front, if the rows have one more cell and begin with their own names, as R writes them."""
    if not body or usual_width(body) != len(top) + 1 or not all(top) or all(map(is_number, top)):
        return top
    rows = [cells for cells in body if len(cells) == len(top) + 1]
    names = [cells[0] for cells in rows]
    # Each of several joined files may count from 1.
    are_distinct = len(set(names)) == len(names) or top in body
    are_names = all(name.isdecimal() or not is_number(name) for name in names) or names[0].isdecimal()
    return ["", *top] if are_distinct and are_names and any(cells[-1] for cells in rows) else top


def _could_be_names(cells: list[str]) -> bool:
    are_distinct = all(cells[1 : _reach(cells)]) and len(set(filter(None, cells))) == _filled(cells)
    return are_distinct and not _is_prose(cells) and not any(map(is_number, cells[:ROWS_COMPARED]))


def _is_prose(cells: list[str]) -> bool:
    text = " ".join(filter(None, cells))
    return len(text.split()) > 2.5 * _filled(cells) or bool(re.search(r"\w: \w|\d{4}-\d\d-\d\d|\w{4}\.$", text))


def _are_plainer_names(cells: list[str], above: list[str]) -> bool:
    """Whether a row of single words, which are no units or types, lies below phrases."""
    are_words = all(re.fullmatch(r"[^\W\d][\w.]{2,}", cell) for cell in cells) and " " in "".join(above)
    return are_words and not any(TYPE_NAME.fullmatch(cell) or is_measure(cell) for cell in cells)


def _count_titles(rows: list[list[str]], header: bool | None, hints: Hints) -> int:
    """A row is skipped only if it cannot be data: a header follows it, or it is a lone remark."""
    width = usual_width(rows)
    if header is not False and (named := _row_of_expected_names(rows, width, hints)) is not None:
        return named
    reach = max(map(_reach, [cells for cells in rows if len(cells) == width][-max(2, len(rows) // 2) :]))
    full = max(_filled(cells) for cells in rows if len(cells) == width and _reach(cells) <= reach)
    firsts = Counter(cells[0] for cells in rows)

    def is_remark(cells: list[str]) -> bool:
        alone = len(cells) == 1 < width and not is_number(cells[0]) and firsts[cells[0]] == 1
        return alone or (cells[0].startswith("#") and len(cells) != width)

    def is_short(cells: list[str]) -> bool:
        return _filled(cells) < full and (_filled(cells) <= max(2, full // 2) or len(cells) < width - 1)

    def may_be_title(at: int) -> bool:
        cells = rows[at]
        if hints.matches(cells) and len(cells) in (width, width - 1) and 2 * _filled(cells) >= full > 0:
            return is_remark(cells)
        is_odd = is_short(cells) or len(cells) != width or _reach(cells) > reach
        is_unlikely = not _could_be_names(cells) or (
            not hints.expected_names and _are_plainer_names(rows[at + 1], cells)
        )
        is_wide_note = width > 1 and is_unlikely and any(map(_could_be_names, rows[at + 1 : at + 3]))
        return is_remark(cells) or ((is_odd or is_wide_note) and not is_number(next(filter(None, cells))))

    def is_header(at: int) -> bool:
        top, body = _aligned(rows[at], rows[at + 1 :]), rows[at + 1 :]
        over_numbers = _over_numbers(top, body)
        words = over_numbers and not any(map(is_number, over_numbers))
        return bool(hints.matches(top) or words or _names_categories(top, body))

    candidates = range(min(MOST_TITLE_ROWS, len(rows) - 1))
    remarks = next((at for at in candidates if not is_remark(rows[at])), len(candidates))
    if header is False:
        return remarks
    titles = next((at for at in candidates if not may_be_title(at)), len(candidates))
    for at in range(titles, remarks, -1):
        # A row as wide as the table gives way only to a better header, not to its own units.
        above = rows[at - 1]
        is_better = is_short(above) or is_remark(above) or (_could_be_names(rows[at]) and not is_short(rows[at]))
        if (at == titles or not is_short(rows[at])) and is_better and is_header(at):
            return at
    return remarks


def _row_of_expected_names(rows: list[list[str]], width: int, hints: Hints) -> int | None:
    """The header that the target's or the model's names point to, below notes of any shape."""
    if not hints.expected_names or hints.expects_no_header or width == 1:
        return None
    scores, n_wide = {}, 0
    for at, cells in enumerate(rows[:MOST_TITLE_ROWS]):
        if len(cells) >= width - 1 and 2 * _filled(cells) >= width and hints.matches(cells):
            below = [row for row in rows[at + 1 :] if row != cells]
            # The target's name may be one of its values too.
            if not at or not any(is_number(cell) or cell in column for cell, column in _columns(cells, below[1:])):
                scores[at] = hints.count_matches(cells), _reach(cells) <= width, _could_be_names(cells)
                if scores[at] == (len(hints.expected_names), True, True):
                    break
        n_wide += len(cells) == width and 2 * _filled(cells) > width
        if n_wide > MOST_WIDE_NOTES or (len(cells) == width and is_number(cells[0])):
            break
    return max(scores, key=scores.__getitem__, default=None)


def _is_header(top: list[str], body: list[list[str]], hints: Hints, line: int) -> bool:
    if hints.matches(top):
        return True
    others = [cells for cells in body if not _is_again(top, cells)]
    repeats = _recurs(top, others)
    over_numbers = _over_numbers(top, others)
    words = [cell for cell in over_numbers if not is_number(cell)]
    if words:
        # A few words among numbers may be names beside years, or a slip in a row of data.
        if 2 * len(words) < len(over_numbers) or repeats:
            _refuse_doubt(line, f"it has {words[0]!r:.60} above numbers, but its other cells look like data")
        return True
    counted = [cell for cell in top if is_number(cell)]
    if len(counted) >= 3 and len(body) >= 10 and counted == [str(n) for n in range(len(counted))]:
        _refuse_doubt(line, "it counts 0, 1, 2, as the names of a data frame's columns do")
    if counted or hints.expects_no_header or max(map(len, top)) > LONGEST_LIKELY_NAME:
        return False
    if _names_categories(top, others[count_subheaders(top, others) :] if len(top) > 1 else body):
        return True
    if not body:
        return not hints.expected_names and len(top) > 1
    if not _recurs(top, body) and not hints.expected_names:
        _refuse_doubt(line, "it holds only words, like the lines below it")
    return False


def _recurs(top: list[str], body: list[list[str]]) -> bool:
    return any(cell in below for cell, below in _columns(top, body) if not is_number(cell))


def _is_again(top: list[str], cells: list[str]) -> bool:
    """Whether a row of words is the top one once more, in any order and letter case."""
    if is_number(cells[0]) or is_number(cells[-1]):
        return False
    return sorted(filter(None, map(str.casefold, top))) == sorted(filter(None, map(str.casefold, cells)))


def _columns(top: list[str], body: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each top cell with the cells below it, leaving out missing ones. A wide table shows enough early."""
    body = [cells for cells in body[: max(5, 5000 // len(top))] if len(cells) >= _reach(top)]
    return [
        (cell, [below for below in column if below not in MISSING])
        for cell, *column in zip(top, *body, strict=False)
        if cell not in MISSING
    ]


def _over_numbers(top: list[str], body: list[list[str]]) -> list[str]:
    """The top cells of the columns that hold numbers, but for marks such as `-` and the odd word."""
    found = []
    for cell, below in _columns(top, body):
        count = sum(map(is_number, below))
        n_words = len(below) - count and len(below) - count - sum(map(is_absent, below))
        if (count > 4 * n_words or n_words == 1 < count) and not is_absent(cell):
            found.append(cell)
    return found


def _names_categories(top: list[str], body: list[list[str]]) -> bool:
    """Whether some column repeats a few values, and no top cell occurs again in its column."""
    columns = [(cell, Counter(below)) for cell, below in _columns(top, body) if below]
    if any(cell in counts or is_number(cell) for cell, counts in columns):
        return False
    return any(min(counts.values()) > 1 for _, counts in columns)


def _refuse_doubt(line: int, reason: str) -> NoReturn:
    raise InvalidData(f"Line {line} may be a header or a row of data: {reason}. Set `header` to true or false.")
