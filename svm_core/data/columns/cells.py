"""One column's cells, read as text or as numbers. Each different cell is read once."""

import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import mode
from typing import Any

import numpy as np

from svm_core.data.columns.durations import duration_unit
from svm_core.data.columns.marks import is_mark
from svm_core.data.columns.numerals import plain_number, quantity
from svm_core.data.columns.units import amount, find_unit, pair
from svm_core.data.table import MISSING, Table, spelled
from svm_core.errors import InvalidData

BOOLEANS = {"true": 1.0, "false": 0.0}

_NUMBER_TYPES = {float, int, bool, type(None)}
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+")
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")  # As accounts and ledgers write them.
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f]")
_INVISIBLE = re.compile("[\u200b\ufeff]")
_SPACES = re.compile("  +")


@dataclass(frozen=True)
class Coded:
    """Row r holds `values[codes[r]]`."""

    values: Sequence[Any]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Iterable[Any]) -> "Coded":
        code_of: dict[Any, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(code_of.__getitem__, cells), np.intp)
        return cls(list(code_of), codes)

    def __getitem__(self, rows: np.ndarray) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def counts(self) -> dict[Any, int]:
        return dict(zip(self.values, np.bincount(self.codes, minlength=len(self.values)).tolist(), strict=True))

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    def by_row(self, numbers: Sequence[Any]) -> np.ndarray:
        """Given a number for each of the `values`."""
        return np.array(numbers, np.float64).take(self.codes, axis=0)


def distinct(table: Table, position: int) -> Coded:
    """A cell that the table's own marks call empty is None."""
    column = table.column_at(position)
    if column.dtype != object:
        values, codes = np.unique(column, return_inverse=True)
        cells = Coded(values.tolist(), codes)
    else:
        try:
            cells = Coded.of(column.tolist())
        except TypeError:
            row = next(row for row, cell in enumerate(column) if isinstance(cell, list | dict))
            raise InvalidData(
                f"The cell in {table.place(row, position)} is {spelled(column[row])}. "
                "Give a string or a finite number in each cell, or list the column in ignore."
            ) from None
    if not table.missing:
        return cells
    is_marked = marker(table)
    return Coded([None if is_marked(cell) else cell for cell in cells.values], cells.codes)


def marker(table: Table) -> Callable[[Any], bool]:
    """Tells whether a cell is one of the table's own marks."""
    written = [*table.missing, *marked_numbers(table.missing)]
    marks = {*map(verbatim_text, written), *map(cell_text, written)} - {""}
    return lambda cell: verbatim_text(cell) in marks or cell_text(cell) in marks


def texts(table: Table, position: int, verbatim: bool = False) -> Coded:
    """`verbatim`, even `NA` is a text."""
    cells = table.parsed(distinct, position)
    written = list(map(verbatim_text if verbatim else cell_text, cells.values))
    if len(set(written)) == len(written):
        return Coded(written, cells.codes)
    merged = Coded.of(written)
    return Coded(merged.values, merged.codes[cells.codes])


def common_unit(table: Table, position: int) -> str:
    """The unit in which every cell can be read, or "" if they need none or have none."""
    if plain_values(table, position) is not None:
        return ""
    written = [text for text in table.parsed(texts, position).values if text]
    # Words are the commonest case, and the first few cells give them away.
    if not all(any(map(str.isdigit, text)) or "-" in text or is_mark(text) for text in written[:20]):
        return ""
    return find_unit([text for text in written if not is_mark(text)], table.decimal)


def plain_values(table: Table, position: int) -> np.ndarray | None:
    """NaN where a cell is empty; or None if any cell is no plain number."""
    column = table.column_at(position)
    return table.parsed(_plain_objects, position) if column.dtype == object else column.astype(np.float64, copy=False)


def _plain_objects(table: Table, position: int) -> np.ndarray | None:
    if _NUMBER_TYPES.issuperset(map(type, column := table.column_at(position))):
        return column.astype(np.float64)
    cells, values = table.parsed(distinct, position), []
    for cell in cells.values:
        if (value := cell_number(cell, table.decimal)) is None:
            return None
        values.append(value)
    return cells.by_row(values)


