"""pandas, Polars and Arrow behind one interface. Each is used only if the caller's rows are of its kind."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set, Sized
from importlib import import_module
from typing import IO, Any

from svm_client.cells import column_name, listed, plain
from svm_client.errors import InvalidData

CELLS_PER_BATCH = 100_000

Columns = dict[str, list[Any]]


class Frame:
    """Named columns. This one holds a dict of lists, and each subclass a library's frame."""

    def __init__(self, data: Any, names: list[Any], n_rows: int, categorical: Sequence[Any] = ()) -> None:
        self.data, self.names, self.n_rows = data, list(map(column_name, names)), n_rows
        self._categorical = list(map(column_name, categorical))
        for name, count in Counter(self.names).items():
            if count > 1:
                raise InvalidData(f"{count} columns are named {name!r:.60}. Rename all but one of them.")

    def find(self, name: str) -> int | None:
        """By its exact name or else in any letter case, as the server does."""
        if name in self.names:
            return self.names.index(name)
        alike = [at for at, own in enumerate(self.names) if own.strip().casefold() == name.strip().casefold()]
        return alike[0] if len(alike) == 1 else None

    def batches(self) -> Iterator[list[list[Any]]]:
        """Columns of JSON values, some rows at a time."""
        step = max(1, CELLS_PER_BATCH // max(1, len(self.names)))
        for start in range(0, self.n_rows, step):
            yield [plain(self.cells(at, slice(start, start + step))) for at in range(len(self.names))]

    def cells(self, position: int, rows: slice) -> Any:
        return self.data[self.names[position]][rows]

    def categorical(self) -> list[str]:
        return self._categorical

    def write_parquet(self, file: IO[bytes], more: Columns) -> bool:
        """With `more` columns after its own. False if the server would not get every type that way."""
        return False

    def table(self, kept: dict[str, int], outcomes: Columns) -> Any:
        """A frame of the same kind: its own columns at these positions, under these names, and then the `outcomes`."""
        return {name: self.cells(at, slice(None)) for name, at in kept.items()} | outcomes


class _Pandas(Frame):
    def cells(self, position: int, rows: slice) -> Any:
        cells = self.data.iloc[rows, position]
        if cells.dtype.name == "category" and cells.cat.categories.dtype.name == "float32":
            # The server knows such a category by its shortest digits: 0.1, and not 0.10000000149.
            return cells.cat.rename_categories([float(str(value)) for value in cells.cat.categories.to_numpy()])
        return cells

    def categorical(self) -> list[str]:
        return [name for name, dtype in zip(self.names, self.data.dtypes, strict=True) if dtype.name == "category"]

    def write_parquet(self, file: IO[bytes], more: Columns) -> bool:
        try:
            arrow = import_module("pyarrow")
            table = arrow.table([arrow.array(cells, from_pandas=True) for _, cells in self.data.items()], self.names)
        except (ImportError, TypeError, ValueError, OverflowError, NotImplementedError):  # Such as of mixed types.
            return False
        return _Arrow(table, self.names, self.n_rows).write_parquet(file, more)

    def table(self, kept: dict[str, int], outcomes: Columns) -> Any:
        own = {name: self.data.iloc[:, at].reset_index(drop=True) for name, at in kept.items()}
        return sys.modules["pandas"].DataFrame(own | outcomes).set_axis(self.data.index)


class _Polars(Frame):
    def cells(self, position: int, rows: slice) -> Any:
        return self.data.to_series(position)[rows].to_list()

    def categorical(self) -> list[str]:
        polars = sys.modules["polars"]
        return [name for name, dtype in self.data.schema.items() if dtype in (polars.Categorical, polars.Enum)]

    def write_parquet(self, file: IO[bytes], more: Columns) -> bool:
        polars = sys.modules["polars"]
        if any(dtype in (polars.Duration, polars.Object) for dtype in self.data.dtypes):
            return False
        self.data.hstack(self._series(more)).write_parquet(file)
        return True

    def table(self, kept: dict[str, int], outcomes: Columns) -> Any:
        own = [self.data.to_series(at).alias(name) for name, at in kept.items()]
        return sys.modules["polars"].DataFrame(own + self._series(outcomes))

    @staticmethod
    def _series(columns: Columns) -> list[Any]:
        return [sys.modules["polars"].Series(name, cells, strict=False) for name, cells in columns.items()]


class _Arrow(Frame):
    def cells(self, position: int, rows: slice) -> Any:
        return self.data.column(position)[rows]

    def categorical(self) -> list[str]:
        return [field.name for field in self.data.schema if sys.modules["pyarrow"].types.is_dictionary(field.type)]

    def write_parquet(self, file: IO[bytes], more: Columns) -> bool:
        arrow, columns = sys.modules["pyarrow"], []
        try:
            for cells in self.data.columns:
                is_coded = arrow.types.is_dictionary(cells.type)
                kind = cells.type.value_type if is_coded else cells.type
                # As text, days and categories of times would be spelled otherwise than in JSON.
                is_time = arrow.types.is_temporal(kind) if is_coded else arrow.types.is_duration(kind)
                if is_time or isinstance(kind, arrow.BaseExtensionType) or kind == arrow.float16():
                    return False
                columns.append(cells.cast(kind))
            table = arrow.table([*columns, *more.values()], [*self.names, *more])
            import_module("pyarrow.parquet").write_table(table, file)
        except (ImportError, OverflowError, arrow.ArrowException):
            return False
        return True

    def table(self, kept: dict[str, int], outcomes: Columns) -> Any:
        return type(self.data).from_pydict({name: self.data.column(at) for name, at in kept.items()} | outcomes)


def frame_of(rows: Any) -> Frame | None:
    """None if the rows are no frame, series, dict of columns or structured array."""
    if _is_a(rows, "pandas", "Series") or _is_a(rows, "polars", "Series"):
        rows = rows.to_frame("x0" if rows.name in (None, "") else rows.name)
    if _is_a(rows, "polars", "LazyFrame"):
        rows = rows.collect()
    if _is_a(rows, "pyarrow", "RecordBatchReader"):
        rows = rows.read_all()
    if _is_a(rows, "pandas", "DataFrame"):
        return _Pandas(rows, list(rows.columns), len(rows))
    if _is_a(rows, "polars", "DataFrame"):
        return _Polars(rows, rows.columns, len(rows))
    if _is_a(rows, "pyarrow", "Table") or _is_a(rows, "pyarrow", "RecordBatch"):
        rows = rows.select([at for at, name in enumerate(rows.column_names) if not name.startswith("__index_level_")])
        return _Arrow(rows, rows.column_names, len(rows))
    if fields := getattr(getattr(rows, "dtype", None), "names", None):
        return _from_columns({name: rows[name] for name in fields})
    return _from_columns(rows) if isinstance(rows, Mapping) and not hasattr(rows, "tocsr") else None


def _is_a(value: Any, library: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _from_columns(given: Mapping[Any, Any]) -> Frame:
    if any(isinstance(cells, str | bytes | Mapping | Set) or not isinstance(cells, Sized) for cells in given.values()):
        raise InvalidData(
            "The rows are one dict, but not of columns. Give a list for each column, as to_dict('list') does. "
            "To send a single record, put it in a list."
        )
    columns = {column_name(name): listed(cells) for name, cells in given.items()}
    if len(lengths := set(map(len, columns.values()))) > 1:
        raise InvalidData(f"The columns have from {min(lengths)} to {max(lengths)} cells. Give each one for every row.")
    categorical = [name for name, cells in given.items() if _is_categorical(cells)]
    return Frame(columns, list(given), max(lengths, default=0), categorical)


def _is_categorical(cells: Any) -> bool:
    """As pandas, Polars or Arrow names the type."""
    kind = str(getattr(cells, "dtype", getattr(cells, "type", "")))
    return kind.startswith(("category", "Categorical", "Enum", "dictionary"))
