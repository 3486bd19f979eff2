"""Rows of text, from a delimited file or a sheet, made into columns of numbers and columns of text."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from svm_core.data.readers.contents import Contents, Hints
from svm_core.data.readers.header import Heading
from svm_core.data.readers.numbers import other_numbers, plain_numbers
from svm_core.data.readers.rows import Rows, stripped
from svm_core.data.readers.sifting import Sieve
from svm_core.data.readers.totals import Block, Totals
from svm_core.data.table import MISSING, Guess, Table

FEW_ROWS = 20


class Grid:
    """A column is numeric until some chunk shows otherwise. Without a name, it is absent until filled."""

    def __init__(self, heading: Heading, decimal: str, hints: Hints) -> None:
        self.width, self._heading, self._decimal = heading.width, heading, decimal
        self._names = None if heading.names is None else hints.distinct_names(heading.names)
        self._is_text = np.zeros(self.width, bool)
        self._is_text[list(hints.text_columns(self._names, self.width))] = True
        self._present = np.array([bool(name) for name in heading.names or "x" * self.width])
        # What a whole pass has settled.
        self._sieve: Sieve | None = None
        self._guesses: tuple[Guess, ...] = ()

    def read(self, blocks: Iterable[Rows]) -> Iterator[Contents]:
        """One pass over the table's rows. They may begin with its heading."""
        blocks = (replace(rows, numbers=plain_numbers(rows.cells, self._decimal)) for rows in blocks)
        if self._sieve is not None:
            for rows in self._sieve.again(blocks):
                yield self._contents(self._parsed(rows))
            return
        sieve, totals, held = Sieve(self._heading), Totals(self.width, self._decimal), None
        for rows, is_last in sieve.sift(blocks):
            block = self._parsed(rows)
            if not self._heading.all_rows and (found := totals.find(block, is_last)).any():
                sieve.skip("totals", rows.lines[found])
                if found.all():
                    continue
                block = self._parsed(rows.take(~found))
            if held:
                yield held
            held = self._contents(block)
        self._sieve, self._guesses = sieve, (*self._heading_guesses(), *sieve.guesses())
        if held:
            yield Contents(replace(held.table, guesses=self._guesses))

    def _parsed(self, rows: Rows) -> Block:
        places = np.arange(self.width)[:, None] + rows.starts
        values, is_text = rows.numbers[places], self._is_text.copy()
        is_unusual = np.isnan(values)
        # A row shows most columns of text, and spares the rest of their cells a closer look.
        if is_unusual[~is_text, 0].any():
            firsts = rows.cells.slice(int(rows.starts[0]), self.width).to_list()
            is_text |= [bool(cell) and cell[0].isalpha() and cell.strip() not in MISSING for cell in firsts]
        for stop in (FEW_ROWS, None) if len(rows) > 100 * FEW_ROWS else (None,):
            columns, at = np.nonzero(is_unusual[:, :stop] & ~is_text[:, None])
            if len(at):
                values[columns, at], is_word = other_numbers(rows.cells.gather(places[columns, at]), self._decimal)
                is_text[columns[is_word]] = True
        texts = stripped(rows.cells.gather(places[is_text].ravel())) if is_text.any() else rows.cells.clear()
        return Block(rows.lines, values, is_text, texts)

    def _contents(self, block: Block) -> Contents:
        self._is_text = block.is_text
        if not self._present.all():
            self._present |= self._is_text | ~np.isnan(block.values).all(axis=1)
        kept = np.flatnonzero(self._present)
        names = None if self._names is None else tuple(self._names[column] for column in kept)
        cells: np.ndarray | tuple[np.ndarray, ...]
        if self._is_text.any():
            objects = block.texts.to_numpy(writable=True).reshape(block.has_text.shape)
            objects[~block.has_text] = None
            texts = iter(objects)
            cells = tuple(next(texts) if self._is_text[column] else block.values[column].copy() for column in kept)
        else:
            cells = np.ascontiguousarray((block.values if len(kept) == self.width else block.values[kept]).T)
        unnamed = bool(self._heading.names and len(kept) and not self._heading.names[kept[0]])
        table = Table(cells, names, block.lines, decimal=self._decimal, decimal_is_known=True, starts_unnamed=unnamed)
        return Contents(replace(table, guesses=self._guesses) if self._guesses else table)

    def _heading_guesses(self) -> Iterator[Guess]:
        if titles := self._heading.titles:
            line, cells = titles[0]
            yield Guess(
                "skipped_titles",
                f"{len(titles)} row{'s' * (len(titles) > 1)} above the table {'were' if len(titles) > 1 else 'was'} "
                f"taken for titles or notes, from line {line} ({next(filter(None, cells))!r:.60}). "
                "If the table starts on another line, set `header_line`.",
                n_rows=len(titles),
            )
        if self._heading.has_row_names and self._names:
            yield Guess(
                "row_names",
                f"The header is one cell short, as R writes it, so the first column was taken for row names and "
                f"called {self._names[0]!r}. If it holds data, give it a name in the header.",
                column=self._names[0],
            )
