"""NumPy's npy and npz, and MATLAB's mat. Nothing is ever unpickled."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count, repeat
from typing import IO, Any

import numpy as np
from scipy import sparse

from svm_core.data.matrix import as_matrix
from svm_core.data.readers import limits
from svm_core.data.readers.contents import Contents, Hints, Reader, cells_of
from svm_core.data.readers.floats import shortest, spelled_out
from svm_core.data.readers.numbers import LARGEST_EXACT_INTEGER, are_ordinary
from svm_core.data.readers.source import Source, open_zip, refusing_damage
from svm_core.data.table import LARGEST_VALUE, Table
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
    """An array in the npy format, read from front to back."""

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

    def take(self, rows: int) -> np.ndarray:
        shape = (rows, *self.shape[1:])
        data = self.file.read(math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(shape, order="F" if self.by_column else "C")


def array_reader(source: Source, kind: str, wanted: str | None, hints: Hints) -> Reader:
    exact: set[int] = set()

    def read() -> Iterator[Contents]:
        with source.seekable() as file, refusing_damage(f"{kind} file"), ExitStack() as stack:
            if kind == "npy":
                rows, labels = _open_npy(file), None
            elif kind == "npz":
                rows, labels = _open_npz(file, wanted, source.streamed, stack)
            else:
                rows, labels = _load_mat(file, wanted)
            _check_shapes(rows, labels, source.streamed)
            width = rows.nnz // max(1, rows.shape[0]) if sparse.issparse(rows) else math.prod(rows.shape[1:])
            step = limits.rows_per_chunk(width)
            marks = repeat(None) if labels is None else map(_labels, _parts(labels, step))
            for start, part, mark in zip(count(0, step), _parts(rows, step), marks, strict=False):
                yield Contents(_table(part, start, exact, hints if mark is None else Hints()), mark)

    return read


def table_from_array(array: Any, hints: Hints) -> Table:
    """An array in memory, dense, sparse or structured: the table that its file gives."""
    _check_shapes(array, None, streamed=True)
    return _table(next(_parts(array, array.shape[0])), 0, set(), hints)


def _open_npy(file: IO[bytes]) -> Any:
    stored = _Stored.at(file)
    if stored.by_column:  # A row is spread over the whole file.
        return np.memmap(file, stored.dtype, "r", file.tell(), stored.shape, "F")
    return stored


def _open_npz(file: IO[bytes], wanted: str | None, streamed: bool, stack: ExitStack) -> tuple[Any, Any]:
    archive = stack.enter_context(open_zip(file, streamed=streamed))
    names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
    if set(names) >= SPARSE_MEMBERS:
        file.seek(0)
        matrix = sparse.load_npz(file)
        return matrix, _Stored.at(stack.enter_context(archive.open("y.npy"))) if "y" in names else None
    rows, labels = (
        name and _Stored.at(stack.enter_context(archive.open(f"{name}.npy"))) for name in _choose(names, wanted)
    )
    return rows, labels


def _load_mat(file: IO[bytes], wanted: str | None) -> tuple[Any, Any]:
    from svm_core.data.readers import matlab

    found = matlab.variables(file)
    rows, labels = (None if name is None else matlab.load(name, found[name]) for name in _choose(list(found), wanted))
    return rows, labels.T if labels is not None and labels.shape[0] == 1 else labels


def _choose(names: list[str], wanted: str | None) -> tuple[str, str | None]:
    """The array of rows, and that of their labels if there is one."""
    plain = {name.lower().replace("_", ""): name for name in names}
    known = ", ".join(map(repr, names))
    if wanted is not None:
        key = wanted.lower().replace("_", "")
        if key not in plain:
            raise InvalidSetting(f"The file has no array {wanted!r}. Set `sheet` to one of {known:.500}.")
        partners = [labels for rows, labels in PAIRS if rows == key] + [key.replace("x", "y", 1)]
        return plain[key], next((plain[name] for name in partners if name in plain and name != key), None)
    for rows, labels in PAIRS:
        if rows in plain and labels in plain:
            return plain[rows], plain[labels]
    if len(names) != 1:
        raise InvalidData(
            f"It is not clear which array holds the rows: the file has {known or 'none':.500}. "
            "Name the rows X and the labels y, or set `sheet` to the name of the rows."
        )
    return names[0], None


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


def _parts(array: Any, step: int) -> Iterator[Any]:
    n_rows = array.shape[0]
    if isinstance(array, _Stored) and array.by_column:
        array = array.take(n_rows)
    elif sparse.issparse(array):
        if hasattr(array, "check_format"):
            # Compiled code trusts the indices. SciPy checks their order only if there are values.
            array.check_format()
            if (np.diff(array.indptr) < 0).any():
                raise ValueError("rows out of order")
        array = sparse.csr_array(array)
    for start in range(0, n_rows, step):
        yield (array.take(min(step, n_rows - start)) if isinstance(array, _Stored) else array[start : start + step])


def _table(part: Any, start: int, exact: set[int], hints: Hints) -> Table:
    if sparse.issparse(part):
        _check_numbers(part.data, start, part)
        return Table(as_matrix(part))
    names = hints.distinct_names(part.dtype.names) if part.dtype.names else None
    columns = [part[name] for name in part.dtype.names] if names else list(part.reshape(len(part), -1).T)
    as_text = hints.text_columns(names, len(columns))
    exact |= as_text
    shortened = as_text - hints.widened_columns(names, len(columns))
    if not names and not exact and part.dtype.kind in "biuf":
        _check_kind(part)
        with np.errstate(invalid="ignore"):
            matrix = np.array(part.reshape(len(part), -1), dtype=np.float64, order="C")
        if are_ordinary(matrix):
            return Table(matrix)
    result, unreadable = [], {}
    for at, column in enumerate(columns):
        if names and (column.ndim > 1 or column.dtype.kind in "cV"):
            unreadable[at] = (
                f"Column {names[at]!r:.60} holds several values in each cell. "
                "Spread them over several columns, or list the column in ignore."
            )
            result.append(np.full(len(part), None))
        elif column.dtype.kind in "USMm":
            result.append(_scalars(column))
        else:
            _check_numbers(column, start)
            numbers = (shortest(column) if at in shortened and column.dtype.kind == "f" else column).astype(np.float64)
            if (np.abs(numbers) >= (np.inf if column.dtype.kind == "f" else LARGEST_EXACT_INTEGER)).any():
                exact.add(at)
            if at in exact:
                numbers = spelled_out(numbers) if column.dtype.kind == "f" else column.astype(object)
            result.append(numbers)
    return Table(cells_of(result), names, unreadable=unreadable)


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
    _check_kind(column)
    return column.astype(object)


def _duration(seconds: float) -> str | None:
    """In ISO 8601, as a Parquet file's are given."""
    digits = np.format_float_positional(abs(seconds), trim="-")
    return None if math.isnan(seconds) else f"{'-' * (seconds < 0)}PT{digits}S"


def _check_kind(values: np.ndarray) -> None:
    if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
        raise InvalidData(f"The array holds {values.dtype.name} values. Save it as float64, or as strings.")


def _check_numbers(values: np.ndarray, start: int, matrix: Any = None) -> None:
    """In a dense array NaN is an empty cell. A sparse one, given with its `matrix`, has none."""
    _check_kind(values)
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values.astype(np.float64, copy=False))
    bad = (sizes > LARGEST_VALUE) & (sizes < np.inf) if matrix is None else ~(sizes <= LARGEST_VALUE)
    if bad.any():
        at = np.argwhere(bad)[0][0]
        row = at if matrix is None else np.searchsorted(matrix.indptr, at, side="right") - 1
        raise InvalidData(f"Row {start + row} holds {values[bad][0]}. Give a finite number within ±{LARGEST_VALUE:g}.")
