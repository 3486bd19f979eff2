"""What people write where a number or a date is not known: a dash, a word, or an impossible value."""

import re
from datetime import date, timedelta

import numpy as np

# Among words, any of these may mean something. So unlike `table.MISSING`, they count only among numbers or dates.
_MARK = re.compile(
    r"[-–—−._*?]{1,4}|[(\[<]?(?:none|null|nil|blank|empty|missing|unknown|undefined|nat|n[./]?a\.?)[)\]>]?"
    r"|n/d|n\.d\.|tb[adc]|no data|not (?:available|applicable|known|recorded|reported)"
    r"|[-+−]?(?:nan|inf|infinity|∞|1\.#(?:inf|ind|qnan))%?|#(?:[\w/¡¿]{3,12}[!?]|n/?[vd]|#+)"
    r"|0000-00-00(?:[ t]00:00:00(?:\.0+)?z?)?|00[./]00[./]0000|9999-99-99|99[./]99[./]9999",
    re.IGNORECASE,
)
_SPREADSHEET_ERROR = re.compile(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)|Err:\d{3}")

# Runs of one digit, as surveys and instruments write them; 31 December 9999; and the ends of the integer types.
_RUNS = re.compile(r"-?(?:9+[789](?:\.9+)?|999\.25|8{3,}|7{3,}|6{3,})|99991231")
_TYPE_LIMITS = {-32768.0, 32767.0, 65535.0, -(2.0**31), 2.0**31 - 1, 2.0**32 - 1, -(2.0**63), 2.0**63, 2.0**64}
# A float cannot hold a long run of nines, and makes a power of ten of it.
_POWERS_OF_TEN, _FILL_VALUES_FROM = {10.0**power for power in range(8, 20)}, 1e20
_PLACEHOLDER_YEARS = {1753, 1800, 1899, 1900, 1901, 1904, 1969, 1970, 2049, 2050, 2099, 2100}
_REAL_YEARS = range(1700, 2200)
SMALLEST_SENTINEL = 97
_FEWEST_REAL = 10
# A sentinel lies this many times the real values' range beyond them. Top-coded values lie closer.
_NUMBER_GAP, _DATE_GAP = 5, 2
_FILL_GAP = 10_000  # Masses and rates really do come as powers of ten.
_MOST_AT_AN_END = 4
EPOCH = date(1970, 1, 1)


def is_mark(text: str) -> bool:
    return bool(_MARK.fullmatch(text)) or is_spreadsheet_error(text)


def is_spreadsheet_error(text: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def looks_like_sentinel(value: float, *, is_date: bool = False) -> bool:
    if is_date:
        day = day_of(value)
        at_new_year = (day.month, day.day) in ((1, 1), (12, 30), (12, 31))
        return day.year not in _REAL_YEARS or (at_new_year and day.year in _PLACEHOLDER_YEARS)
    return _is_fill_value(value) or _is_run(value)


def is_unmistakable(value: float, *, is_date: bool) -> bool:
    """Enough to go by in one row alone, where 999 or 9999 may be a real value."""
    if is_date:
        return looks_like_sentinel(value, is_date=True)
    return (value <= -999 or value > 10_000) and _is_run(value)


def _is_run(value: float) -> bool:
    # A float32 holds -999.9 to six digits.
    return value in _TYPE_LIMITS or any(_RUNS.fullmatch(f"{value:.{digits}g}") for digits in (15, 6))


def _is_fill_value(value: float) -> bool:
    return abs(value) >= _FILL_VALUES_FROM or abs(value) in _POWERS_OF_TEN


def sentinels(column: np.ndarray, *, is_date: bool) -> list[float]:
    """The values that are spelt as placeholders are, and that lie far from every other."""
    ends = np.fmin.reduce(column), np.fmax.reduce(column)
    if np.isnan(ends[0]) or not any(looks_like_sentinel(float(end), is_date=is_date) for end in ends):
        return []
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    suspect = np.zeros(len(values), np.bool_)
    for at in {*range(len(values))[:_MOST_AT_AN_END], *range(len(values))[-_MOST_AT_AN_END:]}:
        suspect[at] = looks_like_sentinel(float(values[at]), is_date=is_date)
    real = values[~suspect]
    if len(real) < 2 or counts[~suspect].sum() < _FEWEST_REAL:
        return []
    low, high = real[0], real[-1]
    gaps, largest = np.maximum(low - values, values - high) / (high - low), max(-low, high)

    def is_far(value: float, gap: float, count: int) -> bool:
        if is_date:
            return gap > _DATE_GAP
        if _is_fill_value(value):
            return gap > _FILL_GAP and count > 1
        if value < 0 <= low and value <= -999:  # No count or price is -999.
            return True
        stands_out = abs(value) > 1.5 * largest or value < 0 <= low
        return gap > _NUMBER_GAP and stands_out and (abs(value) >= 100 or count > 1)  # A lone 99 may be chance.

    return [float(values[at]) for at in np.flatnonzero(suspect) if is_far(values[at], gaps[at], counts[at])]


def day_of(days: float) -> date:
    """From days since 1970."""
    return EPOCH + timedelta(min(max(int(days // 1), (date.min - EPOCH).days), (date.max - EPOCH).days))
