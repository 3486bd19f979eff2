"""Rows of text, from a delimited file or a sheet, made into columns of numbers and columns of text."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import polars as pl

from service.readers.contents import Contents, Hints
from service.readers.header import Heading, Row, distinct_names
from service.readers.numbers import parse_numbers
from svm_core.errors import InvalidData
from svm_core.table import Table


class Grid:
    """A column is numeric until some chunk shows otherwise. Without a name, it is absent until filled."""

    def __init__(self, heading: Heading, decimal: str, hints: Hints) -> None:
        self.width, self._decimal = heading.width, decimal
        self._names = None if heading.names is None else distinct_names(heading.names)
        self._is_text = np.zeros(self.width, bool)
        self._is_text[list(hints.text_columns(self._names, self.width))] = True
        self._present = np.array([bool(name) for name in heading.names or "x" * self.width])

    def from_rows(self, rows: Sequence[Row]) -> Contents:
        fitted = (cells if len(cells) == self.width else self._trimmed(line, cells) for line, cells in rows)
        cells = pl.Series(list(chain.from_iterable(fitted)), dtype=pl.String)
        return self.from_cells(cells, np.array([line for line, _ in rows]))

    def from_cells(self, cells: pl.Series, lines: np.ndarray) -> Contents:
        """All cells in one series, row after row, so that the cost of a call is not paid per column."""
        values, words = parse_numbers(cells, self._decimal)
        matrix = values.reshape(-1, self.width)
        self._is_text[words % self.width] = True
        if not self._present.all():
            self._present |= self._is_text | ~np.isnan(matrix).all(axis=0)
        kept = np.flatnonzero(self._present)
        names = None if self._names is None else tuple(self._names[column] for column in kept)
        if not self._is_text.any():
            matrix = matrix if len(kept) == self.width else matrix.take(kept, axis=1)
            return Contents(Table(matrix, names, lines, decimal=self._decimal))

        places = np.flatnonzero(self._is_text)[:, None] + np.arange(0, len(cells), self.width)
        stripped = cells.gather(places.ravel()).str.strip_chars()
        texts = iter(stripped.replace("", None).to_numpy(writable=True).reshape(places.shape))
        columns = tuple(next(texts) if self._is_text[column] else matrix[:, column].copy() for column in kept)
        return Contents(Table(columns, names, lines, decimal=self._decimal))

    def _trimmed(self, line: int, cells: list[str]) -> list[str]:
        if len(cells) < self.width or "".join(cells[self.width :]).strip():
            raise InvalidData(
                f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has {self.width} "
                f"column{'s' * (self.width > 1)}; the line begins {cells[0]!r:.40}. Correct or remove it, "
                "quote any cell that holds the delimiter, or set `delimiter`."
            )
        return cells[: self.width]
