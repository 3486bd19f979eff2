"""Which marks and sentinels each column of numbers or dates holds, and what is read in their place."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svm_core.data.columns import cells, dates
from svm_core.data.columns.marks import SMALLEST_SENTINEL, day_of, is_mark, is_unmistakable, sentinels
from svm_core.data.columns.schema import Schema
from svm_core.data.matrix import Matrix
from svm_core.data.table import Guess, Table
from svm_core.data.targets import Targets

_MOST_LISTED = 10
_TELLING = 4  # Standard errors.
_MARKS = "{} was read as an empty cell. To keep it as a value, make the column a 'category' in types."
_SENTINEL = "{} lies far from every other value, and was read as {}. If it is real, list the column in verbatim."


def with_marks(schema: Schema, table: Table) -> tuple[Schema, list[Guess]]:
    marks, guesses = {}, []
    for position in dict.fromkeys(schema.used[schema.numeric].tolist()) if isinstance(table.cells, tuple) else ():
        is_date = schema.types.get(position) == "date"
        if is_date or table.cells[position].dtype == object:
            coded = table.parsed(cells.texts if is_date else cells.distinct, position)
            texts = {code: cell.strip() for code, cell in enumerate(coded.values) if isinstance(cell, str)}
            marked = dates.is_mark if is_date else is_mark
            if found := {code: text for code, text in texts.items() if marked(text) and cells.cell_text(text)}:
                marks[position] = sorted(set(found.values()))[:_MOST_LISTED]
                count = int(np.isin(coded.codes, list(found)).sum())
                listed = " or ".join(f"{text!r:.40}" for text in marks[position][:3])
                guesses.append(Guess("missing_marks", _MARKS.format(listed), table.name(position), count))
    return replace(schema, marks=marks) if marks else schema, guesses


def with_sentinels(schema: Schema, numbers: np.ndarray, targets: Targets) -> tuple[Schema, list[Guess]]:
    """`numbers` are the schema's."""
    stand_ins, marks, guesses = dict[int, list[list[float | None]]](), dict(schema.marks), []
    for column, position, is_date in _suspects(schema, numbers):
        values = numbers[:, column]
        if not (found := sentinels(values, is_date=is_date)):
            continue
        real = values[~np.isin(values, found) & ~np.isnan(values)]
        for value in found:
            rows, shown = values == value, str(day_of(value)) if is_date else f"{value:.15g}"
            instead = _stand_in(value, rows, real, targets)
            stand_ins.setdefault(position, []).append([value, instead])
            if instead is None:
                marks[position] = [*marks.get(position, ()), shown]
            meaning = "an empty cell" if instead is None else "a value just past them, since it tells of the target"
            guesses.append(Guess("sentinel", _SENTINEL.format(shown, meaning), schema.name(position), int(rows.sum())))
    return replace(schema, stand_ins=stand_ins, marks=marks) if stand_ins else schema, guesses


def with_new_sentinels(
    schema: Schema, numbers: Matrix, low: np.ndarray, high: np.ndarray
) -> tuple[Schema, dict[int, int]]:
    """Those that later rows bring; and by position, how many cells hold one. Usual values lie from `low` to `high`."""
    if not schema.finds_sentinels or not isinstance(numbers, np.ndarray):
        return schema, {}
    if not (is_far := (numbers < 2 * low - high) | (numbers > 2 * high - low)).any():
        return schema, {}
    far = np.where(is_far, numbers, np.nan)
    stand_ins, counts = dict(schema.stand_ins), {}
    for column, position, is_date in _suspects(schema, far):
        values = np.unique(far[~np.isnan(far[:, column]), column]).tolist()
        if found := [value for value in values if is_unmistakable(value, is_date=is_date)][:_MOST_LISTED]:
            stand_ins[position] = [*stand_ins.get(position, ()), *([value, None] for value in found)]
            counts[position] = int(np.isin(far[:, column], found).sum())
    return replace(schema, stand_ins=stand_ins) if counts else schema, counts


def _suspects(schema: Schema, numbers: np.ndarray) -> Iterator[tuple[int, int, bool]]:
    """The columns that may hold a sentinel: each one's place among the numbers, its position, and if it is a date."""
    large = np.fmax(np.fmax.reduce(numbers), -np.fmin.reduce(numbers)) >= SMALLEST_SENTINEL
    for feature in (feature for feature, kind in schema.feature_types.items() if kind == "date"):
        large[np.searchsorted(schema.numeric, feature)] = True
    for column in large.nonzero()[0].tolist():
        position = int(schema.used[schema.numeric[column]])
        if position not in schema.verbatim and (kind := schema.types.get(position)) != "pair":
            yield column, position, kind == "date"


def _stand_in(value: float, rows: np.ndarray, real: np.ndarray, targets: Targets) -> float | None:
    """A sentinel may mean "still a customer". The mean would erase that, so then it stays apart from the rest."""
    counted = targets.weights > 0
    values, rows = targets.values[counted], rows[counted]
    if not rows.any() or rows.all():
        return None
    if targets.classes:
        usual = np.bincount(values) / len(values)
        own, variance = np.bincount(values[rows], minlength=len(usual)) / rows.sum(), usual * (1 - usual)
        variance = np.maximum(variance, 1 / rows.sum())  # One row of a rare class proves nothing.
    else:
        usual, own, variance = values.mean(), values[rows].mean(), values.var()
    if not np.any((own - usual) ** 2 > _TELLING**2 * variance * (1 - rows.mean()) / rows.sum()):
        return None
    low, high = float(real.min()), float(real.max())
    return high + (high - low) / 2 if value > high else max(low - (high - low) / 2, value)
