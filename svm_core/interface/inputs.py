"""Which form of rows a user gave."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.errors import InvalidData
from svm_core.interface.rows import Array, File, Items, Rows
from svm_core.interface.values import is_numeric, plain


def rows_of(given: Any) -> Rows:
    if isinstance(given, list | tuple):
        return Items(list(given))
    if isinstance(given, np.ndarray):
        if given.dtype.names or (is_numeric(given) and given.ndim > 1):
            return Array(np.asarray(given))
        return Items(plain(given) if given.dtype.kind in "mM" else np.atleast_1d(given).tolist())
    if sparse.issparse(given):
        return Array(given)
    if isinstance(given, str | os.PathLike | bytes) or callable(getattr(given, "read", None)):
        return File(given)
    # The forms above are spared the import of the libraries for frames.
    from svm_core.data.readers.frames import is_frame
    from svm_core.interface.frames import Frame, NamedColumns

    if is_frame(given):
        return Frame(given)
    if isinstance(given, Mapping):
        return NamedColumns(given)
    if hasattr(given, "__array__"):
        return rows_of(np.asarray(given))
    if not isinstance(given, Iterable):
        raise InvalidData(f"The rows are {given!r:.60}. Give a frame, a path, an open file, an array or a list.")
    return Items(list(given))
