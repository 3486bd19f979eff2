"""Rows in a pandas, Polars or Arrow frame, or in a dict of columns."""

from collections.abc import Mapping, Set, Sized
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from svm_core.data.readers import with_spellings
from svm_core.data.readers.frames import column_name, table_from_frame, with_text_names
from svm_core.data.table import Table
from svm_core.errors import InvalidData
from svm_core.interface.rows import Columns, HintsFor, Rows
from svm_core.interface.values import is_numeric, plain
from svm_core.params import FileOptions


class Frame(Rows):
    """It is answered with a frame of its own kind."""

    def __init__(self, given: Any) -> None:
        super().__init__(given)
        self._frame = with_text_names(given)

    def table(self, options: FileOptions, hints_for: HintsFor) -> Table:
        hints, given = hints_for(None), self.given
        is_stray = nw.dependencies.is_pandas_like_series(given) and column_name(given.name) not in hints.expected_names
        if is_stray and given.index.inferred_type == "string" and given.index.isin(hints.expected_names).any():
            raise InvalidData("A series is read as one column, but this looks like a row. Give frame.iloc[[row]].")
        return with_spellings(table_from_frame(self._frame.to_native(), hints), options)

    def column(self, table: Table, position: int) -> Any:
        return self._frame[:, position].to_native()

    def column_dtype(self, position: int) -> np.dtype | None:
        # Among empty cells, NumPy would have whole numbers as floats.
        dtype = self._frame[:, position].drop_nulls().head(1).to_numpy().dtype
        return dtype if dtype.kind in "biuf" else None

    def answer(self, columns: Columns) -> Any:
        library, native = nw.get_native_namespace(self._frame), self._frame.to_native()
        if self._frame.implementation.is_pandas_like():
            # By position: an index may repeat its values.
            series = {name: library.Series(cells).reset_index(drop=True) for name, cells in columns.items()}
            return library.DataFrame(series).set_axis(native.index)
        columns = {name: _typed(cells) for name, cells in columns.items()}
        if library is pl:
            return pl.DataFrame(columns, strict=False)
        table = library.table(columns)
        return table.combine_chunks().to_batches()[0] if isinstance(self.given, library.RecordBatch) else table


class NamedColumns(Rows):
    """A dict of columns."""

    def __init__(self, given: Mapping[Any, Any]) -> None:
        if any(
            isinstance(cells, str | bytes | Mapping | Set) or not isinstance(cells, Sized) for cells in given.values()
        ):
            raise InvalidData(
                "The rows are one dict, but not of columns. Give a list for each column, as to_dict('list') does. "
                "To give a single record, put it in a list."
            )
        if len(lengths := set(map(len, given.values()))) > 1:
            raise InvalidData(
                f"The columns have from {min(lengths)} to {max(lengths)} cells. Give each one for every row."
            )
        super().__init__(given)

    def table(self, options: FileOptions, hints_for: HintsFor) -> Table:
        columns = {
            column_name(name): cells if is_numeric(cells) else pl.Series(plain(list(cells)), dtype=pl.Object)
            for name, cells in self.given.items()
        }
        categories = {at: name for at, name in enumerate(self.given) if _is_categorical(self.given[name])}
        hints = hints_for(None)
        hints = replace(hints, as_text=hints.as_text.union(map(column_name, categories.values())))
        table = with_spellings(table_from_frame(pl.DataFrame(columns), hints), options)
        return replace(table, categories=frozenset(categories))

    def column(self, table: Table, position: int) -> Any:
        return list(list(self.given.values())[position])


def _is_categorical(cells: Any) -> bool:
    series = nw.from_native(cells, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return series.dtype in (nw.Categorical, nw.Enum)
    return hasattr(cells, "categories") or hasattr(cells, "dictionary")  # pandas' and Arrow's bare arrays.


def _typed(cells: Any) -> Any:
    """Polars would keep an array of objects as objects, where it gives a list its type."""
    return cells.tolist() if isinstance(cells, np.ndarray) and cells.dtype == object else cells
