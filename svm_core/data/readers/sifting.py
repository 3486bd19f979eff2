"""Passing over rows that are not data, told by their shape: blank rows, repeated headers, and notes."""

import re
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from svm_core.data.readers.header import Heading
from svm_core.data.readers.numbers import is_number, is_word
from svm_core.data.readers.rows import Rows
from svm_core.data.readers.totals import names_a_summary
from svm_core.data.table import Guess
from svm_core.errors import InvalidData

MOST_FOOTER_ROWS = 30
# Looking for notes above a repeated header is slow, and a log may repeat its header for every row.
MOST_JOINS_IN_A_BLOCK = 500
ROWS_COMPARED = 20
LINES_SHOWN = 5
LONGEST_CODE = 3
KINDS = {"blank": "blank", "header": "another header", "totals": "totals or other summaries", "notes": "notes"}
# `Source: …`, a comment, a footnote, a rule.
_NOTE = re.compile(r"[^\W\d_][^:/]{0,30}[:：](\s|$)|#\s|[*†‡©]|//|[-=_+]{3}|\[\d+\] ", re.I)
_SOURCE = re.compile(r"(data )?(sources?|notes?|quelle|fuente) ?:", re.I)
_ROW_COUNT = re.compile(r"[(\[]?[\d,.]+ (rows?|records?|results?)\b", re.I)


