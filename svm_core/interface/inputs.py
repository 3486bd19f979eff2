"""Which form of rows a user gave."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.errors import InvalidData
from svm_core.interface.rows import Array, File, Items, Rows
from svm_core.interface.values import as_records, is_numeric, plain


def rows_of(given: Any) -> Rows:
    if isinstance(given, list | tuple):
        return Items(as_records(list(given)))
    if isinstance(given, np.ndarray):
        if given.dtype.names and given.dtype.hasobject:  # As pandas' `to_records` gives.
            return rows_of({name: given[name] for name in given.dtype.names})
        if given.dtype.names or (is_numeric(given) and given.ndim > 1):
            return Array(np.asarray(given))
        return Items(plain(given) if given.dtype.kind in "mM" else np.atleast_1d(given).tolist())
    if sparse.issparse(given):
        if given.ndim != 2:
            raise InvalidData(f"The sparse array has the shape {given.shape}. For one row, give matrix[[row]].")
        return Array(given)
    if isinstance(given, str | os.PathLike | bytes) or callable(getattr(given, "read", None)):
        return File(given)
    # The forms above are spared the import of the libraries for frames.
    from svm_core.data.readers.frames import is_frame
    from svm_core.interface.frames import Frame, NamedColumns

    if hasattr(given, "read_all"):  # Arrow's stream of batches.
        given = given.read_all()
    if is_frame(given):
        return Frame(given)
    if isinstance(given, Mapping):
        return NamedColumns(given)
    if hasattr(given, "__array__"):
        return rows_of(np.asarray(given))
    if not isinstance(given, Iterable):
        raise InvalidData(f"The rows are {given!r:.60}. Give a frame, a path, an open file, an array or a list.")
    return Items(as_records(list(given)))
