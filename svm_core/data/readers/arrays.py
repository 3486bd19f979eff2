"""NumPy's npy and npz, and MATLAB's mat. Nothing is ever unpickled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import numpy as np
from scipy import sparse

from svm_core.data.matrix import as_matrix
from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Hints
from svm_core.data.readers.numbers import are_ordinary
from svm_core.data.readers.source import Source, open_zip, refusing_damage
from svm_core.data.readers.typed import TypedColumns, Unreadable
from svm_core.data.table import LARGEST_VALUE, Table, within_range
from svm_core.errors import InvalidData, InvalidSetting

# The names of the rows and of their labels, without case or underscores, in order of preference.
PAIRS = (
    ("x", "y"),
    ("xtrain", "ytrain"),
    ("trainx", "trainy"),
    ("features", "labels"),
    ("data", "target"),
    ("data", "labels"),
    ("x", "labels"),
    ("xtest", "ytest"),
    ("arr0", "arr1"),
)
# What `scipy.sparse.save_npz` writes.
SPARSE_MEMBERS = {"format", "shape", "data"}
# NumPy's own limit would refuse a structured array of some 500 columns.
LONGEST_HEADER = 2**18


@dataclass
class _Stored:
    """An array in the npy format, whose slices are taken in turn, from front to back."""

    file: IO[bytes]
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype

    @classmethod
    def at(cls, file: IO[bytes]) -> "_Stored":
        npy = np.lib.format
        version = npy.read_magic(file)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        stored = cls(file, *read_header(file, LONGEST_HEADER))
        if version == (3, 0) and stored.dtype.names:
            # This version differs from the second only in being UTF-8, and NumPy offers no reader for its header.
            stored.dtype.names = tuple(name.encode("latin-1").decode() for name in stored.dtype.names)
        if stored.dtype.hasobject:
            raise InvalidData(
                "The array holds Python objects, which are never loaded because that can run code. "
                "Save it as numbers or strings, with `astype(float)` or `astype(str)`."
            )
        return stored

    def __getitem__(self, rows: slice) -> np.ndarray:
        shape = (len(range(self.shape[0])[rows]), *self.shape[1:])
        data = self.file.read(math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(shape, order="F" if self.by_column else "C")


def read_arrays(source: Source, kind: str, typed: TypedColumns) -> Iterator[Contents]:
    with source.seekable() as file, refusing_damage(f"{kind} file"):
        rows, labels = _rows_and_labels(file, kind, source)
        _check_shapes(rows, labels, source.streamed)
        rows, labels = _sliceable(rows), _sliceable(labels)
        _declare(typed, rows, source.hints if labels is None else Hints())
        step = limits.rows_per_chunk(rows.nnz // rows.shape[0] if sparse.issparse(rows) else math.prod(rows.shape[1:]))
        for start in range(0, rows.shape[0], step):
            part = slice(start, start + step)
            yield Contents(_table(rows[part], start, typed), None if labels is None else _labels(labels[part]))


def table_from_array(array: Any, hints: Hints) -> Table:
    """An array in memory, dense, sparse or structured: the table that its file gives."""
    _check_shapes(array, None, streamed=True)
    _declare(typed := TypedColumns(), array, hints)
    return _table(_sliceable(array), 0, typed)


def _rows_and_labels(file: IO[bytes], kind: str, source: Source) -> tuple[Any, Any]:
    if kind == "npy":
        rows: Any = _Stored.at(file)
        return np.memmap(file, rows.dtype, "r", file.tell(), rows.shape, "F") if rows.by_column else rows, None
    if kind == "mat":
        from svm_core.data.readers import matlab

        found = matlab.variables(file)
        rows, labels = _choose(list(found), source.options.sheet, lambda name: matlab.load(name, found[name]))
        return rows, labels.T if labels is not None and labels.shape[0] == 1 else labels
    archive = open_zip(file, streamed=source.streamed)
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    if set(names) >= SPARSE_MEMBERS:
        file.seek(0)
        return sparse.load_npz(file), _Stored.at(archive.open("y.npy")) if "y" in names else None
    return _choose(names, source.options.sheet, lambda name: _Stored.at(archive.open(f"{name}.npy")))


def _choose(names: list[str], wanted: str | None, load: Callable[[str], Any]) -> tuple[Any, Any]:
    """The array of rows, and that of their labels if there is one."""
    plain = {name.lower().replace("_", ""): name for name in names}
    known = ", ".join(map(repr, names))
    if wanted is not None:
        key = wanted.lower().replace("_", "")
        if key not in plain:
            raise InvalidSetting(f"The file has no array {wanted!r}. Set `sheet` to one of {known:.500}.")
        partners = [labels for rows, labels in PAIRS if rows == key] + [key.replace("x", "y", 1)]
        return load(plain[key]), next((load(plain[name]) for name in partners if name in plain and name != key), None)
    for rows, labels in PAIRS:
        if rows in plain and labels in plain:
            return load(plain[rows]), load(plain[labels])
    if len(names) != 1:
        raise InvalidData(
            f"It is not clear which array holds the rows: the file has {known or 'none':.500}. "
            "Name the rows X and the labels y, or set `sheet` to the name of the rows."
        )
    return load(names[0]), None


def _check_shapes(rows: Any, labels: Any, streamed: bool) -> None:
    if len(rows.shape) not in (1, 2) or 0 in rows.shape:
        raise InvalidData(f"The array has the shape {rows.shape}. Reshape it to (rows, columns).")
    n_rows, width = rows.shape[0], math.prod(rows.shape[1:])
    is_sparse = sparse.issparse(rows)
    limits.check_width(width, limits.MOST_SPARSE_COLUMNS if is_sparse else limits.MOST_COLUMNS)
    if is_sparse or not streamed:
        limits.check_size(n_rows, rows.nnz if is_sparse else n_rows * width)
    if labels is not None and labels.shape not in ((n_rows,), (n_rows, 1)):
        raise InvalidData(
            f"The rows have the shape {rows.shape} and the labels {labels.shape}. Give each row one label."
        )


def _sliceable(array: Any) -> Any:
    if isinstance(array, _Stored) and array.by_column:  # A row is spread over the whole file.
        return array[:]
    if hasattr(array, "check_format"):
        # Compiled code trusts a sparse array's indices. SciPy checks their order only if there are values.
        array.check_format()
        if (np.diff(array.indptr) < 0).any():
            raise ValueError("rows out of order")
    return sparse.csr_array(array) if sparse.issparse(array) else array


def _declare(typed: TypedColumns, array: Any, hints: Hints) -> None:
    if not sparse.issparse(array):
        typed.declare(names := array.dtype.names, len(names or ()) or math.prod(array.shape[1:]), hints)


def _table(part: Any, start: int, typed: TypedColumns) -> Table:
    if sparse.issparse(part):
        _check_stored_values(part, start)
        return Table(as_matrix(part))
    names = part.dtype.names
    if not names and not typed.exact and part.dtype.kind in "biuf":
        matrix = np.array(_checked(part).reshape(len(part), -1), dtype=np.float64, order="C")
        if are_ordinary(matrix):
            return Table(matrix)
    columns = (part[name] for name in names) if names else part.reshape(len(part), -1).T
    return typed.table(range(start, start + len(part)), columns, partial(_column, typed))


def _column(typed: TypedColumns, cells: np.ndarray, position: int) -> np.ndarray:
    if typed.names and (cells.ndim > 1 or cells.dtype.kind in "cV"):
        raise Unreadable("holds several values in each cell. Spread them over several columns")
    return _scalars(cells) if cells.dtype.kind in "USMm" else typed.numbers(_checked(cells), position)


def _labels(part: Any) -> np.ndarray:
    labels = (part.toarray() if sparse.issparse(part) else part).reshape(-1)
    return labels.astype(np.float64) if labels.dtype.kind == "f" else _scalars(labels)


def _scalars(column: np.ndarray) -> np.ndarray:
    """As JSON would have them, with None for an empty cell."""
    if column.dtype.kind == "m":
        seconds = (column / np.timedelta64(1, "s")).tolist()
        return np.array(list(map(_duration, seconds)), object)
    if column.dtype.kind in "USM":
        texts = np.char.decode(column) if column.dtype.kind == "S" else column.astype(str)
        empty = ("", "NaT") if column.dtype.kind == "M" else ("",)
        "".join(texts).encode()  # Fails on code points that are not characters.
        return np.array([None if text in empty else text for text in map(str.strip, texts.tolist())], object)
    return _checked(column).astype(object)


def _duration(seconds: float) -> str | None:
    """In ISO 8601, as a Parquet file's are given."""
    digits = np.format_float_positional(abs(seconds), trim="-")
    return None if math.isnan(seconds) else f"{'-' * (seconds < 0)}PT{digits}S"


def _checked(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
        raise InvalidData(f"The array holds {values.dtype.name} values. Save it as float64, or as strings.")
    return values


def _check_stored_values(matrix: Any, start: int) -> None:
    """In a dense array NaN is an empty cell, but a sparse one has none."""
    if not within_range(values := _checked(matrix.data).astype(np.float64, copy=False)):
        at = np.argmin(np.abs(values) <= LARGEST_VALUE)
        row = start + np.searchsorted(matrix.indptr, at, side="right") - 1
        raise InvalidData(f"Row {row} holds {values[at]}. Give a finite number within ±{LARGEST_VALUE:g}.")
