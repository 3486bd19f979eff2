"""One column's cells, read as text or as numbers. Each different cell is read once."""

import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import mode
from typing import Any

import numpy as np

from svm_core.columns.spelling import plain_number, quantity
from svm_core.errors import InvalidData
from svm_core.table import MISSING, Table, spelled

BOOLEANS = {"true": 1.0, "false": 0.0}

_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+")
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

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


def distinct(table: Table, position: int) -> Coded:
    column = table.column_at(position)
    if column.dtype != object:
        values, codes = np.unique(column, return_inverse=True)
        return Coded(values.tolist(), codes)
    try:
        return Coded.of(column.tolist())
    except TypeError:
        row = next(row for row, cell in enumerate(column) if isinstance(cell, list | dict))
        raise InvalidData(
            f"The cell in {table.place(row, position)} is {spelled(column[row])}. "
            "Give a string or a finite number in each cell, or list the column in ignore."
        ) from None


def texts(table: Table, position: int) -> Coded:
    cells = table.parsed(distinct, position)
    merged = Coded.of(map(cell_text, cells.values))
    return Coded(merged.values, merged.codes[cells.codes])


def common_unit(table: Table, position: int) -> str:
    """The unit of every cell that is not empty, or "" if they have none or several."""
    if table.column_at(position).dtype != object:
        return ""
    units = set()
    for text in filter(None, table.parsed(texts, position).values):
        units.add(unit := quantity(text, table.decimal)[1])
        if not unit or len(units) > 1:
            return ""
    return units.pop() if units else ""


def numbers(table: Table, position: int, unit: str = "") -> np.ndarray:
    """NaN where a cell is empty. A cell may carry the `unit`."""
    column = table.column_at(position)
    if column.dtype != object or set(map(type, column)) <= {float, int, bool, type(None)}:
        return column.astype(np.float64, copy=False)
    cells = table.parsed(distinct, position)
    values = [cell_number(cell, table.decimal, unit) for cell in cells.values]
    if None in values:
        # Where units are mixed, the fault is likelier in a cell without the commonest.
        faults = [code for code, value in enumerate(values) if value is None]
        usual = unit or mode(quantity(cell_text(cell), table.decimal)[1] for cell in cells.values)
        odd = [at for at in faults if cell_number(cells.values[at], table.decimal, usual) is None]
        code, wanted = (odd or faults)[0], f" in {usual!r}" * bool(usual) if odd else " without a unit"
        raise InvalidData(
            f"{spelled(cells.values[code])} is not a number{wanted} "
            f"({table.place(cells.first_row(code), position)}). Write a finite number such as 1234{table.decimal}5, "
            "with the unit of the other rows, or leave the cell empty; set decimal if the mark is wrong; "
            "or train with this column as a 'category' in types."
        )
    return np.asarray(np.array(values, np.float64)[cells.codes])


def plainly_spaced(text: str) -> str:
    """Trimmed, and without the spaces that only look like the ordinary one or like none."""
    return (text if text.isascii() else _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))).strip()


def cell_text(cell: Any) -> str:
    """Empty for a missing cell. 3, 3.0 and "3.0" are all "3", whichever form a file was saved in."""
    if isinstance(cell, str):
        text = _SPACES.sub(" ", unicodedata.normalize("NFC", plainly_spaced(cell)))
        if whole := _WHOLE_WITH_ZEROS.fullmatch(text):
            return whole[1]
        return "" if text in MISSING else text.lower() if text.lower() in BOOLEANS else text
    if cell is None or cell != cell:
        return ""
    return json.dumps(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def cell_number(cell: Any, decimal: str = ".", unit: str = "") -> float | None:
    """NaN for a missing cell, and None for one that is no number, or is in another unit."""
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell)
    if (number := plain_number(text := plainly_spaced(cell), decimal)) is not None:
        return number
    if unit and (found := quantity(text, decimal))[1] == unit:
        return found[0]
    return math.nan if text in MISSING else BOOLEANS.get(text.lower())
