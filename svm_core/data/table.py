"""Rows as the user gave them: the one way in for training and for prediction."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.data.names import folded, quoted_names
from svm_core.errors import InvalidData

# Squares and sums of larger values would overflow.
LARGEST_VALUE = 1e100
MOST_ROWS = 100_000_000
MOST_COLUMNS = 50_000_000
# Text that stands for an empty cell, once the spaces around it are gone.
MISSING = frozenset({"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "null", "NULL", "\\N"})

_SHARING = threading.RLock()

Parsed = TypeVar("Parsed")
# A request's cells are as they were meant. So are the types in a frame, or in a file such as Parquet. In an untyped
# file such as CSV, whether a cell is a number or empty is told from its spelling.
Origin = Literal["request", "typed", "untyped"]


class Guess(NamedTuple):
    """Something that was decided about the data, and that changed it. The user sees it as a warning."""

    code: str
    detail: str  # What was done, and the setting that overrules it.
    column: str | None = None
    n_rows: int | None = None


@dataclass(frozen=True)
class Table:
    """`cells` is a matrix, or a tuple of columns: float64 (NaN is empty), or objects (None is empty)."""

    cells: Matrix | tuple[np.ndarray, ...]
    names: Sequence[str] | None = None  # Without a header, the columns are x0, x1, …
    lines: np.ndarray | None = None  # Each row's line, from 1, if its file has lines.
    row_numbers: np.ndarray | None = None  # Each row's number among those that were sent, if these are only some.
    origin: Origin = "request"
    # LIBSVM text only: the index of column 0. Such a table spans just the indices that it happens to use.
    first_index: int | None = None
    decimal: str = "."
    decimal_is_known: bool = False  # Whether it was given, or found in the file.
    date_format: str | None = None
    missing: frozenset[str] = frozenset()  # More marks of an empty cell, as the user named them.
    guesses: tuple[Guess, ...] = ()  # About the whole file, so every chunk has the same.
    # The columns that a reader did not decode, by position: why not, and the remedy. Their cells are all empty.
    unreadable: Mapping[int, str] = field(default_factory=dict)
    starts_unnamed: bool = False  # Whether the header gave the first column no name.
    categories: frozenset[int] = frozenset()  # The columns that the file itself declares to be categories.

    @property
    def n_rows(self) -> int:
        return len(self.cells[0]) if isinstance(self.cells, tuple) else int(self.cells.shape[0])

    @property
    def n_columns(self) -> int:
        return len(self.cells) if isinstance(self.cells, tuple) else int(self.cells.shape[1])

    @property
    def from_file(self) -> bool:
        return self.origin != "request"

    @property
    def first_row(self) -> int:
        return 0 if self.row_numbers is None else int(self.row_numbers[0])

    def name(self, position: int) -> str:
        return f"x{position}" if self.names is None else self.names[position]

    def find(self, name: str) -> int | None:
        """The position of a column: by its exact name or, failing that, in any letter case."""
        if self.names is None:
            digits = folded(name).removeprefix("x")
            numbered = digits.isdecimal() and len(digits) < 10 and folded(name) == f"x{int(digits)}"
            return int(digits) if numbered and int(digits) < self.n_columns else None
        alike = self._positions.get(folded(name), [])
        found = [position for position in alike if self.names[position] == name] or alike
        if len(found) > 1:
            raise InvalidData(f"Columns {found[0]} and {found[1]} are both named {name!r:.60}. Rename one of them.")
        return found[0] if found else None

    def position(self, name: str, wanted_by: str = "The request") -> int:
        if (position := self.find(name)) is None:
            raise InvalidData(
                f"{wanted_by} needs the column {name!r:.60}, which is missing. Add it, or correct the name. "
                f"The columns are {quoted_names(map(self.name, range(self.n_columns)))}."
            )
        return position

    def positions_within(self, name: str, wanted_by: str) -> list[int]:
        """Of a column; or of `a.b` and `a.c`, if `a` is the object that they came from and holds nothing else."""
        own, prefix = self.find(name), f"{name}."
        if own is not None and (own in self.unreadable or any(c == c and c is not None for c in self.column_at(own))):
            return [own]
        inner = [at for at, other in enumerate(self.names or ()) if other.startswith(prefix)]
        return inner or [self.position(name, wanted_by)]

    def column(self, name: str) -> np.ndarray:
        return self.column_at(self.position(name))

    def column_at(self, position: int) -> np.ndarray:
        if position in self.unreadable:
            raise InvalidData(self.unreadable[position])
        if isinstance(self.cells, tuple):
            return self.cells[position]
        if self.first_index is not None and not 0 <= position < self.n_columns:
            return np.zeros(self.n_rows)
        return as_dense(self.cells[:, position : position + 1])[:, 0]

    def as_sent(self, rows: Any) -> Any:
        """The numbers by which the user knows these rows."""
        return rows if self.row_numbers is None else self.row_numbers[rows]

    def place(self, row: int, position: int | None = None) -> str:
        """Where a row or a cell is, for a message."""
        place = f"row {self.as_sent(row)}" + ("" if self.lines is None else f" (line {self.lines[row]})")
        if position is None:
            return place
        return f"{place}, column {position if self.names is None else f'{self.names[position]!r:.60}'}"

    def without(self, position: int) -> "Table":
        kept = [at for at in range(self.n_columns) if at != position]
        cells = tuple(self.cells[at] for at in kept) if isinstance(self.cells, tuple) else self.cells[:, kept]
        unreadable = {at - (at > position): why for at, why in self.unreadable.items() if at != position}
        categories = frozenset(at - (at > position) for at in self.categories if at != position)
        names = self.names and [self.names[at] for at in kept]
        return replace(self, cells=cells, names=names, unreadable=unreadable, categories=categories)

    def keeping(self, rows: np.ndarray | slice) -> "Table":
        """A table of these rows, which keep their numbers. The others are never read."""
        numbers = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
        return self._with_rows(rows, self.as_sent(numbers))

    def take(self, rows: np.ndarray | slice) -> "Table":
        """A part, such as a fold, that shares the parsing of the whole."""
        part = self._with_rows(rows, None if self.row_numbers is None else self.row_numbers[rows])
        if isinstance(self.cells, tuple):
            whole, own_rows = vars(self).get("_source") or (self, np.arange(self.n_rows))
            vars(part)["_source"] = whole, own_rows[rows]
        return part

    def parsed(self, parse: Callable[..., Parsed], *arguments: Hashable) -> Parsed:
        """`parse(table, *arguments)`, worked out once for a table and for all the parts taken from it."""
        if source := vars(self).get("_source"):
            with _SHARING:  # Folds in threads wait for the first, and do not each repeat its work.
                everything = source[0].parsed(parse, *arguments)
            part: Any = everything if everything is None else everything[source[1]]
            return cast(Parsed, part)
        if (key := (parse, *arguments)) not in self._parsed:
            self._parsed[key] = parse(self, *arguments)
        result: Parsed = self._parsed[key]
        return result

    def _with_rows(self, rows: np.ndarray | slice, numbers: np.ndarray | None) -> "Table":
        cells = tuple(column[rows] for column in self.cells) if isinstance(self.cells, tuple) else self.cells[rows]
        lines = None if self.lines is None else np.asarray(self.lines)[rows]
        return replace(self, cells=cells, lines=lines, row_numbers=numbers)

    @cached_property
    def _parsed(self) -> dict[Hashable, Any]:
        return {}

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names or ()):
            positions.setdefault(folded(name), []).append(position)
        return positions


def check_size(table: Table) -> None:
    if not table.n_columns or not table.n_rows:
        raise InvalidData("The data has no rows, or no columns. Send at least one of each.")
    for count, most, what in (table.n_rows, MOST_ROWS, "rows"), (table.n_columns, MOST_COLUMNS, "columns"):
        if count > most:
            raise InvalidData(f"The data has {count:,} {what}, and the limit is {most:,}. Send fewer.")


def objects(values: Sequence[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def within_range(cells: Matrix) -> bool:
    """False if any cell is NaN, too."""
    values = cells if isinstance(cells, np.ndarray) else sparse.csr_array(cells).data
    flat = values.ravel()
    # One pass settles all but the most extreme data. BLAS is the quicker to call, but would wake its threads for many.
    squares = np.vdot(flat, flat) if len(flat) < 4096 else np.einsum("i,i", flat, flat)
    return bool(squares <= LARGEST_VALUE**2 or np.abs(flat).max() <= LARGEST_VALUE)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) <= LARGEST_VALUE


def spelled(value: Any) -> str:
    """A short quotation of a JSON value, for a message."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list | dict) and value:
        return "a list" if isinstance(value, list) else "an object"
    return f"{value.item() if isinstance(value, np.generic) else value!r:.60}"
