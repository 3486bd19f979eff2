"""What a reader is told and what it gives back."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.names import distinct_names, folded
from svm_core.data.table import Table


@dataclass(frozen=True)
class Hints:
    """What the caller knows about a file. The format itself always comes from the content."""

    # Only for messages.
    filename: str | None = None
    # Columns to keep as they are spelled, by name in any letter case; x0, x1, … without a header.
    as_text: frozenset[str] = frozenset()
    # The target, or a model's columns: they help to find the header and the sheet.
    expected_names: tuple[str, ...] = ()
    # Keep the last column as it is spelled, if there is no header.
    last_as_text: bool = False
    # Keep every column as it is spelled.
    all_as_text: bool = False
    # Columns whose float32 cells keep their exact value, 0.10000000149, even as text.
    widened: frozenset[str] = frozenset()
    # The mark of a model's training file. It settles a cell such as 1,911.
    decimal: str = "."

    def distinct_names(self, given: Sequence[str]) -> tuple[str, ...]:
        """The `b` that follows a `B` keeps its name if it is expected, so that `B` is not taken for it."""
        names = list(distinct_names(given))
        for name in set(self.expected_names).intersection(given).difference(names):
            names[given.index(name)] = name
        return tuple(names)

    def matches(self, cells: Sequence[str]) -> bool:
        """Whether enough of these cells are expected names that it is no coincidence."""
        expected = self._expected
        found = expected.intersection(map(folded, cells))
        if not any(letter.isalpha() for name in found for letter in name):
            return len(found) == len(expected) > 2
        return 2 * len(found) >= min(len(expected), len(cells))

    def count_matches(self, cells: Sequence[str]) -> int:
        return len(self._expected.intersection(map(folded, cells)))

    @cached_property
    def _expected(self) -> set[str]:
        return set(map(folded, self.expected_names))

    @property
    def expects_no_header(self) -> bool:
        return bool(self.expected_names) and all(re.fullmatch(r"[xX]\d+", n) for n in self.expected_names)

    def text_columns(self, names: Sequence[str] | None, width: int) -> set[int]:
        if self.all_as_text:
            return set(range(width))
        wanted = set(map(folded, self.as_text))
        shown = names or [f"x{column}" for column in range(width)]
        chosen = {column for column, name in enumerate(shown) if folded(name) in wanted}
        return chosen | {width - 1} if names is None and self.last_as_text else chosen

    def widened_columns(self, names: Sequence[str] | None, width: int) -> set[int]:
        return Hints(as_text=self.widened).text_columns(names, width) if self.widened else set()


@dataclass(frozen=True)
class Contents:
    """A file's rows, and its labels if the format keeps them apart from the columns."""

    table: Table
    labels: np.ndarray | None = None


# Each call reads the file from its start. A reader remembers what it has learned, such as a column that turns
# to text near the end, so all the chunks of a second pass have the same columns.
Reader = Callable[[], Iterator[Contents]]


def layout_of(chunk: Contents) -> tuple[Any, ...]:
    """Equal for chunks that can be joined."""
    table = chunk.table
    columns = table.cells if isinstance(table.cells, tuple) else ()
    types = tuple(column.dtype for column in (*columns, chunk.labels) if column is not None)
    width = None if sparse.issparse(table.cells) else table.n_columns
    return table.names, table.first_index, tuple(table.unreadable), types, width


def joined(chunks: Sequence[Contents]) -> Contents:
    """The rest is taken from the last chunk, since only by then has a reader made all its guesses."""
    cells, lines = _stacked([chunk.table.cells for chunk in chunks]), _stacked([chunk.table.lines for chunk in chunks])
    return Contents(replace(chunks[-1].table, cells=cells, lines=lines), _stacked([chunk.labels for chunk in chunks]))


def _stacked(parts: list[Any]) -> Any:
    if len(parts) == 1 or parts[0] is None:
        return parts[0]
    if isinstance(parts[0], tuple):
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
    if not sparse.issparse(parts[0]):
        return np.concatenate(parts)
    for part in parts:  # LIBSVM text widens as it is read.
        part.resize((part.shape[0], parts[-1].shape[1]))
    return sparse.vstack(parts, format="csr")
