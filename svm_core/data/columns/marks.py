"""What people write where a number or a date is not known: a dash, a word, or an impossible value."""

import re
from datetime import date, timedelta

import numpy as np

# Among words, any of these may mean something. So unlike `table.MISSING`, they count only among numbers or dates.
_MARK = re.compile(
    r"[-–—−._*?]{1,4}|none|null|nil|nan|nat|<na>|n[./]?a\.?|n/d|n\.d\.|unknown|missing|undefined|\(blank\)"
    r"|no data|not available|[-+−]?(?:inf|infinity|∞)|0000-00-00(?:[ t]00:00:00)?|00[./]00[./]0000",
    re.IGNORECASE,
)
_SPREADSHEET_ERROR = re.compile(r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!|SPILL!|CALC!)|Err:\d{3}")

# Runs of nines, as surveys and instruments write them, and the ends of the integer and float types.
_NINES = re.compile(r"-?(?:9+[789](?:\.9+)?|999\.25)|-(?:8{3,}|7{3,})")
_TYPE_LIMITS = {-32768.0, 32767.0, 65535.0, -(2.0**31), 2.0**31 - 1, 2.0**32 - 1}
_FILL_VALUES_FROM = 1e20
_PLACEHOLDER_YEARS = {1, 1753, 1800, 1899, 1900, 1901, 1970, 2099, 2100, 2999, 3000, 4712, 9999}
_FEWEST_REAL = 10
# A sentinel lies this many times the real values' range beyond them. Top-coded values lie closer.
_NUMBER_GAP, _DATE_GAP = 5, 2
_MOST_AT_AN_END = 4
EPOCH = date(1970, 1, 1)


def is_mark(text: str) -> bool:
    return bool(_MARK.fullmatch(text)) or is_spreadsheet_error(text)


def is_spreadsheet_error(text: str) -> bool:
    return bool(_SPREADSHEET_ERROR.fullmatch(text))


def looks_like_sentinel(value: float, *, is_date: bool) -> bool:
    if is_date:
        day = day_of(value)
        return day.year in _PLACEHOLDER_YEARS and (day.month, day.day) in ((1, 1), (12, 30), (12, 31))
    return abs(value) >= _FILL_VALUES_FROM or value in _TYPE_LIMITS or bool(_NINES.fullmatch(f"{value:.15g}"))


def sentinels(column: np.ndarray, *, is_date: bool) -> list[float]:
    """The values that are spelt as placeholders are, and that lie far from every other."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    suspect = np.zeros(len(values), np.bool_)
    for at in {*range(len(values))[:_MOST_AT_AN_END], *range(len(values))[-_MOST_AT_AN_END:]}:
        suspect[at] = looks_like_sentinel(float(values[at]), is_date=is_date)
    real = values[~suspect]
    if len(real) < 2 or counts[~suspect].sum() < _FEWEST_REAL:
        return []
    low, high = real[0], real[-1]
    far = np.maximum(low - values, values - high) > (_DATE_GAP if is_date else _NUMBER_GAP) * (high - low)
    if not is_date:
        far &= (np.abs(values) > 1.5 * max(-low, high)) | (values < 0) & (low >= 0)
        far &= (np.abs(values) >= 100) | (counts > 1)  # A lone 99 may be chance.
        far |= (values <= -999) & (low >= 0) & (np.abs(values) < _FILL_VALUES_FROM)  # No count or price is -999.
    return list(values[suspect & far].tolist())


def day_of(days: float) -> date:
    """From days since 1970."""
    return EPOCH + timedelta(min(max(int(days // 1), (date.min - EPOCH).days), (date.max - EPOCH).days))
