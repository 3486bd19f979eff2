"""Dates in their common spellings, as days since 1970. The order of day and month is never guessed."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from svm_core.data.columns import marks
from svm_core.data.columns.cells import texts
from svm_core.data.columns.numerals import plain_number
from svm_core.data.table import Table, spelled
from svm_core.errors import InvalidData

SERIALS = 15_000, 60_000  # A spreadsheet's numbers for the days from 1941 to 2064.

_SERIAL_OF_1970, _LAST_SERIAL = 25_569, 2_958_465
_SECONDS = 3e8, 4.2e9  # Since 1970, in the years from 1979 to 2103.
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = "%d/%m/%Y", "%m/%d/%Y", "%y-%m-%d"
_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {name[:end]: number for number, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. 年]+(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., 月]+(\d{1,4})日?"
    r"(?:[t ,]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|[a-z]{1,3}t|([-+])(\d\d):?(\d\d)?)?)?",
    re.ASCII,
)
_NEEDS_AN_ORDER = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)\b")
_ENOUGH_DIGITS = re.compile(r"\d{4}|\d\D+\d")  # For a date in any usual spelling.
_NO_DAY = re.compile(r"0|-1|-?9{3,}")
_VERSION = re.compile(r"(\d\.\d\d?|\d\d\.\d)\.\d\d")
# Other spellings, and how `_DATE` would have them.
_RESPELT = {
    re.compile(r"(\d{4})[-/](\d\d)"): r"\1-\2-01",
    re.compile(r"(\d\d?(?=[-/])|[a-z]{3,9})[-/ ]((?:19|20)\d\d)"): r"\2-\1-01",
    re.compile(r"((?:19|20|29|99)\d\d)(\d\d)(\d\d)"): r"\1-\2-\3",
    re.compile(r"(\d\d?)([a-z]{3})(\d{4})"): r"\3-\2-\1",
    re.compile(r"[a-z]{3} ([a-z]{3} \d\d?) (\d\d:.+) (\d{4})"): r"\1 \3 \2",
}


def is_date(text: str, date_format: str | None) -> bool:
    if len(text) >= 60 or not (date_format or _ENOUGH_DIGITS.search(text)) or _VERSION.fullmatch(text):
        return False
    return any(_days(text, each) is not None for each in (date_format, _DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST))


def is_mark(text: str) -> bool:
    """Among dates, 0 and -999 say that there is none, too."""
    return marks.is_mark(text) or bool(_NO_DAY.fullmatch(text))


def is_timestamp(number: float) -> bool:
    return _SECONDS[0] <= number <= _SECONDS[1] or 1e11 <= abs(number) <= 1000 * _SECONDS[1]


def find_format(table: Table, position: int) -> str | None:
    """The order of day and month that the column's own dates prove, if they need one."""
    cells = table.parsed(texts, position)
    unordered = [text for text in cells.values if _NEEDS_AN_ORDER.match(text)]
    if not unordered:
        return None
    formats = [_DAY_FIRST, _MONTH_FIRST] + [_YEAR_FIRST] * bool(re.match(r"\d\d-\d\d-\d\d\b", unordered[0]))
    readings = {date_format: [_days(text, date_format) for text in unordered] for date_format in formats}
    # A date that fits no order is refused later, by its line.
    fewest = min(reading.count(None) for reading in readings.values())
    best = [date_format for date_format, reading in readings.items() if reading.count(None) == fewest]
    for text, *days in zip(unordered, *map(readings.__getitem__, best), strict=True):
        if len(set(days)) > 1:
            place = table.place(cells.first_row(cells.values.index(text)), position)
            raise InvalidData(
                f"The date {spelled(text)} ({place}) is ambiguous: the column fits "
                f"{' and '.join(map(repr, best))}. Set date_format to the right one, "
                "or write dates like 2024-12-31."
            )
    return best[0] if len(best) == 1 else None


def days(table: Table, position: int, date_format: str | None) -> np.ndarray:
    """NaN where a cell is empty."""
    cells = table.parsed(texts, position)
    date_format = date_format or find_format(table, position) or _DAY_FIRST
    values = [_days(text, date_format) if text else math.nan for text in cells.values]
    if None in values:
        values = [_counted(text, table) if day is None else day for text, day in zip(cells.values, values, strict=True)]
    if None in values:
        code = values.index(None)
        place = table.place(cells.first_row(code), position)
        order = f" in the order {date_format!r}" * bool(_NEEDS_AN_ORDER.match(cells.values[code]))
        raise InvalidData(
            f"{spelled(cells.values[code])} is not a date{order} ({place}). "
            "Write it like 2024-12-31, set date_format, or train with this column as a 'category' in types."
        )
    return cells.by_row(values)


def _counted(text: str, table: Table) -> float | None:
    """A date that a spreadsheet or a program wrote as a number. One that may be a year is none."""
    if is_mark(text):
        return math.nan
    if (number := plain_number(text, ".") or plain_number(text, table.decimal)) is None:
        return None
    if is_timestamp(number):
        return number / 86400 / (1 if _SECONDS[0] <= number <= _SECONDS[1] else 1000)
    return number - _SERIAL_OF_1970 if 2200 < number < 100_000 or number // 1 == _LAST_SERIAL else None


def _days(text: str, date_format: str | None) -> float | None:
    with suppress(ValueError, KeyError):
        return _read(text.lower(), date_format)
    if date_format and date_format not in (_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST):
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, date_format)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
    return None


def _read(text: str, date_format: str | None) -> float:
    respelt = (other.expand(usual) for pattern, usual in _RESPELT.items() if (other := pattern.fullmatch(text)))
    if not (match := _DATE.fullmatch(text) or _DATE.fullmatch(next(respelt, ""))):
        raise ValueError(text)
    *fields, hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups()
    order = "".join(re.findall("%([dmy])", (date_format or "").lower().replace("%b", "%m")))[:3]
    if len(fields[0]) == 4 and fields[0].isdigit():
        order = "ydm" if order == "ydm" else "ymd"
    elif fields[0].isalpha() or fields[1].isalpha():
        order = "mdy" if fields[0].isalpha() else "ymd" if order == "ymd" and len(fields[2]) == 2 else "dmy"
    parts = dict(zip(order, fields, strict=True))
    hours = int(hour or 0) % 12 + 12 * (half == "pm") if half else int(hour or 0)
    year = {2: 1969 + (int(parts["y"]) - 69) % 100, 4: int(parts["y"])}[len(parts["y"])]
    month = _MONTH_OF.get(parts["m"]) or int(parts["m"])
    moment = datetime(year, month, int(parts["d"]), hours, int(minute or 0), tzinfo=UTC)
    zone = (60 * int(zone_hours or 0) + int(zone_minutes or 0)) * (-60 if sign == "-" else 60)
    return (moment.timestamp() + float(second or 0) - zone) / 86400
