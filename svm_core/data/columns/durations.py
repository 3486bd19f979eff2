"""Times of day and lengths of time, as clocks, programs and people write them."""

import re
from collections.abc import Sequence
from statistics import median

HOURS, MINUTES = "hh:mm", "mm:ss"  # The units, named for what `36:41` means in each.

_AMOUNT = r"(\d{1,9}(?:\.\d+)?)"
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d{1,6}) days?,? )?(?P<sign>[-+])?(?P<first>\d{1,6}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d(?:\.\d+)?)|(?P<fraction>\.\d+))?\s?(?P<half>[ap]m)?",
    re.IGNORECASE,
)
_ISO = re.compile(rf"(-?)P(?=.*\d)(?:{_AMOUNT}W)?(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?")
_WORDS = "w|wks?|weeks?", "d|days?", "h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?"
_SPOKEN = re.compile(r"(-?)(?=\d)" + "".join(rf"(?:{_AMOUNT} ?(?:{word}),? ?)?" for word in _WORDS))
_HOURS_IN = 168, 24, 1, 1 / 60, 1 / 3600


def duration(text: str, unit: str) -> float | None:
    """In hours, or in minutes if that is the `unit`."""
    if clock := _CLOCK.fullmatch(text):
        hours = _clock_hours(clock, unit)
    elif parts := _ISO.fullmatch(text) or _SPOKEN.fullmatch(text.lower() if " " in text else text):  # 3D is a code.
        sign, *amounts = parts.groups()
        hours = sum(float(amount) * size for amount, size in zip(amounts, _HOURS_IN, strict=True) if amount)
        hours *= -1 if sign else 1
    else:
        return None
    return hours if hours is None or unit == HOURS else 60 * hours


def duration_unit(texts: Sequence[str]) -> str | None:
    """None unless they are all durations."""
    if any(duration(text, HOURS) is None for text in texts):
        return None
    if all(_ISO.fullmatch(text) and "T" not in text for text in texts) and len(texts) < 10:
        return None  # P1D and P2W may be the codes of products.
    clocks = [clock for text in texts if (clock := _CLOCK.fullmatch(text))]
    short = [int(clock["first"]) for clock in clocks if not clock["third"]]
    long = [int(clock["first"]) for clock in clocks if clock["third"]]
    if not short or any(clock["half"] for clock in clocks):
        return HOURS
    if any(clock["fraction"] for clock in clocks):
        return MINUTES
    # A stopwatch passes 24, stays under 60, and shows the hour only when it must.
    is_stopwatch = max(long) < median(short) if long else max(short) > 24
    return MINUTES if is_stopwatch and max(short) < 60 else HOURS


def _clock_hours(clock: re.Match[str], unit: str) -> float | None:
    first, second = int(clock["first"]), int(clock["second"]) + float(clock["fraction"] or 0)
    if half := clock["half"]:
        if first > 23:
            return None
        first = first % 12 + 12 * (half.lower() == "pm")
    hours = first + second / 60 + float(clock["third"] or 0) / 3600
    if not clock["third"] and (unit == MINUTES or clock["fraction"]):
        hours /= 60
    return 24 * int(clock["days"] or 0) + (-hours if clock["sign"] == "-" else hours)
