"""Numbers as people spell them: with either decimal mark, separators for thousands, and perhaps a unit."""

import re

from svm_core.data.table import LARGEST_VALUE

GROUPING = {".": "[,'’ \u00a0\u202f]", ",": "[.'’ \u00a0\u202f]"}
# For both Python and Polars. Groups of two, before the last, are Indian: 12,34,567.
SPELLING = {
    mark: rf"^[-+−]?(?:[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:,[0-9]{{2}})+,[0-9]{{3}})"
    rf"(?:[{mark}][0-9]*)?|(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?)$"
    for mark, group in GROUPING.items()
}
NUMBER = {mark: re.compile(pattern) for mark, pattern in SPELLING.items()}

_PLAIN = {mark: str.maketrans({",": ".", "−": "-"} | dict.fromkeys(group[1:-1])) for mark, group in GROUPING.items()}
_WITH_UNIT = re.compile(
    r"(?P<open>\()?(?P<sign>[-+−])?(?P<before>[A-Z]{0,2}[$£¥\u20a0-\u20bf]|(?:USD|EUR|GBP|CHF|INR|Rs\.?)\s)?\s?"
    r"(?P<number>[-+−]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?(?:[eE][-+]?[0-9]+)?)\s?"
    r"(?P<after>[%‰$£¥\u20a0-\u20bf℃℉°]"
    r"|(?![/^]\d)(?:°|[/^]\d*+|[^\W\d_]){1,12}[23.]?(?:\s[^\W\d_]{1,8}\.?)?)?(?(open)\))"
)
_NOTHING_OWED = re.compile(r"([$£¥€]) *-|- *([$£¥€])")  # A spreadsheet's accounting format writes zero so.
LONGEST_QUANTITY = 50


def plain_number(text: str, decimal: str) -> float | None:
    if not NUMBER[decimal].match(text):
        return None
    return number if abs(number := float(text.translate(_PLAIN[decimal]))) <= LARGEST_VALUE else None


def split_unit(text: str) -> tuple[str, str]:
    """`($1,200)` gives `-1,200` and `$`, and `2 years` gives `2` and `year`. Other text has no unit."""
    if len(text) > LONGEST_QUANTITY or not (parts := _WITH_UNIT.fullmatch(text)):
        return ("0", zero[1] or zero[2]) if (zero := _NOTHING_OWED.fullmatch(text)) else (text, "")
    unit = (parts["before"] or "").strip() + (parts["after"] or "")
    number = "-" * bool(parts["open"]) + (parts["sign"] or "") + parts["number"]
    return (number, unit.removesuffix("s") if len(unit) > 2 else unit) if unit else (text, "")


def quantity(text: str, decimal: str) -> tuple[float | None, str]:
    """The number, if it is one, and its unit."""
    number, unit = split_unit(text)
    return plain_number(number, decimal), unit