class Sieve:
    """One pass over a table's rows. It remembers what it skipped, to report that, and to do the same again."""

    def __init__(self, heading: Heading) -> None:
        self._heading, self._width, self._last_line = heading, heading.width, heading.last_line
        self._skipped: list[np.ndarray] = []
        self._counts = dict.fromkeys(KINDS, 0)
        self._first_lines: dict[str, list[int]] = {kind: [] for kind in KINDS}
        self.skip("header", np.array([line for line, _ in heading.headers[1:]], int))

    def sift(self, blocks: Iterable[Rows]) -> Iterator[tuple[Rows, bool]]:
        """Rows that fit the table, and whether they are its last."""
        for rows, is_last in _regrouped(map(self._filled_body, blocks), self._width):
            kept = np.ones(len(rows), bool)
            if not self._heading.all_rows:
                headers = self._headers(rows)
                kept[headers] = False
                self.skip("header", rows.lines[headers])
                ends = [*headers[:MOST_JOINS_IN_A_BLOCK], *[len(rows)] * is_last]
                notes = [at for end in ends for at in self._notes_above(rows, end, kept)]
                kept[notes] = False
                self.skip("notes", rows.lines[notes])
            self._skip_or_refuse_uneven(rows, kept)
            self._count_blanks(rows, np.flatnonzero(kept).max(initial=-1) + 1 if is_last else len(rows))
            if kept.any():
                yield rows if kept.all() else rows.take(kept), is_last

    def again(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        skipped = np.sort(np.concatenate([*self._skipped, [np.iinfo(np.int64).max]]))
        for rows in map(self._filled_body, blocks):
            if (kept := skipped[np.searchsorted(skipped, rows.lines)] != rows.lines).any():
                yield rows.take(kept)

    def skip(self, kind: str, lines: np.ndarray) -> None:
        if len(lines):
            self._skipped.append(lines)
            self._count(kind, len(lines), lines)

    def guesses(self) -> Iterator[Guess]:
        parts = []
        for kind, count in self._counts.items():
            if lines := self._first_lines[kind]:
                more = f" and {count - len(lines):,} more" * (count > len(lines))
                parts.append(f"line{'s' * (count > 1)} {', '.join(map(str, lines))}{more} ({KINDS[kind]})")
        if total := sum(self._counts.values()):
            skipped = "1 row was skipped, since it is" if total == 1 else f"{total:,} rows were skipped, since they are"
            remedy = "" if self._heading.all_rows else " To read such rows as data, set `all_rows`."
            yield Guess("skipped_rows", f"{skipped} not data: {'; '.join(parts)}.{remedy}", n_rows=total)

    def _count(self, kind: str, count: int, lines: np.ndarray) -> None:
        self._counts[kind] += count
        self._first_lines[kind] = sorted(self._first_lines[kind] + np.sort(lines)[:LINES_SHOWN].tolist())[:LINES_SHOWN]

    def _filled_body(self, rows: Rows) -> Rows:
        if above := int(np.searchsorted(rows.lines, self._heading.last_line, "right")):
            self._last_line = max(self._last_line, int(rows.last_lines[above - 1]))  # A name may span lines.
            rows = rows.take(slice(above, None))
        blank = rows.blank(self._width)
        if self._heading.all_rows:
            blank &= rows.counts < self._width
        return rows.take(~blank) if blank.any() else rows

    def _count_blanks(self, rows: Rows, stop: int) -> None:
        """They are the gaps between the rows before `stop`. Those below the data are not worth a word."""
        after = np.r_[self._last_line, rows.last_lines[:-1]][:stop]
        gaps = rows.lines[:stop] - after - 1
        first = [after[at] + 1 + np.arange(min(gaps[at], LINES_SHOWN)) for at in np.flatnonzero(gaps)[:LINES_SHOWN]]
        if first:
            self._count("blank", int(gaps.sum()), np.concatenate(first))
        self._last_line = int(rows.last_lines[-1])

    def _headers(self, rows: Rows) -> list[int]:
        """Where a row of the header comes again, as it does in files that were joined."""
        found: set[int] = set()
        for line, header in self._heading.headers:
            names = [name.casefold() for name in header if name]
            if all(map(is_number, names)):
                continue
            places = np.arange(len(rows)) if any(map(is_number, names[:8])) else rows.without_numbers()
            for column in [column for column, name in enumerate(header) if name][:3]:
                if len(places) > ROWS_COMPARED:
                    cells = rows.take(places).column(column)
                    is_short = cells.str.len_bytes().to_numpy() <= 4 * max(map(len, names))
                    spellings = [name.lower() for name in header if name]
                    places = places[is_short][cells.filter(is_short).str.to_lowercase().is_in(spellings).to_numpy()]
            listed = rows.take(places).listed()
            if self._are_values(header, [row for _, row in listed], rows):
                continue
            for at, (other, row) in zip(places.tolist(), listed, strict=True):
                again = [cell.casefold() for cell in row if cell]
                if again == names and (self._width > 1 or row[0] == header[0]):
                    found.add(at)
                elif again != names and sorted(again) == sorted(names) and line == self._heading.headers[0][0]:
                    raise InvalidData(
                        f"Line {other} repeats the header of line {line} with its columns in another order. "
                        "Give every part of the file the same order."
                    )
        return sorted(found)

    def _are_values(self, header: list[str], suspects: list[list[str]], rows: Rows) -> bool:
        """Whether the names are cells of data too, as they may be if the columns are called A and B."""
        if self._width == 1:
            return len(header[0]) <= LONGEST_CODE and bool(np.isnan(rows.numbers[rows.starts]).all())
        names = set(header)
        return any(len(row) == len(header) and all(row) and set(row) < names for row in suspects)

    def _notes_above(self, rows: Rows, end: int, kept: np.ndarray) -> range:
        """The notes that end there: a footer, or the titles of the next of several joined files."""
        if not end or not kept[end - 1]:
            return range(0)
        if rows.counts[end - 1] == self._width and not np.isnan(rows.numbers[rows.starts[end - 1]]):
            return range(0)
        [(_, last)] = rows.take(slice(end - 1, end)).listed()
        if not _is_marked(last) and len(last) == self._width and (len(last) - last.count("") > 2 or all(last)):
            return range(0)
        start = max(0, end - MOST_FOOTER_ROWS - ROWS_COMPARED)
        near = rows.take(start + np.flatnonzero(kept[start:end]))
        cells = [row for _, row in near.listed()]
        # Only a blank line that is an exception sets a footer apart.
        gaps = 1 + np.flatnonzero(near.lines[1:] > near.last_lines[:-1] + 1)
        apart = gaps[0] if len(gaps) and gaps[0] > 2 and len(gaps) <= 3 else len(cells)
        count = 0
        for at in range(len(cells) - 1, 0, -1)[:MOST_FOOTER_ROWS]:
            above = [row for row in cells[:at] if len(row) >= self._width]
            if not kept[end - count - 1] or not self._is_note(cells[at], above, bool(at >= apart)):
                break
            count += 1
        return range(end - count, end)

    def _is_note(self, cells: list[str], above: list[list[str]], is_apart: bool) -> bool:
        """A row of data that is cut short, or has empty cells, is none."""
        filled = [cell for cell in cells if cell]
        if not filled or not above:
            return False
        text, column = filled[0], min(cells.index(filled[0]), self._width - 1)
        others = [row[column] for row in above if row[column]]
        is_marked, is_prose = _is_marked(filled), _is_prose(text)
        alike = sum(_is_marked([cell]) if is_marked else " " in cell or _is_prose(cell) for cell in others)
        is_usual = alike > len(others) / 2
        if text in others or not (is_marked or is_word(text)):
            return False
        is_misplaced = sum(not is_word(cell) for cell in others) > 2 * len(others) / 3
        if len(cells) < self._width or any(cells[self._width :]):
            if is_marked and not is_usual:
                return True
            is_unlike = is_apart or is_misplaced or (is_prose and not is_usual)
            return is_unlike and (len(filled) == 1 or (is_prose and not any(map(is_number, filled))))
        if is_misplaced and is_marked and not any(map(is_number, filled)):
            return True
        usually_filled = sorted(len(row) - row.count("") for row in above)[len(above) // 2]
        if _SOURCE.match(text) and len(filled) < usually_filled and not is_usual:
            return True
        if len(filled) > 2 or len(filled) >= usually_filled:
            return False
        if len(filled) == 2:
            return usually_filled > 3 and column == 0 and (is_apart or is_marked) and (is_misplaced or not is_usual)
        # A lone id or name is a row with empty cells. So is a text beside a gap or two, unless no other row has one.
        is_only_prose = len(others) >= ROWS_COMPARED / 2 and not any(map(_is_prose, others))
        is_alien = usually_filled > 3 or is_misplaced or is_only_prose
        is_remark = is_apart or (is_misplaced and text.replace(" ", "").isalpha())
        is_remark |= (is_marked or is_prose) and is_alien and not is_usual
        return is_remark and (column == 0 or is_marked or (is_prose and is_misplaced))

    def _skip_or_refuse_uneven(self, rows: Rows, kept: np.ndarray) -> None:
        uneven = kept & (rows.counts != self._width)
        if not uneven.any():
            return
        # Delimiters at the end of a line do no harm.
        uneven[uneven] = (rows.counts[uneven] < self._width) | (rows.take(uneven).filled(self._width) > 0)
        found: dict[str, list[int]] = {"notes": [], "totals": []}
        for line, cells in rows.take(uneven).listed():
            is_comment = cells[0].startswith(("# ", "##")) or cells == ["#"]
            is_summary = len(cells) < self._width and names_a_summary(cells)
            if self._heading.all_rows or not (is_comment or is_summary):
                raise InvalidData(
                    f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has {self._width} "
                    f"column{'s' * (self._width > 1)}; the line begins {cells[0]!r:.40}. Correct or remove it, "
                    "quote any cell that holds the delimiter, or set `delimiter`."
                )
            found["notes" if is_comment else "totals"].append(line)
        for kind, lines in found.items():
            self.skip(kind, np.array(lines, int))
        kept &= ~uneven


def _is_marked(cells: list[str]) -> bool:
    return bool(_NOTE.match(cells[0]) or _ROW_COUNT.match(" ".join(cells[:2])))


def _is_prose(text: str) -> bool:
    """Several words, or several characters of a script such as Chinese."""
    return len(text.split()) > 2 or len(text.encode()) > 2 * len(text) > 12


def _regrouped(blocks: Iterable[Rows], width: int) -> Iterator[tuple[Rows, bool]]:
    """The blocks, and whether each is the last. That one is long enough to hold a footer and some rows above.

    Two are joined if a note may lie where they meet, since it is told by the rows around it.
    """

    def may_be_note(rows: Rows, at: int) -> bool:
        start = int(rows.starts[at])
        return bool(np.isnan(rows.numbers[start]) and (rows.counts[at] < width or not rows.cells[start + width - 1]))

    waiting, is_joined = deque[Rows](), False
    for rows in filter(len, blocks):
        is_joined = bool(waiting) and not is_joined and (may_be_note(waiting[-1], -1) or may_be_note(rows, 0))
        waiting.append(Rows.joined([waiting.pop(), rows]) if is_joined else rows)
        while sum(map(len, waiting)) - len(waiting[0]) > MOST_FOOTER_ROWS:
            yield waiting.popleft(), False
    if waiting:
        yield Rows.joined(waiting), True
