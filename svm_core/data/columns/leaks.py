"""Columns that give the target away: its copies, and those from which it can be read off."""

import re

import numpy as np

from svm_core.data.columns import cells
from svm_core.data.columns.identifiers import ENOUGH_ROWS
from svm_core.data.columns.likeness import spelling_key
from svm_core.data.columns.schema import Schema
from svm_core.data.matrix import as_dense, sample_of
from svm_core.data.table import Table
from svm_core.data.targets import Targets

_FIRST_LOOK, _SECOND_LOOK = 200, 20_000  # Rows. Nearly every column is cleared at the first.
_MOST_COLUMNS = 2000
_COPY_SUFFIX = r"[ ._]?(?:\d|x|y|copy|\(\d\))?"
_LEAST_ROWS_A_VALUE = 5  # With fewer, a category tells its rows' class because it all but names them.
_FEWEST_OF_A_CLASS = 10
_LEAST_CORRELATION = 0.9999


def copies(table: Table, positions: list[int], target: int | None, targets: Targets) -> list[int]:
    """Those that repeat the target in every row, in any spelling."""
    if table.n_rows < 2 or not np.ptp(targets.values):
        return []
    counted = np.flatnonzero(targets.weights)
    own = [_key(label) for label in targets.classes]

    def agrees(position: int, rows: np.ndarray) -> bool:
        cells_there = table.column_at(position)[rows]
        if not own:
            return all(_same_number(*both, table) for both in zip(cells_there, targets.values[rows], strict=True))
        return all(_key(cell) == own[number] for cell, number in zip(cells_there, targets.values[rows], strict=True))

    alike = re.compile(re.escape("" if target is None else table.name(target)) + _COPY_SUFFIX, re.IGNORECASE)
    named = {at for at in positions if target is not None and table.names and alike.fullmatch(table.name(at))}
    suspects = positions if table.n_rows >= ENOUGH_ROWS else sorted(named)
    first_look = np.concatenate([counted[[targets.values[counted].argmax()]], counted[:ENOUGH_ROWS]])
    if not isinstance(table.cells, tuple) and suspects:  # Spares slicing each column of a wide matrix.
        wanted = targets.classes[targets.values[first_look[0]]] if own else targets.values[first_look[0]]
        row = as_dense(table.cells[first_look[:1]])[0]
        suspects = [at for at in np.flatnonzero(row == cells.cell_number(wanted, table.decimal)) if at in {*suspects}]
    return [int(at) for at in suspects if agrees(at, first_look) and agrees(at, counted)]


def giveaways(table: Table, schema: Schema, numbers: np.ndarray, targets: Targets) -> list[int]:
    """The features that tell the target without one error. `numbers` are the schema's."""
    counted = np.flatnonzero(targets.weights)
    if len(counted) < 2 * ENOUGH_ROWS or not 1 < len(schema.used) <= _MOST_COLUMNS:
        return []
    if targets.classes and np.sort(np.bincount(targets.values[counted]))[-2] < _FEWEST_OF_A_CLASS:
        return []
    tells = _separates if targets.classes else _follows
    columns = np.arange(numbers.shape[1])
    for rows in sample_of(counted, _FIRST_LOOK), sample_of(counted, _SECOND_LOOK):
        if len(columns) and np.ptp(targets.values[rows]):
            columns = columns[tells(numbers[rows][:, columns], targets.values[rows])]
    found = set(schema.numeric[columns].tolist())
    for feature, kind in schema.feature_types.items():
        if kind == "category":
            codes = table.parsed(cells.texts, int(schema.used[feature])).codes[counted]
            found |= {feature} if _determines(codes, targets.values[counted]) else set()
    return sorted(found)


def _key(cell: object) -> str:
    return spelling_key(cells.cell_text(cell.item() if isinstance(cell, np.generic) else cell)).casefold()


def _same_number(cell: object, value: float, table: Table) -> bool:
    return not isinstance(cell, list | dict) and cells.cell_number(cell, table.decimal) == value


def _separates(numbers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each column, whether every class has a stretch of it to itself. Empty cells come last."""
    numbers = np.nan_to_num(numbers, nan=np.inf)
    order = np.argsort(numbers, axis=0)
    ordered, changes = np.take_along_axis(numbers, order, 0), np.diff(classes[order], axis=0) != 0
    ties = changes & (ordered[1:] == ordered[:-1])
    return np.asarray((changes.sum(axis=0) < len(np.unique(classes))) & ~ties.any(axis=0))


def _follows(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each column, whether the target is a rising or a falling function of it, such as its logarithm."""
    ranks = np.unique(values, return_inverse=True)[1]
    steps = np.diff(numbers[np.argsort(ranks)], axis=0)[np.diff(np.sort(ranks)) > 0]
    in_order = (len(steps) >= ENOUGH_ROWS) & ((steps > 0).all(axis=0) | (steps < 0).all(axis=0))
    centred, target = numbers - numbers.mean(axis=0), values - values.mean()
    lengths = np.linalg.norm(centred, axis=0) * np.linalg.norm(target)
    return np.asarray(in_order | (np.abs(target @ centred) > _LEAST_CORRELATION * lengths))


def _determines(codes: np.ndarray, values: np.ndarray) -> bool:
    n_categories = np.count_nonzero(np.bincount(codes))
    if not 1 < n_categories <= len(codes) / _LEAST_ROWS_A_VALUE:
        return False
    one_of_each = np.empty(codes.max() + 1, values.dtype)
    one_of_each[codes] = values
    return bool((one_of_each[codes] == values).all())
