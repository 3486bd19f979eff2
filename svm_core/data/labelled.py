"""Rows with their labels and weights as they were given, and the ways in which a task may read those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_core.data.columns import cells
from svm_core.data.labels import labels_of
from svm_core.data.table import LARGEST_VALUE, Guess, Table, is_number, spelled
from svm_core.data.targets import check_weights
from svm_core.data.unlabelled import only_labelled
from svm_core.errors import InvalidData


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

    def with_labels(self, labels: Any) -> "LabelledRows":
        """Only the rows that have one. Those that do not have None in a list, or NaN in an array."""
        table, weights = self.table, self.sample_weight
        if not self.all_rows:
            table, labels, weights = only_labelled(table, self.target, labels, weights)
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
            return table.parsed(cells.numbers, self.target, unit or table.parsed(cells.common_unit, self.target))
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


def column_of_numbers(setting: str, table: Table, position: int) -> np.ndarray:
    values = table.parsed(cells.numbers, position, table.parsed(cells.common_unit, position))
    return complete(setting, values, table, position)


def complete(name: str, values: np.ndarray, table: Table, position: int | None) -> np.ndarray:
    """`values`, unless one is empty or not finite."""
    if not (valid := np.abs(values) <= LARGEST_VALUE).all():
        row = int(valid.argmin())
        found = "empty" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InvalidData(f"{name} is {found} in {table.place(row, position)}. Give a finite value, or remove the row.")
    return values


def _listed_numbers(name: str, values: Any, table: Table, *, or_none: bool = False) -> np.ndarray:
    values = _one_per_row(name, values.tolist() if isinstance(values, np.ndarray) else values, table)
    for row, value in enumerate(values):
        if not is_number(value) and not (or_none and value is None):
            raise InvalidData(f"{name} is {spelled(value)} in {table.place(row)}. Replace it with a finite number.")
    return np.array(values, np.float64)


def _one_per_row(name: str, values: Any, table: Table) -> list[Any]:
    if not isinstance(values, list):
        found = "missing" if values is None else spelled(values)
        raise InvalidData(f"{name} is {found}. Send a list with one entry for each of the {table.n_rows:,} rows.")
    if len(values) != table.n_rows:
        raise InvalidData(f"{name} has {len(values):,} entries for {table.n_rows:,} rows. Send one for each row.")
    return values
