"""A pandas, Polars or Arrow frame as a table: the one that its Parquet file gives."""

import json
from datetime import date, time
from decimal import Decimal
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from svm_core.data.names import distinct_names
from svm_core.data.readers.contents import Hints
from svm_core.data.readers.floats import spelled_out
from svm_core.data.readers.numbers import are_ordinary
from svm_core.data.readers.typed import PANDAS_INDEX, TypedColumns, Unreadable, from_periods, with_offset
from svm_core.data.table import Table, objects
from svm_core.errors import InvalidData

_CATEGORIES = (nw.Categorical, nw.Enum)
_SEVERAL_VALUES = (list, tuple, set, frozenset, dict, np.ndarray)


def is_frame(rows: Any) -> bool:
    """Whether `table_from_frame` takes it: a frame, lazy or not, or a series."""
    return (
        isinstance(rows, pl.LazyFrame) or _is_arrow(rows) or _is_series(rows) or nw.dependencies.is_into_dataframe(rows)
    )


def table_from_frame(given: Any, hints: Hints | None = None) -> Table:
    frame, typed = with_text_names(given), TypedColumns()
    names, types = frame.columns, frame.schema.dtypes()
    if not len(frame) or not names:
        raise InvalidData("The frame has no rows, or no columns. Send at least one of each.")
    typed.declare(names, len(names), hints or Hints(), (at for at, dtype in enumerate(types) if dtype in _CATEGORIES))
    are_numbers = not typed.exact and all(dtype.is_integer() or dtype.is_float() for dtype in types)
    if are_numbers and are_ordinary(matrix := _as_matrix(frame)):
        return Table(matrix, typed.names, origin="typed")
    return typed.table(range(len(frame)), frame.iter_columns(), partial(_column, typed), origin="typed")


def column_name(name: Any) -> str:
    """A frame's may be a number, a date, or a tuple of levels."""
    if isinstance(name, tuple):
        return ".".join(filter(None, map(column_name, name)))
    name = name.item() if isinstance(name, np.generic) else name
    if isinstance(name, date | time):
        return name.isoformat()
    if name is None or isinstance(name, int | float):
        return json.dumps(name if name == name else None)
    return str(name)


def _is_series(rows: Any) -> bool:
    return isinstance(rows, pl.Series) or nw.dependencies.is_pandas_like_series(rows)


def _is_arrow(rows: Any) -> bool:
    return isinstance(
        rows, tuple(getattr(nw.dependencies.get_pyarrow(), kind, ()) for kind in ("Table", "RecordBatch"))
    )


def with_text_names(frame: Any) -> nw.DataFrame[Any]:
    """Narwhals refuses names that are repeated, so they are told apart before it sees them."""
    if _is_series(frame):
        frame = frame.to_frame("x0" if frame.name in (None, "") else frame.name)
    if nw.dependencies.is_pandas_like_dataframe(frame):
        frame = frame.set_axis(distinct_names(list(map(column_name, frame.columns)), verbatim=True), axis=1)
    elif _is_arrow(frame):
        frame = nw.dependencies.get_pyarrow().table(frame.columns, distinct_names(frame.column_names, verbatim=True))
    wrapped = nw.from_native(frame)
    eager: nw.DataFrame[Any] = wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped
    index = list(filter(PANDAS_INDEX.fullmatch, eager.columns))
    return eager.drop(index) if index else eager


def _as_matrix(frame: nw.DataFrame[Any]) -> np.ndarray:
    if frame.implementation.is_pandas_like():
        return np.array(frame.to_native().to_numpy(np.float64, na_value=np.nan), order="C")
    return frame.to_polars().cast(pl.Float64).to_numpy(order="c", writable=True)


def _column(typed: TypedColumns, series: nw.Series[Any], position: int) -> np.ndarray:
    if series.implementation.is_pyarrow() and str(series.to_native().type).startswith("decimal256"):
        series = series.cast(nw.String)  # Polars panics at them.
    native = series.to_native()
    if not series.implementation.is_pandas_like():
        cells = series.to_polars().alias("")
    elif isinstance(native.dtype, np.dtype) and native.dtype.kind in "iuf":
        return typed.numbers(native.to_numpy(), position)  # A read-only view: a long table has no room for a copy.
    else:
        cells = _from_pandas(native)
    if cells.dtype != pl.Object:
        return typed.column(cells, position)
    # Cells of several types are read a type at a time.
    values, column = objects(cells.to_list()), np.full(len(cells), None)
    kinds = objects([type(value).__name__ for value in values])
    for kind in set(kinds) - {"NoneType"}:
        part = typed.column(_from_objects(values[kinds == kind].tolist()), position)
        column[kinds == kind] = part if part.dtype == object else spelled_out(part)
    return column


def _from_pandas(cells: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow, which a user of pandas may not have."""
    dtype, pandas = cells.dtype, nw.dependencies.get_pandas()
    if isinstance(dtype, pandas.CategoricalDtype):
        codes = pl.Series(cells.cat.codes.to_numpy()).replace(-1, None)
        return _from_pandas(dtype.categories.to_series()).gather(codes)
    if isinstance(cells.array, pandas.arrays.ArrowExtensionArray):
        return pl.Series(cells.array.__arrow_array__())
    if isinstance(dtype, pandas.SparseDtype):
        return _from_pandas(cells.sparse.to_dense())
    if isinstance(dtype, pandas.DatetimeTZDtype):
        local, universal = _from_pandas(cells.dt.tz_localize(None)), _from_pandas(cells.dt.tz_convert(None))
        return with_offset(local, (local - universal).dt.total_minutes())
    if dtype.kind in "mM":
        # Polars has no unit as coarse as the second.
        return pl.Series((cells.dt.as_unit("ms") if cells.dt.unit == "s" else cells).to_numpy())
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(cells.to_numpy())
    gaps = np.flatnonzero(cells.isna())
    if isinstance(dtype, pandas.PeriodDtype):
        return from_periods(pl.Series(cells.array.asi8).scatter(gaps, None), cells.array.freqstr)
    if dtype.kind in "biuf":
        return pl.Series(cells.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))).scatter(gaps, None)
    values = np.array(cells, object)
    values[gaps] = None
    are_mixed = len(set(map(type, values)) - {type(None)}) > 1
    return pl.Series(values.tolist(), dtype=pl.Object) if are_mixed else _from_objects(values.tolist())


def _from_objects(values: list[Any]) -> pl.Series:
    """Of one type, or None. What Polars has no type for is read as its text."""
    first = next((value for value in values if value is not None), None)
    if isinstance(first, _SEVERAL_VALUES):
        raise Unreadable(
            "holds List values, but a cell is one number, date or string. Spread them over several columns"
        )
    if getattr(first, "tzinfo", None):  # Each may have a zone of its own.
        return pl.Series([value and value.isoformat() for value in values])
    try:
        is_infinite = isinstance(first, Decimal) and not all(value is None or value.is_finite() for value in values)
        if not is_infinite and (cells := pl.Series(values)).dtype != pl.Object:
            return cells
    except UnicodeError:
        raise Unreadable("holds half of a Unicode surrogate pair. Correct the cell") from None
    except (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
        pass
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
