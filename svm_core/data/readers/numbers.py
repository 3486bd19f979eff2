"""A file's decimal mark, and its numbers, many at a time."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from svm_core.data.columns.marks import is_mark
from svm_core.data.columns.numerals import GROUPING, NUMBER, SPELLING, split_unit
from svm_core.data.readers.rows import stripped
from svm_core.data.table import LARGEST_VALUE, MISSING
from svm_core.errors import InvalidData

LARGEST_EXACT_INTEGER = 2**53
_AMPLE_PROOF = 1000
_FEW_CELLS = 1000  # Python looks at so many sooner than Polars starts to.
_WITH_POINT, _WITH_COMMA = NUMBER["."], NUMBER[","]
_BEGINS_WITH_NUMBER = re.compile(r"[-+−(]?[^\w\s]?[.,]?\d")


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return bool(_WITH_POINT.match(cell) or _WITH_COMMA.match(cell))


def is_absent(cell: str) -> bool:
    """Whether it is empty, or says so, as `-` and `#DIV/0!` do among numbers."""
    return cell in MISSING or is_mark(cell)


def is_word(cell: str) -> bool:
    """Not absent, and no number, amount or date either."""
    if _BEGINS_WITH_NUMBER.match(cell):
        return sum(map(str.isalpha, cell.split())) > 2
    return not is_absent(cell)


def are_ordinary(numbers: np.ndarray) -> bool:
    """False if one needs a closer look: it is infinite, or so large that it may have lost digits."""
    return not any(abs(extreme.reduce(numbers, axis=None)) >= LARGEST_EXACT_INTEGER for extreme in (np.fmin, np.fmax))


def decimal_mark(rows: Iterable[tuple[int, list[str]]], delimiter: str | None, usual: str) -> str:
    """The mark that more cells need. If `1.234` and its like are all there is, `usual` or the delimiter may tell."""
    points = commas = 0
    doubtful: dict[str, tuple[int, str]] = {}
    for line, cells in rows:
        if (points and delimiter == ",") or (max(points, commas) > _AMPLE_PROOF and not min(points, commas)):
            break
        for cell in cells:
            if "," in cell or "." in cell:
                number = split_unit(cell)[0]
                point, comma = bool(_WITH_POINT.match(number)), bool(_WITH_COMMA.match(number))
                if point and comma:
                    doubtful.setdefault("," if "," in cell else ".", (line, cell))
                else:
                    points += point
                    # Several groups (192.168.100.200) may be no number at all, so they prove nothing.
                    commas += comma and ("," in cell or cell.count(".") < 3)
    if points and delimiter == ",":
        return "."
    if usual == "," and not points and ("," in doubtful or commas or delimiter == ";"):
        return ","
    if max(points, commas) > 10 * min(points, commas):
        return "," if commas > points else "."
    # Where the comma is the decimal mark, spreadsheets write semicolons between cells.
    suspects = ",." if commas else {",": "", ";": ",."}.get(delimiter or "", ",")
    for line, cell in (doubtful[mark] for mark in suspects if mark in doubtful):
        raise InvalidData(
            f"{cell!r} on line {line} is ambiguous: its mark may start decimals or separate thousands. "
            'Set `decimal` to "." or ",".'
        )
    return "," if commas > points else "."


def plain_numbers(cells: pl.Series, decimal: str) -> np.ndarray:
    """NaN for the few that are padded, grouped, missing or words, or that may lose digits as a float."""
    plain = cells
    if decimal == ",":
        plain = cells.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
    values = _floats(plain)
    sizes = np.abs(values)
    has_zero = cells.str.starts_with("0")
    padded = (has_zero.fill_null(False) if has_zero.has_nulls() else has_zero).to_numpy() & (sizes >= 1)
    values[(sizes >= LARGEST_EXACT_INTEGER) | padded] = np.nan
    return values


def other_numbers(cells: pl.Series, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Of cells that are not plain: each one's value, NaN if it is missing; and whether it has to stay text."""
    values = np.full(len(cells), np.nan)
    if len(cells) <= _FEW_CELLS and MISSING.issuperset(filter(None, cells.to_list())):
        return values, np.zeros(len(cells), bool)
    cells = stripped(cells)
    is_filled = ~cells.is_in(list(MISSING)).to_numpy()
    if is_filled.any():
        values = plain_numbers(cells, decimal)
    if (rest := np.flatnonzero(is_filled & np.isnan(values))).size:
        hopeful = rest[cells.gather(rest).str.contains(r"^[\d\s.,'’eE+−．，－＋-]+$").to_numpy()]
        if hopeful.size:
            values[hopeful] = _parse_dressed(cells.gather(hopeful), decimal)
    return values, is_filled & np.isnan(values)


def _parse_dressed(cells: pl.Series, decimal: str) -> np.ndarray:
    """NaN for a cell that is no number, and for an integer whose spelling a float would lose."""
    cells = cells.str.replace_many(list("０１２３４５６７８９．，＋－−"), list("0123456789.,+--"))
    bare = cells.str.replace_all(GROUPING[decimal], "").str.replace(",", ".", literal=True)
    values = _floats(bare)
    good = cells.str.contains(SPELLING[decimal]).to_numpy() & (np.abs(values) <= LARGEST_VALUE)
    rounded = bare.str.contains("^[-+]?[0-9]+$").to_numpy() & (np.abs(values) >= LARGEST_EXACT_INTEGER)
    return np.where(good & ~rounded & ~bare.str.contains("^0[0-9]+$").to_numpy(), values, np.nan)


def _floats(cells: pl.Series) -> np.ndarray:
    return cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
