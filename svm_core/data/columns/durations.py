"""Times of day and lengths of time, as clocks, programs and people write them."""

import re
from collections.abc import Sequence
from statistics import median

HOURS, MINUTES = "hh:mm", "mm:ss"  # The units, named for what `36:41` means in each.

_AMOUNT = r"(\d{1,9}(?:\.\d+)?)"
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?!\d{3}(?!$))(?=\d)")  # In 1,200 hours it is none.
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,6})(?: days?,? |\.(?=\d\d:\d\d:)))?(?P<sign>[-+])?(?P<first>\d{1,6})[:'](?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d(?:\.\d+)?)|(?P<fraction>\.\d+)|(?P<tick>\"))?\s?(?:(?P<half>[ap])\.?m\.?)?",
    re.IGNORECASE,
)
_HOURS_IN = {
    "y|yrs?|years?": 8766,
    "mos?|months?": 730.5,
    "w|wks?|weeks?": 168,
    "d|days?": 24,
    "h|hrs?|hours?": 1,
    "m|mins?|minutes?": 1 / 60,
    "s|secs?|seconds?": 1 / 3600,
    "ms": 1 / 3_600_000,
}
_ISO = re.compile(r"(-?)P(?=.*\d){0}Y)?{0}M)?{0}W)?{0}D)?(?:T{0}H)?{0}M)?{0}S)?)?".format(f"(?:{_AMOUNT}"))
_SPOKEN = re.compile(r"(-?)(?=\d)" + "".join(rf"(?:{_AMOUNT} ?(?:{words}),? ?)?" for words in _HOURS_IN))


def duration(text: str, unit: str) -> float | None:
    """In hours, or in minutes if that is the `unit`."""
    text = _DECIMAL_COMMA.sub(".", text)
    if clock := _CLOCK.fullmatch(text):
        hours = _clock_hours(clock, unit)
    elif parts := _ISO.fullmatch(text) or _SPOKEN.fullmatch(text.lower() if " " in text else text):  # 3D is a code.
        sign, *amounts = parts.groups()
        hours = sum(float(amount) * size for amount, size in zip(amounts, _HOURS_IN.values(), strict=False) if amount)
        hours *= -1 if sign else 1
    else:
        return None
    return hours if hours is None or unit == HOURS else 60 * hours


def in_unit(text: str, word: str) -> float | None:
    """A duration as a count of one unit of time, such as `day`. A bare `m` is as likely metres."""
    if not (hours_in_one := duration(f"1 {word}", HOURS)) or word.lower() == "m":
        return None
    unit, scale = (HOURS, 1) if hours_in_one >= 1 else (MINUTES, 60)
    return None if (length := duration(text, unit)) is None else length / scale / hours_in_one


def duration_unit(texts: Sequence[str]) -> str | None:
    """None unless they are all durations."""
    if any(duration(text, HOURS) is None for text in texts):
        return None
    letters = set(re.findall("[a-z]+", " ".join(texts)))
    if "m" in letters and letters & {"w", "y"} and not letters & {"h", "s"}:
        return None  # Between 2w and 1y, 6m is months.
    clocks = [clock for text in texts if (clock := _CLOCK.fullmatch(_DECIMAL_COMMA.sub(".", text)))]
    short = [int(clock["first"]) for clock in clocks if not clock["third"]]
    long = [int(clock["first"]) for clock in clocks if clock["third"]]
    if not short or any(clock["half"] for clock in clocks):
        return HOURS
    if any(clock["fraction"] or clock["tick"] for clock in clocks):
        return MINUTES
    # A stopwatch passes 24, stays under 60, and shows the hour only when it must.
    is_stopwatch = max(long) < median(short) if long else max(short) > 24
    return MINUTES if is_stopwatch and max(short) < 60 else HOURS


def _clock_hours(clock: re.Match[str], unit: str) -> float | None:
    first, second = int(clock["first"]), int(clock["second"]) + float(clock["fraction"] or 0)
    if half := clock["half"]:
        if first > 23:
            return None
        first = first % 12 + 12 * (half in "pP")
    hours = first + second / 60 + float(clock["third"] or 0) / 3600
    if not clock["third"] and (unit == MINUTES or clock["fraction"] or clock["tick"]):
        hours /= 60
    return 24 * int(clock["days"] or 0) + (-hours if clock["sign"] == "-" else hours)
