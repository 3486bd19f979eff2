"""Binary floats that a text file would hold otherwise: infinities, and those of less than 64 bits."""

import re
from collections import Counter

import numpy as np

from svm_core.data.table import Guess

_LONG_FRACTION = re.compile(r"(?=.{7})-?[0-9]+\.[0-9]+(e-[0-9]+)?")


class Infinities:
    """Counts the infinite cells that a reader empties, once however often the file is read."""

    def __init__(self) -> None:
        self._earlier: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()

    def start_pass(self) -> None:
        self._earlier |= self._counts
        self._counts.clear()

    def add(self, column: str, count: int) -> None:
        self._counts[column] += count

    def emptied(self, column: str, numbers: np.ndarray) -> np.ndarray:
        if not (infinite := np.isinf(numbers)).any():
            return numbers
        self.add(column, int(infinite.sum()))
        return np.where(infinite, np.nan, numbers)

    @property
    def guesses(self) -> tuple[Guess, ...]:
        return tuple(
            Guess(
                "missing_marks",
                f"Column {column!r:.60} is infinite in {count:,} row{'s' * (count > 1)}, taken for empty. "
                "To use such a cell, give it a finite number.",
                column,
                count,
            )
            for column, count in (self._earlier | self._counts).items()
        )


def shortest(numbers: np.ndarray) -> np.ndarray:
    """As float64, each with the digits that a CSV file would show: 0.1, and not 0.10000000149."""
    if numbers.dtype.itemsize >= 8:
        return numbers
    values, places = np.unique(numbers, return_inverse=True)
    whole = values == np.round(values)
    return np.where(whole, values.astype(np.float64), values.astype(str).astype(np.float64))[places]


def is_widened(text: str) -> bool:
    """Whether a category spells out a narrow float in full, so that `shortest` would no longer match it."""
    if not _LONG_FRACTION.fullmatch(text):
        return False
    value = float(text)
    with np.errstate(over="ignore"):
        narrow = (np.array([value], kind) for kind in (np.float32, np.float16))
        return any(float(number[0]) == value != shortest(number)[0] for number in narrow)
