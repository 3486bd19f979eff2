"""Lines of delimited text split into cells. A stray quote stays in its cell and swallows no other row."""

import csv
import re
from collections import deque
from collections.abc import Iterator

from service.readers import limits
from service.readers.header import Row
from svm_core.errors import InvalidData

# As a delimiter, this stands for any run of spaces and tabs.
WHITESPACE = " "
# Every unclosed quote has the following lines read twice; without a bound that could take quadratic time.
MOST_REREADS_PER_LINE = 50

csv.field_size_limit(max(csv.field_size_limit(), limits.LONGEST_LINE))


class Splitter:
    def __init__(self, batches: Iterator[list[str]], delimiter: str) -> None:
        self._batches, self._delimiter = batches, delimiter
        self._waiting: deque[str] = deque()
        self._rereads = 0
        # The number of the last line that was taken.
        self.line = 0
        if delimiter == WHITESPACE:
            self._cell = re.compile(r'[ \t]*(?:"((?:[^"]|"")*+)"(?![^ \t])|([^ \t]+))')
        else:
            mark = re.escape(delimiter)
            self._cell = re.compile(rf' *+(?:"((?:[^"]|"")*+)" *+|(.*?)){mark}')

    def waiting(self) -> deque[str]:
        """The lines that are read but not yet taken; none only at the end of the file."""
        if not self._waiting:
            self._waiting.extend(next(self._batches, ()))
        return self._waiting

    def skip(self, count: int) -> None:
        while count and (waiting := self.waiting()):
            taken = min(count, len(waiting))
            self._waiting = deque(list(waiting)[taken:])
            self.line, count = self.line + taken, count - taken

    def rows(self, lines: int) -> Iterator[Row]:
        """The rows that start within so many lines, but for blank ones."""
        last = self.line + lines
        while self.line < last and self.waiting():
            text = self._waiting.popleft()
            self.line = line = self.line + 1
            if '"' in text:
                cells = self._by_the_standard(text) or self._leniently(text)
            else:
                cells = text.split(None if self._delimiter == WHITESPACE else self._delimiter)
            if any(map(str.strip, cells)):
                yield line, cells

    def _by_the_standard(self, text: str) -> list[str] | None:
        """RFC 4180, where a quoted cell may span lines. None, with no line taken, if it does not apply."""
        if len(self._delimiter) > 1 or self._delimiter == WHITESPACE:
            return None
        further: list[str] = []

        def feed() -> Iterator[str]:
            yield text + "\n"
            while self.waiting():
                further.append(self._waiting.popleft())
                yield further[-1] + "\n"

        try:
            cells = next(csv.reader(feed(), delimiter=self._delimiter, strict=True, skipinitialspace=True))
        except csv.Error:
            cells = None
        if cells and not (further and self._are_whole_rows([text, *further])):
            self.line += len(further)
            return cells
        self._waiting.extendleft(reversed(further))
        self._rereads += len(further)
        if self._rereads > MOST_REREADS_PER_LINE * (self.line + 10_000):
            raise InvalidData(
                f"Line {self.line} opens a quote that is never closed, as many lines before it do. "
                'Put quotes round each cell that holds one, and double those inside it: "a ""b"" c".'
            )
        return None

    def _are_whole_rows(self, lines: list[str]) -> bool:
        """Two stray quotes can look like one long cell. Real text does not have a tab on every line."""
        tabs = lines[0].count("\t")
        return self._delimiter == "\t" and tabs > 0 and all(line.count("\t") == tabs for line in lines if line)

    def _leniently(self, text: str) -> list[str]:
        """Quotes count only where they enclose a whole cell."""
        ended = text.rstrip() if self._delimiter == WHITESPACE else text + self._delimiter
        return [bare or quoted.replace('""', '"') for quoted, bare in self._cell.findall(ended)]
