"""Which type a column has, judged by its cells and its name."""

import re
from collections import Counter
from statistics import fmean

import numpy as np

from svm_core.data.columns import cells, dates, units
from svm_core.data.columns.cells import BOOLEANS, cell_number, cell_text, texts
from svm_core.data.columns.dates import SERIALS, is_date, is_timestamp
from svm_core.data.columns.identifiers import ENOUGH_ROWS, ID_WORDS, last_word, names_a_code, role_of_numbers, words_in
from svm_core.data.columns.marks import is_mark
from svm_core.data.columns.numerals import quantity
from svm_core.data.matrix import sample_of
from svm_core.data.table import Table
from svm_core.params import ColumnType

# Scripts that put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Chinese.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"

_SAMPLE = 1000
_FEW_VALUES, _MANY_VALUES = 10, 50
_MOST_COUNTS = 20  # A column with no more different whole numbers may as well be categories.
_WORD = re.compile(f"[{UNSPACED}]{{1,2}}|[^\\s|;{UNSPACED}]+")
_DRESSED_NUMBER = re.compile(r"[-+(]?[$€£¥]? ?-?(\d{1,3}([.,'\s]\d{3})+|\d+)([.,]\d+)?\s?[%$€£)]?|\d+(:\d\d)+")
_FIGURE = re.compile(r"(?<!\d)(?<![a-z]{2})\d")  # But not at the end of a word, as in `shop12`.
_NUMBERED_NAME = re.compile(r"(\D+)\d+")
_CODE = re.compile(r"[A-Za-z]{1,3}\d+|\d+[A-Za-f]")
_PADDED_CODE = re.compile(r"0\d{4,}")
_DATE_HEADER = re.compile(
    r"(?<!to )\b(?:[a-z]*(?<!up)(?<!candi)(?<!vali)date|datetime|datum|fecha|dob|birthday|timestamp|deadline|expiry"
    r"|created|updated|modified|joined)\b|ed (?:at|on)$|^day$"
)
_DATE_HINT = re.compile("dat|day|dob|fecha|stamp|deadline|expiry|ed")  # Quicker, and in every such header.
_TEXT_WORDS = {"title", "headline", "subject", "summary", "description", "comment", "review", "message", "text"}
_NAME_WORDS = {"name", "surname", "firstname", "lastname", "fullname", "username"}


def detect(table: Table, position: int, *, alone: bool) -> ColumnType | None:
    """None for a column with nothing in it. One that stands `alone` is the only feature, and so no id."""
    if position in table.categories:
        return "category"
    name = None if table.names is None else table.names[position]
    header = None if alone else name
    if (column := table.column_at(position)).dtype != object and not table.missing and _are_measured(column, name):
        return "number"
    if column.dtype != object or cells.plain_values(table, position) is not None:
        return _type_of_numbers(table, position, name, header)
    counts = table.parsed(texts, position).counts()
    counts.pop("", None)
    mostly_unique = len(counts) > table.n_rows / 2
    sample = sample_of(np.array(sorted(counts), object), _SAMPLE).tolist()
    if units.are_seasons(sample):
        return "category"
    if _are_dates({text: counts[text] for text in sample}, name, table.date_format):
        return "date"
    if mostly_unique and last_word(header) in ID_WORDS:
        return "id"
    words = fmean(len(_WORD.findall(text[:1000])) for text in sample)
    plainly_prose = len(counts) > _SAMPLE and words > 6  # Spares a search of every cell for a number.
    if not plainly_prose and (kind := _type_of_dressed_numbers(table, position, counts, header)):
        return kind
    varied = len(counts) > sum(counts.values()) / 2
    if (alone or varied or len(counts) > _MANY_VALUES) and _are_sequences(sample):
        return "sequence"
    if mostly_unique and not alone and words <= 6 and _are_names(sample, header):
        return "id"
    # The more a column repeats itself, the longer its cells must be to count as text.
    if words >= (2 if varied or alone else 4 if len(counts) > _MANY_VALUES else 8) or (varied and alone):
        return "text"
    return "id" if mostly_unique and table.n_rows >= ENOUGH_ROWS else "category"


def _are_measured(column: np.ndarray, name: str | None) -> bool:
    """A quick look that settles most columns of a wide table: codes are whole, and a tick has one value."""
    first, last = float(column[0]), float(column[-1])
    return first % 1 > 0 and abs(first - last) > 0 and not (name and _DATE_HINT.search(name.lower()))


def _type_of_numbers(table: Table, position: int, name: str | None, header: str | None) -> ColumnType | None:
    column = cells.numbers(table, position)
    gaps = np.isnan(column)
    n_gaps = np.count_nonzero(gaps)
    written = table.parsed(cells.distinct, position).values if table.column_at(position).dtype == object else ()
    if n_gaps == len(column):
        return "category" if written and any(table.parsed(texts, position).values) else None
    if name and _DATE_HINT.search(name.lower()) and _are_numbered_dates(table, position, column[~gaps], name):
        return "date"
    if name and n_gaps and _gaps_mean_something(table, position, column, gaps):
        return "category"
    padded = header and any(isinstance(cell, str) and _PADDED_CODE.fullmatch(cell) for cell in written)
    return role_of_numbers(column, "code" if padded else header)


