"""One column's cells, read as text or as numbers. Each different cell is read once."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from svm_core.errors import InvalidData
from svm_core.table import LARGEST_VALUE, MISSING, Table, spelled

BOOLEANS = {"true": 1.0, "false": 0.0}

_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+")
_SWAP_MARKS = str.maketrans(",.", ".,")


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


def numbers(table: Table, position: int) -> np.ndarray:
    """NaN where a cell is empty."""
    column = table.column_at(position)
    if column.dtype != object or set(map(type, column)) <= {float, int, bool, type(None)}:
        return column.astype(np.float64, copy=False)
    cells = table.parsed(distinct, position)
    values = [cell_number(cell, table.decimal) for cell in cells.values]
    if None in values:
        code = values.index(None)
        place = table.place(cells.first_row(code), position)
        raise InvalidData(
            f"{spelled(cells.values[code])} is not a number ({place}). "
            f"Write a plain, finite number such as 1234{table.decimal}5 or leave the cell empty; set decimal "
            "if the mark is wrong; or train with this column as a 'category' in types."
        )
    return np.asarray(np.array(values, np.float64)[cells.codes])


def cell_text(cell: Any) -> str:
    """Empty for a missing cell. 3, 3.0 and "3.0" are all "3", whichever form a file was saved in."""
    if isinstance(cell, str):
        text = cell.strip()
        if whole := _WHOLE_WITH_ZEROS.fullmatch(text):
            return whole[1]
        return "" if text in MISSING else text.lower() if text.lower() in BOOLEANS else text
    if cell is None or cell != cell:
        return ""
    return json.dumps(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def cell_number(cell: Any, decimal: str = ".") -> float | None:
    """NaN for a missing cell, and None for one that is no number."""
    if not isinstance(cell, str):
        return math.nan if cell is None else float(cell)
    text = cell.strip().replace("−", "-")
    if _NUMBER.fullmatch(plain := text.translate(_SWAP_MARKS) if decimal == "," else text):
        return number if abs(number := float(plain)) <= LARGEST_VALUE else None
    return math.nan if text in MISSING else BOOLEANS.get(text.lower())
