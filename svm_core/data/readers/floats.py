"""Binary floats as a text file would hold them: infinities, and those of less than 64 bits."""

import re

import numpy as np

_LONG_FRACTION = re.compile(r"(?=.{7})-?[0-9]+\.[0-9]+(e-[0-9]+)?")


def spelled_out(numbers: np.ndarray) -> np.ndarray:
    """As objects. Infinity is the text `inf`, so that the core treats it as it does that mark in CSV."""
    cells, infinite = numbers.astype(object), np.isinf(numbers)
    cells[np.isnan(numbers)], cells[infinite] = None, numbers[infinite].astype(str)
    return cells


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