def _are_numbered_dates(table: Table, position: int, present: np.ndarray, name: str) -> bool:
    """Such as 20241231, a spreadsheet's 45657, or a count of seconds or milliseconds since 1970."""
    for end in present.min(), present.max():
        if dates.is_mark(cell_text(float(end))):
            present = present[present != end]
    if not len(present):
        return False
    if _DATE_HEADER.search(" ".join(words_in(name))):
        middle = float(np.median(present))
        if is_timestamp(middle):
            return all(map(is_timestamp, (present.min(), present.max())))
        if SERIALS[0] <= middle <= SERIALS[1] and present.min() > 2200:
            return bool(np.quantile(present, 0.1) >= SERIALS[0] / 2 and np.quantile(present, 0.75) <= SERIALS[1])
    if not re.search("date|day", name.lower()):
        return False
    written = [text for text in table.parsed(texts, position).values if text and not dates.is_mark(text)]
    return all(is_date(text, table.date_format) for text in written)


def _gaps_mean_something(table: Table, position: int, column: np.ndarray, gaps: np.ndarray) -> bool:
    """The mean would erase a tick (1 or nothing), and would misread `none` among a few counts."""
    present = column[~gaps]
    if len(column) < ENOUGH_ROWS or gaps.mean() < 0.2 or len(np.unique(present[:_SAMPLE])) > _FEW_VALUES:
        return False
    says_none = table.column_at(position).dtype == object and "none" in table.parsed(texts, position).values
    return says_none or not np.ptp(present)


def _are_dates(counts: dict[str, int], name: str | None, date_format: str | None) -> bool:
    dated = sum(count for text, count in counts.items() if is_date(text, date_format))
    if dated and _DATE_HEADER.search(" ".join(words_in(name))):  # A spreadsheet may have numbered only some.
        dated += sum(count for text, count in counts.items() if re.fullmatch(r"\d{5}(\.\d+)?", text))
    return dated > 0 and dated > sum(count for text, count in counts.items() if not dates.is_mark(text)) / 2


def _type_of_dressed_numbers(
    table: Table, position: int, counts: dict[str, int], header: str | None
) -> ColumnType | None:
    if not any(map(_FIGURE.search, counts)) and not BOOLEANS.keys() & counts:
        return None
    written = {text: count for text, count in counts.items() if not is_mark(text)}
    if table.parsed(cells.common_unit, position):
        return "number"
    if len(written) > _FEW_VALUES and all(map(units.pair, written)):
        return None if names_a_code(header) else "pair"
    # If they are spoilt, reading them will name the cell.
    return "number" if written and _are_spoilt_numbers(written, table.decimal) else None


def _are_spoilt_numbers(counts: dict[str, int], decimal: str) -> bool:
    """Numbers with a stray word or mixed units: unlike grades (1, 2, 3+) or codes (1601, PC 17599, 2012PASS)."""
    total = sum(counts.values())
    others = [text for text in counts if cell_number(text, decimal) is None or text.isalpha()]
    if len(counts) <= min(_FEW_VALUES, total / 2) and sum(map(counts.__getitem__, others)) >= max(3, total / 20):
        return False
    words = [text for text in others if not _DRESSED_NUMBER.fullmatch(text)]
    if words and len(counts) <= min(_MOST_COUNTS, total / 4) and all(map(str.isdecimal, counts.keys() - others)):
        return False
    if words and len(counts) <= min(_FEW_VALUES, total / 10):
        return False
    codes = list(filter(_CODE.fullmatch, words))
    recurring = len(counts) <= total / 2 or len(codes) > 2
    if recurring and sum(map(counts.__getitem__, codes)) > 1 and all(map(str.isdecimal, counts.keys() - others)):
        return False  # A slip is made once, and family 136A comes again.
    unit_of = {text: found[1] for text in words if (found := quantity(text, decimal))[0] is not None}
    if unit_of and len(counts) > min(2 * _FEW_VALUES, total / 2) and _are_units(Counter(unit_of.values())):
        words = [text for text in words if text not in unit_of]
    share = sum(map(counts.__getitem__, words)) / total
    return share <= 0.1 or (len(words) <= 3 and (share < 0.5 or len(counts) - len(words) > _FEW_VALUES))


def _are_units(counts: Counter[str]) -> bool:
    """As against the letters of a code."""
    ((commonest, count),) = counts.most_common(1)
    if len(counts) > _FEW_VALUES / 2:
        return False
    measured = all(unit and units.is_measure(unit) and not (len(unit) == 1 and unit.isupper()) for unit in counts)
    return measured or (count >= 0.9 * counts.total() and not (commonest.isupper() and len(commonest) > 2))


def _are_sequences(sample: list[str]) -> bool:
    letters, length = set("".join(sample).upper()), fmean(map(len, sample))
    if letters <= set("ACGTUN-"):
        return length >= 6
    one_case = all(map(str.isupper, sample)) or all(map(str.islower, sample))
    return letters <= set("ABCDEFGHIJKLMNOPQRSTUVWXYZ*-") and one_case and length >= 20


def _are_names(sample: list[str], header: str | None) -> bool:
    if last_word(header) in _NAME_WORDS:
        return True
    stems = {parts[1] if (parts := _NUMBERED_NAME.fullmatch(text)) else None for text in sample}
    if len(sample) >= ENOUGH_ROWS and len(stems) == 1 and None not in stems:  # Such as trial 1, trial 2 and so on.
        return True
    capitalised = fmean(text.istitle() and len(text.split()) <= 4 for text in sample)
    return len(sample) >= ENOUGH_ROWS and capitalised > 0.8 and last_word(header) not in _TEXT_WORDS
