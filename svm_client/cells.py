"""Python's, NumPy's and pandas' values as JSON's, spelled as the server reads them."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

_AS_THEY_ARE = {str, int, bool, type(None)}


def dumps(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError):  # Most rows are plain already, and are spared the walk.
        return json.dumps(plain(value), separators=(",", ":"))


def plain(value: Any) -> Any:
    """Every kind of missing value becomes None."""
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, float | Decimal):
        return _number(value)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        length = abs(value)
        return f"{'-' * (value < timedelta(0))}P{length.days}DT{length.seconds}.{length.microseconds:06}S"
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, Mapping):
        return {column_name(key): plain(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if hasattr(value, "as_py"):
        return plain(value.as_py())
    if getattr(value, "shape", None) == ():
        return _numpy_scalar(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [plain(item) for item in listed(value)]
    return str(value)


def as_record(row: Any) -> Any:
    """A row that names its cells becomes a record, so that their order does not matter."""
    if hasattr(row, "_asdict"):  # A named tuple, or a row from a database.
        return row._asdict()
    if hasattr(row, "model_dump"):
        return row.model_dump()
    if is_dataclass(row) and not isinstance(row, type):
        return asdict(row)
    return dict(row) if hasattr(row, "keys") and not isinstance(row, Mapping) else row


def listed(values: Any) -> list[Any]:
    """The items of a list, an array or a series."""
    if hasattr(values, "to_pylist"):
        return list(values.to_pylist())
    # NumPy's `tolist` would turn times into counts of nanoseconds.
    if hasattr(values, "tolist") and getattr(getattr(values, "dtype", None), "kind", None) not in ("M", "m"):
        return list(values.tolist())
    return list(values)


def column_name(name: Any) -> str:
    """A frame's may be a number, a date, or a tuple of levels."""
    if isinstance(name, tuple):
        return ".".join(filter(None, map(column_name, name)))
    name = plain(name)
    return name if isinstance(name, str) else json.dumps(name)


def _number(value: float | Decimal) -> float | str | None:
    if math.isnan(value):
        return None
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    return int(value) if isinstance(value, Decimal) and value == int(value) else float(value)


def _numpy_scalar(value: Any) -> Any:
    match value.dtype.kind:
        case "M":
            return plain(value.astype("datetime64[us]").item())
        case "m":
            return plain(value.astype("timedelta64[us]").item())
        case "f":
            return plain(float(value))
        case _:
            return plain(value.item())
