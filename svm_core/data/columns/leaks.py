"""Columns that give the target away: its copies, and those from which it can be read off."""

import re

import numpy as np

from svm_core.data.columns import cells
from svm_core.data.columns.identifiers import ENOUGH_ROWS
from svm_core.data.columns.schema import Schema
from svm_core.data.columns.spellings import spelling_key
from svm_core.data.matrix import sample_of
from svm_core.data.table import Table
from svm_core.data.targets import Targets

_FIRST_LOOK, _SECOND_LOOK = 40, 2000  # Rows. Nearly every column is cleared at the first.
_MOST_COLUMNS = 2000
_COPY_SUFFIX = r"[ ._]?(?:\d|x|y|copy|\(\d\))?"
_LEAST_ROWS_A_VALUE = 5  # With fewer, a category tells its rows' class because it all but names them.
_FEWEST_OF_A_CLASS = 10
_LEAST_CORRELATION = 0.9999


def copies(table: Table, positions: list[int], target: int | None, targets: Targets) -> list[int]:
    """Those that repeat the target wherever they are filled, in any spelling."""
    if not targets.values.any():
        return []
    if table.n_rows < ENOUGH_ROWS:  # Any column might agree by chance, so its name must too.
        alike = "(?!)" if target is None or not table.names else re.escape(table.name(target)) + _COPY_SUFFIX
        positions = [at for at in positions if re.fullmatch(alike, table.name(at), re.IGNORECASE)]
    counted = np.flatnonzero(targets.weights)
    values, number_of = targets.values[counted], {_key(label): at for at, label in enumerate(targets.classes)}

    def is_copy(position: int) -> bool:
        if targets.classes:
            coded = table.parsed(cells.texts, position)
            if any(text and _key(text) not in number_of for text in coded.values):
                return False
            found = coded.by_row([number_of[_key(text)] if text else np.nan for text in coded.values])
        elif table.parsed(cells.common_unit, position) or cells.plain_values(table, position) is not None:
            found = cells.amounts(table, position)
        else:
            return False
        filled = ~np.isnan(found := found[counted])
        return bool(filled.mean() > 0.5 and (found[filled] == values[filled]).all() and np.ptp(values[filled]))

    # One row clears nearly every column of numbers. The largest target is seldom 0, as so many cells are.
    row = int(counted[values.argmax()])
    wanted = cells.cell_number(targets.classes[values.max()], table.decimal) if targets.classes else values.max()
    there = [column[row] for column in table.cells] if isinstance(table.cells, tuple) else table.cells[row].tolist()
    differs = [isinstance(cell, float) and cell == cell and cell != wanted for cell in there]
    return [at for at in positions if not differs[at] and is_copy(at)]


def giveaways(table: Table, schema: Schema, numbers: np.ndarray, targets: Targets) -> list[int]:
    """The features that tell the target without one error. `numbers` are the schema's."""
    counted = np.flatnonzero(targets.weights)
    if len(counted) < 2 * ENOUGH_ROWS or not 1 < len(schema.used) <= _MOST_COLUMNS:
        return []
    if targets.classes and np.sort(np.bincount(targets.values[counted]))[-2] < _FEWEST_OF_A_CLASS:
        return []
    tells = _separates if targets.classes else _follows
    columns = np.arange(numbers.shape[1])
    categories = [feature for feature, kind in schema.feature_types.items() if kind == "category"]
    codes = {feature: table.parsed(cells.texts, int(schema.used[feature])).codes for feature in categories}
    for n_rows in _FIRST_LOOK, _SECOND_LOOK, len(counted):
        if not len(columns) and not codes:
            return []
        rows = sample_of(counted, n_rows)
        values = targets.values[rows]
        codes = {feature: own for feature, own in codes.items() if _determines(own[rows], values)}
        if len(columns) and np.ptp(values):
            columns = columns[tells(numbers[np.ix_(rows, columns)], values)]
    few = [at for at, own in codes.items() if 1 < len(np.unique(own)) <= len(counted) / _LEAST_ROWS_A_VALUE]
    return sorted({*schema.numeric[columns].tolist(), *few})


def _key(label: object) -> str:
    return spelling_key(cells.cell_text(label)).casefold()


def _separates(numbers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each column, whether every class has a stretch of it to itself. Empty cells come last."""
    numbers = np.where(np.isnan(numbers), np.inf, numbers)
    order = numbers.argsort(axis=0)
    in_turn = classes[order]
    changes = in_turn[1:] != in_turn[:-1]
    if (apart := changes.sum(axis=0) < np.count_nonzero(np.bincount(classes))).any():
        ordered = np.take_along_axis(numbers, order, 0)
        apart &= ~(changes & (ordered[1:] == ordered[:-1])).any(axis=0)
    return np.asarray(apart)


def _follows(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each column, whether the target is a rising or a falling function of it, such as its logarithm."""
    ranks = np.unique(values, return_inverse=True)[1]
    steps = np.diff(numbers[np.argsort(ranks)], axis=0)[np.diff(np.sort(ranks)) > 0]
    in_order = (len(steps) >= ENOUGH_ROWS / 2) & ((steps > 0).all(axis=0) | (steps < 0).all(axis=0))
    centred, target = numbers - numbers.mean(axis=0), values - values.mean()
    lengths = np.linalg.norm(centred, axis=0) * np.linalg.norm(target)
    return np.asarray(in_order | (np.abs(target @ centred) > _LEAST_CORRELATION * lengths))


def _determines(codes: np.ndarray, values: np.ndarray) -> bool:
    one_of_each = np.empty(codes.max() + 1, values.dtype)
    one_of_each[codes] = values
    return bool((one_of_each[codes] == values).all())
