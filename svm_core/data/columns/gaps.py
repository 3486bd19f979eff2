"""Which marks and sentinels each column of numbers or dates holds, and what is read in their place."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from svm_core.data.columns import cells
from svm_core.data.columns.marks import day_of, is_mark, looks_like_sentinel, sentinels
from svm_core.data.columns.schema import Schema
from svm_core.data.table import Guess, Table
from svm_core.data.targets import Targets

_MOST_LISTED = 10
_TELLING = 4  # Standard errors.
_MARKS = "{} was read as an empty cell. To keep it as a value, make the column a 'category' in types."
_SENTINEL = "{} lies far from every other value, and was read as {}. If it is real, list the column in verbatim."


def with_marks(schema: Schema, table: Table) -> tuple[Schema, list[Guess]]:
    marks, guesses = {}, []
    for position in np.unique(schema.used[schema.numeric]).tolist() if isinstance(table.cells, tuple) else ():
        if table.cells[position].dtype == object:
            coded = table.parsed(cells.distinct, position)
            texts = {code: cell.strip() for code, cell in enumerate(coded.values) if isinstance(cell, str)}
            if found := {code: text for code, text in texts.items() if is_mark(text) and cells.cell_text(text)}:
                marks[position] = sorted(set(found.values()))[:_MOST_LISTED]
                count = int(np.isin(coded.codes, list(found)).sum())
                detail = _MARKS.format(_listed(marks[position]))
                guesses.append(Guess("missing_marks", detail, table.name(position), count))
    return replace(schema, marks=marks) if marks else schema, guesses


def with_sentinels(
    schema: Schema, numbers: np.ndarray, targets: Targets, verbatim: Collection[int]
) -> tuple[Schema, list[Guess]]:
    """`numbers` are the schema's."""
    stand_ins, marks, guesses = {}, dict(schema.marks), []
    lowest, highest = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    dated = [feature for feature, kind in schema.feature_types.items() if kind == "date"]
    for column in np.flatnonzero((np.maximum(-lowest, highest) >= 97) | np.isin(schema.numeric, dated)).tolist():
        position = int(schema.used[schema.numeric[column]])
        is_date, ends = schema.types.get(position) == "date", (lowest[column], highest[column])
        if position in verbatim or schema.types.get(position) == "pair" or np.isnan(ends[0]):
            continue
        if not any(looks_like_sentinel(float(end), is_date=is_date) for end in ends):
            continue
        values = numbers[:, column]
        if not (found := sentinels(values, is_date=is_date)):
            continue
        real = values[~np.isin(values, found) & ~np.isnan(values)]
        stand_ins[position] = [[value, _stand_in(value, values == value, real, targets)] for value in found]
        for value, (_, instead) in zip(found, stand_ins[position], strict=True):
            shown = str(day_of(value)) if is_date else f"{value:.15g}"
            if instead is None:
                marks[position] = [*marks.get(position, ()), shown]
            meaning = "an empty cell" if instead is None else "a value just past them, since it tells of the target"
            count = int((values == value).sum())
            guesses.append(Guess("sentinel", _SENTINEL.format(shown, meaning), schema.name(position), count))
    return replace(schema, stand_ins=stand_ins, marks=marks) if stand_ins else schema, guesses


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


def _listed(texts: list[str]) -> str:
    return " or ".join(f"{text!r:.40}" for text in texts[:3])