def numbers(table: Table, position: int, unit: str = "") -> np.ndarray:
    """NaN where a cell is empty. A cell may carry the `unit`."""
    values = plain_values(table, position)
    return without_marked(_in_unit(table, position, unit) if values is None else values, table)


def amounts(table: Table, position: int, unit: str | None = None) -> np.ndarray:
    """As `numbers`, by default in the column's own unit."""
    return table.parsed(numbers, position, unit or table.parsed(common_unit, position))


def has_commas(table: Table, position: int) -> bool:
    """Whether some cell has a comma that can be a decimal mark."""
    written = (cell.strip() for cell in table.parsed(distinct, position).values if isinstance(cell, str))
    return any("," in text and quantity(text, ",")[0] is not None for text in written)


def _in_unit(table: Table, position: int, unit: str) -> np.ndarray:
    cells = table.parsed(distinct, position)
    values = [cell_number(cell, table.decimal, unit) for cell in cells.values]
    if None in values:
        # Where units are mixed, the fault is likelier in a cell without the commonest.
        faults = [code for code, value in enumerate(values) if value is None]
        written = map(cell_text, cells.values)
        usual = unit or mode(quantity(text, table.decimal)[1] or duration_unit([text]) or "" for text in written)
        odd = [at for at in faults if cell_number(cells.values[at], table.decimal, usual) is None]
        code, wanted = (odd or faults)[0], f" in {usual!r}" * bool(usual) if odd else " without a unit"
        raise InvalidData(
            f"{spelled(cells.values[code])} is not a number{wanted} "
            f"({table.place(cells.first_row(code), position)}). Write a finite number such as 1234{table.decimal}5, "
            "with the unit of the other rows; list it in missing if it stands for an empty cell; set decimal if the "
            "mark is wrong; or train with this column as a 'category' in types."
        )
    return cells.by_row(values)


def pairs(table: Table, position: int) -> np.ndarray:
    """rows × 2, NaN where a cell is empty."""
    cells = table.parsed(texts, position)
    values = [pair(text) if text and not is_mark(text) else (math.nan, math.nan) for text in cells.values]
    if None in values:
        code = values.index(None)
        raise InvalidData(
            f"{spelled(cells.values[code])} is not a pair of numbers ({table.place(cells.first_row(code), position)}). "
            "Write it like 120/80, or train with this column as a 'category' in types."
        )
    return cells.by_row(values)


def marked_numbers(marks: Iterable[str]) -> list[float]:
    """Those of the marks that are numbers."""
    return [number for mark in sorted(marks) if (number := plain_number(mark.strip(), ".")) is not None]


def without_marked(values: np.ndarray, table: Table) -> np.ndarray:
    return np.where(np.isin(values, marked_numbers(table.missing)), np.nan, values) if table.missing else values


def plainly_spaced(text: str) -> str:
    """Trimmed, and without the spaces that only look like the ordinary one or like none."""
    return (text if text.isascii() else _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))).strip()


def cell_text(cell: Any) -> str:
    """Empty for a missing cell. 3, 3.0 and "3.0" are all "3", whichever form a file was saved in."""
    if isinstance(cell, str):
        text = cell.strip() if cell.isascii() else unicodedata.normalize("NFC", plainly_spaced(cell))
        if "  " in text:
            text = _SPACES.sub(" ", text)
        if "." in text and (whole := _WHOLE_WITH_ZEROS.fullmatch(text)):
            return whole[1]
        return "" if text in MISSING else text.lower() if text.lower() in BOOLEANS else text
    if cell is None or cell != cell:
        return ""
    return json.dumps(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def verbatim_text(cell: Any) -> str:
    return plainly_spaced(cell) if isinstance(cell, str) else cell_text(cell)


def cell_number(cell: Any, decimal: str = ".", unit: str = "") -> float | None:
    """NaN for a missing cell, and None for one that is no number, or is in another unit."""
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell)
    if (number := plain_number(text := plainly_spaced(cell), decimal)) is not None:
        return number
    if (owed := _NEGATIVE.fullmatch(text)) and (number := plain_number(owed[1] or owed[2], decimal)) is not None:
        return -number
    if unit and (number := amount(text, decimal, unit)) is not None:
        return number
    return math.nan if text in MISSING or is_mark(text) else BOOLEANS.get(text.lower())
