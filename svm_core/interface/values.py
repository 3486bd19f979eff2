"""Python's, NumPy's and pandas' values, as a request would have them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import orjson

from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import Settings, parse_settings

_NAMES_A_COLUMN = ("target", "group_by", "order_by", "sample_weight")
_LISTS_NAMES = ("ignore", "verbatim", "keep", "include", "missing")


def plain(values: Any) -> Any:
    """As JSON carries them: times as text, and None for every kind of missing value."""
    try:
        return orjson.loads(orjson.dumps(values, _convert, orjson.OPT_NON_STR_KEYS))
    except orjson.JSONEncodeError as error:
        raise InvalidData(f"A value cannot be read: {error}. Give it as a string.") from None


def as_records(items: list[Any]) -> list[Any]:
    """Rows that name their cells become records, so that their order does not matter."""
    return items if not items or _record(items[0]) is items[0] else list(map(_record, items))


def _record(item: Any) -> Any:
    if hasattr(item, "_asdict"):  # A named tuple, or a row from a database.
        return item._asdict()
    if hasattr(item, "model_dump"):
        return item.model_dump()
    if is_dataclass(item) and not isinstance(item, type):
        return asdict(item)
    return dict(item) if hasattr(item, "keys") and not isinstance(item, Mapping) else item


def one_column(name: str, given: Any) -> Any:
    """Labels or weights: an array if they came as one of numbers, and else a list."""
    if hasattr(given, "__array__"):
        array = np.asanyarray(given)
        if array.ndim != 1 and array.shape[1:] != (1,):
            raise InvalidData(f"{name} has the shape {array.shape}. Give just one column.")
        if array.ndim == 1 and array.dtype.kind == "f" and array is not given and (abs(array) >= 2**53).any():
            return plain(list(given))  # Among empty cells, NumPy has rounded a series' whole numbers.
        if is_numeric(given := array.reshape(-1)):
            return given
    elif not is_several(given) or isinstance(given, Mapping | set):
        raise InvalidSetting(f"{name} is {given!r:.60}. Give one for each row, or name their column in target.")
    return plain(given)


def is_numeric(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array)


def read_keywords(schema: type[Settings], keywords: Mapping[str, Any]) -> Settings:
    """None leaves a setting at its default."""
    given = {name: value for name, value in keywords.items() if value is not None or name not in schema.model_fields}
    return parse_settings(schema, {name: _setting(name, value) for name, value in given.items()})


def _setting(name: str, value: Any) -> Any:
    if name in _LISTS_NAMES:
        return list(map(as_name, value if is_several(value) else [value]))
    if name not in _NAMES_A_COLUMN:
        return _native(value)
    if name == "sample_weight" and is_several(value):
        return one_column(name, value)
    if is_several(value) and not isinstance(value, tuple):  # A tuple names a column by its levels.
        raise InvalidSetting(f"{name} is the name of a column." + " Give labels= instead." * (name == "target"))
    return as_name(value)


def _native(value: Any) -> Any:
    """Unlike `plain`, this keeps an infinite C, and a NaN for its setting to refuse."""
    if isinstance(value, Mapping):
        return {as_name(key): _native(item) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(map(_native, value)) if is_several(value) else value


def as_name(name: Any) -> str:
    if type(name) is str:
        return name
    from svm_core.data.readers.frames import column_name  # It brings Polars, which most names can do without.

    return column_name(name)


def is_several(value: Any) -> bool:
    is_array = hasattr(value, "__array__") and not isinstance(value, np.generic)
    return is_array or (isinstance(value, Iterable) and not isinstance(value, str | bytes))


def _convert(value: Any) -> Any:
    """What orjson does not know."""
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, np.generic | np.ndarray):
        # In nanoseconds, a time would become a count of them.
        return (value.astype(f"{value.dtype.kind}8[us]") if value.dtype.kind in "mM" else value).tolist()
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        length = abs(value)
        return f"{'-' * (value < timedelta(0))}P{length.days}DT{length.seconds}.{length.microseconds:06}S"
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if hasattr(value, "as_py"):
        return value.as_py()
    if hasattr(value, "keys"):  # A mapping, or a row of a pandas frame.
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)
