"""Which type a column has, judged by its cells and its name."""

import re
from statistics import fmean

import numpy as np

from svm_core.columns.cells import cell_number, common_unit, distinct, numbers, texts
from svm_core.columns.dates import is_date
from svm_core.columns.spelling import quantity
from svm_core.matrix import sample_of
from svm_core.params import ColumnType
from svm_core.table import Table

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Chinese.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"

_SAMPLE = 1000
_ENOUGH_ROWS = 20  # With fewer, any column may be unique by chance.
_FEW_VALUES, _MANY_VALUES = 10, 50
_FEW_UNITS = 5  # More are the letters of a code, as in seat 12F.
_WORD = re.compile(f"[{UNSPACED}]{{1,2}}|[^\\s|;{UNSPACED}]+")
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?-?(\d{1,3}([.,'\s]\d{3})+|\d+)([.,]\d+)?\s?[%$€£)]?|\d+(:\d\d)+")
_PADDED_CODE = re.compile(r"0\d{4,}")
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier"}
_NUMBERING_WORDS = {"no", "nr", "number", "key", "serial"}
_CODE_WORDS = {"code", "zip", "zipcode", "postcode", "postalcode"}
_ROW_NUMBERS = re.compile(r"|#|index|idx|row|rownames?|unnamed: \d+")
_TEXT_WORDS = {"title", "headline", "subject", "summary", "description", "comment", "review", "message", "text"}
_NAME_WORDS = {"name", "surname", "firstname", "lastname", "fullname", "username"}


def detect(table: Table, position: int, *, alone: bool) -> ColumnType | None:
    """None for a column with nothing in it. One that stands `alone` is the only feature, and so no id."""
    header = None if table.names is None or alone else table.names[position]
    column = table.column_at(position)
    values = table.parsed(distinct, position).values if column.dtype == object else ()
    if all(cell_number(cell, table.decimal) is not None for cell in values):
        if header and re.search("date|day", header.lower()) and _are_compact_dates(table, position):
            return "date"
        padded = header and any(isinstance(cell, str) and _PADDED_CODE.fullmatch(cell) for cell in values)
        return _type_of_numbers(numbers(table, position), "code" if padded else header)
    cells = table.parsed(texts, position)
    counts = {text: n for text, n in zip(cells.values, np.bincount(cells.codes).tolist(), strict=True) if text}
    mostly_unique = len(counts) > table.n_rows / 2
    sample = sample_of(np.array(sorted(counts), object), _SAMPLE).tolist()
    if np.average([is_date(text, table.date_format) for text in sample], weights=[counts[t] for t in sample]) > 0.5:
        return "date"
    if mostly_unique and _last_word(header) in _ID_WORDS:
        return "id"
    words = fmean(len(_WORD.findall(text[:1000])) for text in sample)
    plainly_prose = len(counts) > _SAMPLE and words > 6  # Spares a search of every cell for a number.
    if not plainly_prose and (table.parsed(common_unit, position) or _are_spoilt_numbers(counts, table.decimal)):
        return "number"  # If they are spoilt, reading them will name the cell.
    varied = len(counts) > sum(counts.values()) / 2
    if (alone or varied or len(counts) > _MANY_VALUES) and _are_sequences(sample):
        return "sequence"
    if mostly_unique and not alone and words <= 6 and _are_names(sample, header):
        return "id"
    # The more a column repeats itself, the longer its cells must be to count as text.
    if words >= (2 if varied or alone else 4 if len(counts) > _MANY_VALUES else 8) or (varied and alone):
        return "text"
    return "id" if mostly_unique and table.n_rows >= _ENOUGH_ROWS else "category"


def _type_of_numbers(column: np.ndarray, header: str | None) -> ColumnType | None:
    present = column[~np.isnan(column)]
    if not len(present):
        return None
    word = _last_word(header)
    coded = word in _ID_WORDS or word in _CODE_WORDS
    named_id = word in _ID_WORDS or (header is not None and _ROW_NUMBERS.fullmatch(header.strip().lower()))
    if not (coded or named_id or word in _NUMBERING_WORDS or word.endswith("id")) or (present % 1).any():
        return "number"
    n_values = len(np.unique(present))
    unique_share = n_values / len(column)
    if coded and n_values > 2 and unique_share <= 0.5:
        return "category"  # Shop 7 does not lie between shops 6 and 8.
    if named_id:
        return "id" if unique_share > 0.5 else "number"
    # `customerid` counts up, and `paid` does not.
    numbered = unique_share > 0.9 and (coded or word in _NUMBERING_WORDS or np.ptp(present) < 2 * len(present))
    return "id" if numbered and len(column) >= _ENOUGH_ROWS else "number"


def _are_compact_dates(table: Table, position: int) -> bool:
    """Such as 20241231."""
    written = list(filter(None, table.parsed(texts, position).values))
    return bool(written) and all(is_date(text, table.date_format) for text in written)


def _last_word(header: str | None) -> str:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", header or "")
    return words[-1].lower() if words else ""


def _are_spoilt_numbers(counts: dict[str, int], decimal: str) -> bool:
    """Numbers with a stray word or mixed units: unlike grades (1, 2, 3+) or codes (1601, PC 17599)."""
    total = sum(counts.values())
    others = [text for text in counts if cell_number(text, decimal) is None or text.isalpha()]
    if len(counts) <= min(_FEW_VALUES, total / 2) and sum(map(counts.__getitem__, others)) >= max(3, total / 20):
        return False
    words = [text for text in others if not _DRESSED_NUMBER.fullmatch(text)]
    units = {text: found[1] for text in words if (found := quantity(text, decimal))[0] is not None}
    if len(counts) > min(2 * _FEW_VALUES, total / 2) and len(set(units.values())) <= _FEW_UNITS:
        words = [text for text in words if text not in units]
    share = sum(map(counts.__getitem__, words)) / total
    return share <= 0.1 or (len(words) <= 3 and (share < 0.5 or len(counts) - len(words) > _FEW_VALUES))


def _are_sequences(sample: list[str]) -> bool:
    letters, length = set("".join(sample).upper()), fmean(map(len, sample))
    if letters <= set("ACGTUN-"):
        return length >= 6
    one_case = all(map(str.isupper, sample)) or all(map(str.islower, sample))
    return letters <= set("ABCDEFGHIJKLMNOPQRSTUVWXYZ*-") and one_case and length >= 20


def _are_names(sample: list[str], header: str | None) -> bool:
    if _last_word(header) in _NAME_WORDS:
        return True
    capitalised = fmean(text.istitle() and len(text.split()) <= 4 for text in sample)
    return len(sample) >= _ENOUGH_ROWS and capitalised > 0.8 and _last_word(header) not in _TEXT_WORDS
