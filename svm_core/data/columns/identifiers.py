"""Columns that name or count the rows, and so say nothing about a new one."""

import re

import numpy as np
from scipy import sparse

from svm_core.data.columns.cells import plain_values, texts
from svm_core.data.columns.dates import is_date
from svm_core.data.table import Table
from svm_core.errors import InvalidData
from svm_core.params import ColumnType

ENOUGH_ROWS = 20  # With fewer, any column may be unique by chance.
ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}

_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "postalcode"}
_NUMBERING_WORDS = {"no", "nr", "number", "key", "serial"}
_INDEX_WORDS = {"index", "idx", "row"}
# Things that are given numbers. A Reynolds number or an octane number is measured.
_NUMBERED = re.compile(
    r"|.*(?:account|acct|application|booking|card|case|claim|client|contract|customer|employee|invoice|item|licen[cs]e"
    r"|loan|member|mobile|order|part|passport|patient|phone|policy|product|receipt|record|ref|reference|registration"
    r"|roll|sample|security|serial|student|ticket|tracking|transaction|user|bill|flight|lot|reg|batch|tel|id)"
)
_ROW_NUMBERS = re.compile(r"|#|index|idx|row|rownames?|unnamed: \d+(?:\.\d+)?|\.\.\.1|level_0|_c0|__index_level_\d__")
# These may rise by one in each row, and still be what was measured.
_MEASURED = re.compile(
    r"(?:age|altitude|angle|atomic|concentration|date|day|degree|depth|distance|dose|epoch|height|hour|length|level"
    r"|mass|minute|month|percentile|pressure|price|quarter|score|second|size|speed|temp|temperature|time|voltage|week"
    r"|weight|width|year)s?"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LONGEST_NAME = 6  # Words.
_YEARS = 1500, 2200
_MOST_REPEATED = 0.02  # The share of a counter's rows that may be there twice.


def words_in(header: str | None) -> list[str]:
    return [word.lower() for word in _WORD.findall(header or "")]


def last_word(header: str | None) -> str:
    return "".join(words_in(header)[-1:])


def names_a_code(header: str | None) -> bool:
    *before, word = words_in(header) or [""]
    if word in ("number", "no", "nr"):
        return bool(_NUMBERED.fullmatch("".join(before)))
    return word in ID_WORDS or word in _CODE_WORDS or word in _NUMBERING_WORDS


def role_of_numbers(column: np.ndarray, header: str | None) -> ColumnType:
    """By its header and its values, whether a column of numbers is an id, a category or a number."""
    word = last_word(header)
    coded = word in ID_WORDS or word in _CODE_WORDS
    named_id = word in ID_WORDS or (header is not None and _ROW_NUMBERS.fullmatch(header.strip().lower()))
    if not (coded or named_id or word in _NUMBERING_WORDS or word.endswith("id")):
        return "number"
    present = column[~np.isnan(column)]
    if (present % 1).any():
        return "number"
    n_values = len(np.unique(present))
    unique_share = n_values / len(column)
    if coded and n_values > 2 and unique_share <= 0.5:
        return "category"  # Shop 7 does not lie between shops 6 and 8.
    if named_id:
        return "id" if unique_share > 0.5 else "number"
    # `customerid` counts up, and `paid` does not.
    numbered = unique_share > 0.9 and (names_a_code(header) or np.ptp(present) < 2 * len(present))
    return "id" if numbered and len(column) >= ENOUGH_ROWS else "number"


def row_numbers(table: Table, positions: list[int]) -> list[int]:
    """Those of the columns that only number the rows."""
    if sparse.issparse(table.cells):
        return []
    if isinstance(table.cells, np.ndarray) and table.names is None:  # Spares slicing each column of a wide matrix.
        first = table.cells[:ENOUGH_ROWS]
        likely = first[0] == np.floor(first[0])
        if likely.any():
            likely &= (np.diff(np.sort(first, axis=0), axis=0) == 0).sum(axis=0) <= 1
        positions = [position for position in positions if likely[position]]
    return [at for at in positions if (at == 0 and _is_index(table)) or _counts_rows(table, at)]


def _counts_rows(table: Table, position: int) -> bool:
    """Whether it numbers the rows, even if they have since been filtered, or shuffled if it comes first."""
    try:
        if (column := plain_values(table, position)) is None:
            return False
    except InvalidData:  # Reading its cells will say why.
        return False
    # Two cells clear nearly every measurement.
    if len(column) < ENOUGH_ROWS or column[0] % 1 > 0 or (position and abs(column[1] - column[0]) > len(column)):
        return False
    rows = np.flatnonzero(column == np.floor(column))
    if len(rows) < 0.9 * len(column) or len(rows) + np.isnan(column).sum() < len(column):
        return False
    column = column[rows]
    # Measurements that lay this close together would often be equal. Ranks would not, but they come in no order.
    steps = np.diff(np.sort(column) if position == 0 else column)
    in_order = steps.min() >= 0 or steps.max() <= 0
    by_ones = in_order and np.mean(steps == 0) <= _MOST_REPEATED and np.mean(np.abs(steps) == 1) >= 0.5
    if not by_ones and np.ptp(column - table.as_sent(rows)):
        return False
    words = words_in(table.name(position))
    is_measured = any(map(_MEASURED.fullmatch, words)) and _INDEX_WORDS.isdisjoint(words)
    return not (is_measured or _YEARS[0] <= column.min() <= column.max() <= _YEARS[1])


def _is_index(table: Table) -> bool:
    """Whether the first column is the index that pandas or R writes: it has no name, and tells the rows apart."""
    if not table.starts_unnamed:
        return False
    cells = table.parsed(texts, 0)
    if any(is_date(text, table.date_format) or len(text.split()) > _LONGEST_NAME for text in cells.values[:10]):
        return False
    column = plain_values(table, 0)
    if column is not None and (column != np.floor(column)).any():
        return len(cells.values) == table.n_rows
    # Frames that were put end to end count their rows more than once.
    return len(cells.values) > 0.5 * table.n_rows or (column is not None and np.mean(np.diff(column) == 1) > 0.5)
