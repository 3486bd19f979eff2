"""Rows of text in bulk. One series holds every cell, so the cost of a call is paid neither by row nor by column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import polars as pl

# A line's number, and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Rows:
    # An empty cell is null, unless it was written as "".
    cells: pl.Series
    # For each row: the place of its first cell, its number of cells, and its first and last line.
    starts: np.ndarray
    counts: np.ndarray
    lines: np.ndarray
    last_lines: np.ndarray
    # Once the decimal mark is known: each cell's value if it is a plain number, else NaN.
    numbers: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @staticmethod
    def of(rows: Sequence[tuple[int, Sequence[str | None]]]) -> "Rows":
        """From rows that take a line each, as those of a sheet do."""
        cells = pl.Series(list(chain.from_iterable(cells for _, cells in rows)), dtype=pl.String)
        return Rows.packed(cells, np.array([len(cells) for _, cells in rows], int), np.array([n for n, _ in rows], int))

    @staticmethod
    def packed(cells: pl.Series, counts: np.ndarray, lines: np.ndarray) -> "Rows":
        return Rows(cells, counts.cumsum() - counts, counts, lines, lines)

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0, *(len(part.cells) for part in parts)])
        fields = [
            (p.starts + at, p.counts, p.lines, p.last_lines, p.numbers) for p, at in zip(parts, offsets, strict=False)
        ]
        cells = pl.concat([part.cells for part in parts], rechunk=True)
        return Rows(cells, *map(np.concatenate, zip(*fields, strict=True)))

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(
            self.cells, self.starts[rows], self.counts[rows], self.lines[rows], self.last_lines[rows], self.numbers
        )

    def listed(self) -> list[Row]:
        """With their cells stripped."""
        if not len(self):
            return []
        first, size = int(self.starts[0]), int(self.counts.sum())
        are_adjacent = self.starts[-1] + self.counts[-1] - first == size
        chosen = self.cells.slice(first, size) if are_adjacent else self.cells.gather(self._places(0))
        cells = [cell.strip() if cell else "" for cell in chosen.to_list()]
        rows = zip(self.lines.tolist(), self.counts.cumsum().tolist(), self.counts.tolist(), strict=True)
        return [(line, cells[end - count : end]) for line, end, count in rows]

    def without_numbers(self) -> np.ndarray:
        """The places of the rows that have none in their first few cells: a quick way to rule out most data."""
        places = np.arange(len(self))
        for column in range(min(8, self.counts.max(initial=0))):
            cells = self.starts[places] + np.minimum(column, self.counts[places] - 1)
            if not len(places := places[np.isnan(self.numbers[cells])]):
                break
        return places

    def column(self, position: int) -> pl.Series:
        """Stripped. A row that is too short gives its last cell."""
        return stripped(self.cells.gather(self.starts + np.minimum(position, self.counts - 1)))

    def filled(self, first: int = 0) -> np.ndarray:
        """How many cells of each row are not empty, from that column on."""
        is_filled = stripped(self.cells.gather(self._places(first))).str.len_bytes().to_numpy() > 0
        owners = np.repeat(np.arange(len(self)), np.maximum(self.counts - first, 0))
        return np.bincount(owners[is_filled], minlength=len(self))

    def blank(self, width: int) -> np.ndarray:
        """In a table of one column, a lone "" is not blank: that is how programs write an empty cell."""
        places = self.without_numbers()
        if len(places):
            firsts = self.cells.gather(self.starts[places])
            is_empty = ~firsts.str.contains(r"\S").fill_null(False)
            places = places[(is_empty & firsts.ne_missing("") if width == 1 else is_empty).to_numpy()]
        blank = np.zeros(len(self), bool)
        if len(places):
            blank[places] = self.take(places).filled() == 0
        return blank

    def _places(self, first: int) -> np.ndarray:
        counts = np.maximum(self.counts - first, 0)
        shifts = np.repeat(self.starts + first - (counts.cumsum() - counts), counts)
        return np.asarray(shifts + np.arange(len(shifts)))


def stripped(cells: pl.Series) -> pl.Series:
    return (cells.fill_null("") if cells.has_nulls() else cells).str.strip_chars()
