"""Rows as the user gave them, checked: the one way in for training and for prediction."""

import struct
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NoReturn

import numpy as np

from svm_core.errors import InvalidData
from svm_core.matrix import Matrix

# Squares and sums of larger values would overflow.
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Table:
    """A matrix of numbers, or a one-dimensional array of strings."""

    cells: Matrix

    @property
    def n_rows(self) -> int:
        return int(self.cells.shape[0])

    @property
    def holds_strings(self) -> bool:
        return bool(self.cells.dtype == object)

    def take(self, rows: np.ndarray | slice) -> "Table":
        return Table(self.cells[rows])


def table_from_rows(features: Any) -> Table:
    """From parsed JSON: a list of rows of numbers, or a list of strings."""
    if not isinstance(features, list) or not features:
        raise InvalidData(
            f"features has no rows: it is {spelled(features)}. Send a list such as [[1, 2], [3, 4]]."
        )
    if isinstance(features[0], str):
        for row, text in enumerate(features):
            if not isinstance(text, str):
                raise InvalidData(
                    f"features row {row} is {spelled(text)}, but row 0 is a string. Send only strings."
                )
        return Table(np.array(features, dtype=object))
    width = len(features[0]) if isinstance(features[0], list) else 0
    try:
        # Twice as fast as numpy, and it takes neither "1" nor null for a number.
        packed = bytearray().join(starmap(struct.Struct(f"{width or 1}d").pack, features))
    except (struct.error, TypeError, OverflowError):
        _refuse_rows(features, width)
    cells = np.frombuffer(packed).reshape(len(features), -1)
    if not (cells.max() <= LARGEST_VALUE and cells.min() >= -LARGEST_VALUE):
        _refuse_rows(features, width)
    return Table(cells)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and abs(value) <= LARGEST_VALUE


def spelled(value: Any) -> str:
    """A short quotation of a JSON value, for a message."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, list | dict) and value:
        return "a list" if isinstance(value, list) else "an object"
    return f"{value!r:.60}"


def _refuse_rows(features: list[Any], width: int) -> NoReturn:
    for row, cells in enumerate(features):
        if not isinstance(cells, list) or not cells:
            raise InvalidData(
                f"features row {row} is {spelled(cells)}. Each row must be a list of numbers, "
                "even if there is one row or one column: [[1, 2]] or [[1], [2]]."
            )
        if len(cells) != width:
            raise InvalidData(
                f"features row {row} has {len(cells)} columns, but row 0 has {width}. Give every row the same columns."
            )
        for column, cell in enumerate(cells):
            if not is_number(cell):
                raise InvalidData(
                    f"features row {row}, column {column} is {spelled(cell)}. "
                    f"Replace it with a finite number, within ±{LARGEST_VALUE:g}."
                )
    raise AssertionError("a refused table has a bad cell")
