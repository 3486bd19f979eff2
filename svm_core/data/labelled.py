"""Rows with their labels and weights as they were given, and the ways in which a task may read those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_core.data.columns import cells
from svm_core.data.labels import labels_of
from svm_core.data.names import first_few
from svm_core.data.table import LARGEST_VALUE, Guess, Table, is_number, objects, spelled
from svm_core.data.targets import check_weights
from svm_core.errors import InvalidData

_MOST_QUOTED = 5


@dataclass(frozen=True)
class LabelledRows:
    table: Table
    target: int | None  # The column that holds the labels, if one does.
    labels: Any  # Else parsed JSON, or an array.
    sample_weight: Any  # Likewise, or a column's name.
    verbatim: bool = False  # Whether the labels are to be taken as written.
    all_rows: bool = False  # Whether a row without a label stays, to be refused.
    guesses: Sequence[Guess] = ()  # Made about the labels.
    marks: Sequence[str] = ()  # The values that were taken to stand for no label.

    @property
    def column(self) -> str | None:
        return None if self.target is None else self.table.name(self.target)

    def with_labels(self, labels: Any) -> "LabelledRows":
        """Only the rows that have one, and a guess about the others: they have None in a list, or NaN in an array."""
        table, weights = self.table, self.sample_weight
        if self.all_rows or not (absent := _absent(labels)).size:
            return replace(self, labels=labels)
        if len(absent) == table.n_rows:
            column = "" if self.target is None else f" in the column {self.column!r:.60}"
            raise InvalidData(f"No row has a label{column}. Fill them in, or name another target.")
        rows = np.delete(np.arange(table.n_rows), absent)
        if isinstance(weights, list | np.ndarray):
            weights = objects(_one_per_row("sample_weight", weights, table))[rows]
        labels = labels[rows] if isinstance(labels, np.ndarray) else objects(labels)[rows].tolist()
        table = replace(table.keeping(rows), guesses=(*table.guesses, self._left_out(absent)))
        return replace(self, table=table, labels=labels, sample_weight=weights)

    def with_names(self, classes: Sequence[Any] = ()) -> "LabelledRows":
        """With a list of labels. A known class is never taken for a mark of an empty cell."""
        table, labels = self.table, self.labels if self.target is None else self.table.column_at(self.target)
        if isinstance(labels, np.ndarray):
            labels = labels_of(labels, table, classes, verbatim=self.verbatim)
        labels = _one_per_row("labels", labels, table)
        if table.missing:
            is_marked = cells.marker(table)
            labels = [None if is_marked(label) else label for label in labels]
        return self.with_labels(labels)

    def measurements(self, unit: str | None = None) -> np.ndarray:
        """The labels as numbers, in `unit` or else in their own. NaN where a row has none."""
        table, labels = self.table, self.labels
        if self.target is not None:
            return cells.amounts(table, self.target, unit).copy()
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "fiub" and labels.shape == (table.n_rows,):
            return cells.without_marked(labels.astype(np.float64), table)
        return cells.without_marked(_listed_numbers("labels", labels, table, or_none=True), table)

    def weights(self) -> np.ndarray:
        table, given = self.table, self.sample_weight
        if given is None:
            return np.ones(table.n_rows)
        if isinstance(given, str):
            return check_weights(column_of_numbers("sample_weight", table, table.position(given, "sample_weight")))
        return check_weights(_listed_numbers("sample_weight", given, table))

    def _left_out(self, rows: np.ndarray) -> Guess:
        table = self.table
        unit, numbers = ("row", table.as_sent(rows)) if table.lines is None else ("line", np.take(table.lines, rows))
        places = f"{unit}{'s' * (len(rows) > 1)} {first_few(map(str, numbers), _MOST_QUOTED)}"
        detail = "1 row has no label, and was" if len(rows) == 1 else f"{len(rows):,} rows have no label, and were"
        detail += f" left out: {places}."
        written = [] if self.target is None else table.column_at(self.target)[rows].tolist()
        if mark := next((cell for cell in written if cell == cell and cell is not None and str(cell).strip()), None):
            detail += f" If {spelled(mark)} is a real label, list the target in verbatim."
        return Guess("missing_labels", detail, self.column, len(rows))


def column_of_numbers(setting: str, table: Table, position: int) -> np.ndarray:
    return complete(setting, cells.amounts(table, position).copy(), table, position)  # The table may view a frame.


def complete(name: str, values: np.ndarray, table: Table, position: int | None) -> np.ndarray:
    """`values`, unless one is empty or not finite."""
    if not (valid := np.abs(values) <= LARGEST_VALUE).all():
        row = int(valid.argmin())
        found = "empty" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InvalidData(f"{name} is {found} in {table.place(row, position)}. Give a finite value, or remove the row.")
    return values


def _absent(labels: Any) -> np.ndarray:
    if isinstance(labels, np.ndarray):
        return np.flatnonzero(np.isnan(labels))
    has_gaps = not all(labels) and (None in labels or "" in labels)  # Far quicker than the look at each label.
    return np.flatnonzero([label is None or label == "" for label in labels] if has_gaps else [])


def _listed_numbers(name: str, values: Any, table: Table, *, or_none: bool = False) -> np.ndarray:
    values = _one_per_row(name, values, table)
    for row, value in enumerate(values):
        if not is_number(value) and not (or_none and value is None):
            raise InvalidData(f"{name} is {spelled(value)} in {table.place(row)}. Replace it with a finite number.")
    return np.array(values, np.float64)


def _one_per_row(name: str, values: Any, table: Table) -> list[Any]:
    values = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(values, list):
        found = "missing" if values is None else spelled(values)
        raise InvalidData(f"{name} is {found}. Send a list with one entry for each of the {table.n_rows:,} rows.")
    if len(values) != table.n_rows:
        raise InvalidData(f"{name} has {len(values):,} entries for {table.n_rows:,} rows. Send one for each row.")
    return values
