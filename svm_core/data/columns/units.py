"""Cells that stand for a number without being one: `39 mm`, `$1.2M`, `36:41`, `10 to 19` or `5'11"`.

A column has one unit. It is found in training, and says how later cells are read.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from svm_core.data.columns.durations import HOURS, MINUTES, duration, duration_unit, in_unit
from svm_core.data.columns.marks import looks_like_sentinel
from svm_core.data.columns.numerals import LONGEST_QUANTITY, plain_number, quantity

RANGE, SHORTENED, FEET = "range", "K, M, B", "ft'in"

_FACTORS = {"k": 1e3, "m": 1e6, "mm": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9, "t": 1e12}
_SHORTENED = re.compile(rf"(?P<currency>.*[$£¥\u20a0-\u20bf]|USD|EUR|GBP|CHF|INR|)(?i:({'|'.join(_FACTORS)})?)")
_END = r"[$£€]?-?\d[\d.,]*(?:[kKMB%]| ?[$£€])?"
_BETWEEN = re.compile(
    rf"(?:[\[(]|[Ff]rom |[Bb]etween )?({_END})(?: ?(?P<unit>[^\W\d]{{1,8}}))?? ?(?:[-–—~～]|to|and|\.\.) ?"
    rf"({_END})[\])]?(?(unit) ?(?P=unit)|(?: ?[^\W\d]{{1,8}})?)|[\[(]({_END}), ({_END})[\])]"
)
_OPEN_ENDED = re.compile(
    rf"(?:[<>≤≥]=?|under|over|below|above|up to|less than|more than) ?({_END})(?: [^\W\d]{{1,8}})?"
    rf"|({_END}) ?(?:\+(?: [^\W\d]{{1,8}})?|(?:[^\W\d]{{1,8}} )?(?:and|or) [a-z]{{2,7}})",
    re.IGNORECASE,
)
_SEASON = re.compile(r"((?:19|20)\d\d)[-–/](\d\d|\d{4})")
_FEET = re.compile(r"(\d)['’] ?(1[01]|\d)(?:\"|''|”)?")
_HALF = r"(-?\d{1,6}(?:\.\d+)?)"
_PAIR = re.compile(rf"\(?{_HALF}(?: ?[/x×±] ?|, |(?<=\.\d\d),){_HALF}\)?(?: ?[a-zA-Z]{{2,4}})?")
_MEASURES = re.compile(
    r"[^\w]+|[kmcµμnd]?(?:m|g|l|s|w|v|a|b|hz|pa|wh|cal|j)[23²³]?|[gt](?:b|hz)|lb|oz|ft|in|inch|yd|mi|mile|mph|kph"
    r"|bhp|hp|cc|rpm|psi|bar|h|hr|hour|min|minute|sec|second|day|week|month|year|yr|usd|eur|gbp|chf|inr|°[cf]|.+/.+",
    re.IGNORECASE,
)
_FEWEST_UNLIKE_CODES = 10


def amount(text: str, decimal: str, unit: str) -> float | None:
    """None if the text cannot be read in that unit."""
    if len(text) > LONGEST_QUANTITY:
        return None
    if unit in (HOURS, MINUTES):
        return duration(text, unit)
    if unit == RANGE:
        ends = _ends(text, decimal)
        return ends and (ends[0] + ends[1]) / 2
    if unit == FEET:
        return (parts := _FEET.fullmatch(text)) and 12.0 * int(parts[1]) + int(parts[2])
    number, own = quantity(text, decimal)
    if number is not None and own == unit:
        return number
    if (converted := in_unit(text, unit)) is not None or number is None:
        return converted
    (currency, factor), (wanted_currency, wanted_factor) = _magnitude(own), _magnitude(unit)
    if currency == wanted_currency and (currency or unit == SHORTENED):
        return number * factor / wanted_factor
    return None


def find_unit(texts: Sequence[str], decimal: str) -> str:
    """In which every one of these different texts can be read, or "" if they need none or have none."""
    dressed = [text for text in texts if plain_number(text, decimal) is None]
    if not dressed or max(map(len, dressed)) > LONGEST_QUANTITY:
        return ""
    found = [quantity(text, decimal) for text in dressed] if quantity(dressed[0], decimal)[0] is not None else []
    units = {unit for _, unit in found} if all(number is not None for number, _ in found) else set()
    # A zero or a sentinel needs no unit.
    plain = (plain_number(text, decimal) for text in texts) if len(dressed) < len(texts) else ()
    has_plain = any(number and not looks_like_sentinel(number) for number in plain)
    if len(units) == 1 and not has_plain and (len(dressed) == len(texts) or len(dressed) > _FEWEST_UNLIKE_CODES):
        return "" if _is_code(dressed[0], unit := units.pop()) else unit
    if units and (currency := _shortened_unit(units, texts)):
        return currency
    if _are_ranges(texts, decimal):
        return RANGE
    if has_plain:
        return ""
    return FEET if all(map(_FEET.fullmatch, texts)) else duration_unit(texts) or ""


def is_measure(unit: str) -> bool:
    """As against the letters of a code, such as 2012PASS or seat 12F."""
    return bool(_MEASURES.fullmatch(unit))


def are_seasons(texts: Sequence[str]) -> bool:
    """Such as 2012-13, perhaps with a word among them. Few months could be taken for one."""
    seasons = [years for text in texts if (years := _SEASON.fullmatch(text))]
    return sum(str(int(years[1]) + 1).endswith(years[2]) for years in seasons) > max(1, len(texts) / 2)


def pair(text: str) -> tuple[float, float] | None:
    """Two numbers in one cell, such as 120/80 or 1920x1080."""
    parts = _PAIR.fullmatch(text)
    return (float(parts[1]), float(parts[2])) if parts else None


def _is_code(text: str, unit: str) -> bool:
    return len(unit) > 2 and unit.isupper() and text.isalnum() and not is_measure(unit)


def _magnitude(unit: str) -> tuple[str | None, float]:
    """`$K` gives `$` and 1000. The currency is None for a unit that is no currency or magnitude."""
    parts = _SHORTENED.fullmatch("" if unit == SHORTENED else unit)
    return (parts["currency"], _FACTORS.get((parts[2] or "").lower(), 1.0)) if parts else (None, 1.0)


def _shortened_unit(units: set[str], texts: Sequence[str]) -> str:
    currencies, factors = map(set, zip(*map(_magnitude, units), strict=True))
    if len(currencies) > 1 or (currency := currencies.pop()) is None:
        return ""
    if currency:
        return str(currency)
    # Without a currency, m may be metres, and 12B a seat.
    has_thousands = 1e3 in factors or (units <= {"M", "B"} and any("." in text for text in texts))
    return SHORTENED if has_thousands and len(texts) > _FEWEST_UNLIKE_CODES else ""


def _ends(text: str, decimal: str) -> tuple[float, float] | None:
    """An open range, such as 65+, has its one end twice."""
    if not (parts := _BETWEEN.fullmatch(text) or _OPEN_ENDED.fullmatch(text)):
        return None
    written = [end.strip("$£€% ") for end in parts.groups() if end and not end.isalpha()]
    low, high = (plain_number(end.rstrip("kKMB"), decimal) for end in (written[0], written[-1]))
    if low is None or high is None:
        return None
    first, last = (_FACTORS.get(end[-1].lower()) for end in (written[0], written[-1]))
    shared = last if low <= high else None  # In 50-70k, both are thousands.
    low, high = low * (first or shared or 1), high * (last or 1)
    return (low, high) if low <= high else None


def _are_ranges(texts: Sequence[str], decimal: str) -> bool:
    """As against scores (2-1), seasons (2012-13) and codes (555-1234)."""
    ends = []
    for text in texts:
        if plain_number(text, decimal) is None:
            if (both := _ends(text, decimal)) is None:
                return False
            ends.append(both)
    closed = [text for text in texts if _BETWEEN.fullmatch(text)]
    spans = sorted(filter(None, (_ends(text, decimal) for text in closed)))
    padded = any(re.search(r"(?<![\d.,])0\d", text) for text in closed)
    are_narrow = not padded and sum(high <= 3 * low for low, high in spans) >= 0.8 * len(spans)
    if len(texts) - len(ends) > max(_FEWEST_UNLIKE_CODES, len(ends)):  # Measurements, and a few such as <0.5 or 10-12.
        return are_narrow
    if len(closed) < max(2, len(texts) / 3) or are_seasons(closed):
        return False
    if all(earlier[1] <= later[0] for earlier, later in pairwise(spans)):
        return len(texts) > 2
    return len(spans) > _FEWEST_UNLIKE_CODES and are_narrow
