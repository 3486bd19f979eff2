"""Rows without a label are left out, and the user is told which."""

from dataclasses import replace
from typing import Any

import numpy as np

from svm_core.data.table import Guess, Table, spelled
from svm_core.errors import InvalidData

_MOST_QUOTED = 5


def only_labelled(table: Table, target: int | None, labels: Any, weights: Any) -> tuple[Table, Any, Any]:
    """`labels` is a list with None, or an array with NaN, for a row that has none. `weights` are as they were given."""
    if isinstance(labels, np.ndarray):
        known = ~np.isnan(labels)
    elif not all(labels) and (None in labels or "" in labels):
        known = np.array([label is not None and label != "" for label in labels])
    else:
        return table, labels, weights
    if known.all():
        return table, labels, weights
    if not known.any():
        column = "" if target is None else f" in the column {table.name(target)!r:.60}"
        raise InvalidData(f"No row has a label{column}. Fill them in, or name another target.")
    rows = np.flatnonzero(known)
    guess = _guess(table, target, np.flatnonzero(~known))
    if isinstance(weights, list | np.ndarray):
        if len(weights) != table.n_rows:
            raise InvalidData(
                f"sample_weight has {len(weights):,} entries for {table.n_rows:,} rows. Send one for each row."
            )
        weights = _taken(weights, rows)
    return replace(table.keeping(rows), guesses=(*table.guesses, guess)), _taken(labels, rows), weights


def _taken(values: Any, rows: np.ndarray) -> Any:
    return values[rows] if isinstance(values, np.ndarray) else [values[row] for row in rows.tolist()]


def _guess(table: Table, target: int | None, rows: np.ndarray) -> Guess:
    first = rows[:_MOST_QUOTED]
    unit, numbers = ("row", table.as_sent(first)) if table.lines is None else ("line", np.asarray(table.lines)[first])
    places = f"{unit}{'s' * (len(rows) > 1)} {', '.join(map(str, numbers))}{', …' * (len(rows) > len(first))}"
    detail = f"{len(rows):,} {'row has' if len(rows) == 1 else 'rows have'} no label, and "
    detail += f"{'was' if len(rows) == 1 else 'were'} left out: {places}."
    written = [] if target is None else table.column_at(target)[rows].tolist()
    if mark := next((cell for cell in written if cell == cell and cell is not None and str(cell).strip()), None):
        detail += f" If {spelled(mark)} is a real label, list the target in verbatim."
    return Guess("missing_labels", detail, None if target is None else table.name(target), len(rows))
