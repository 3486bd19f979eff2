"""Check the arguments of `fit` and `predict`. Plain arrays skip scikit-learn's checks, which are slow."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from svm_core.data.matrix import Matrix, as_matrix
from svm_core.data.table import LARGEST_VALUE, Table, within_range
from svm_core.data.targets import check_weights
from svm_core.errors import InvalidData


def numbers(estimator: Any, X: Any, *, fitting: bool) -> Matrix:
    """Records the columns on `estimator` when `fitting`, and otherwise holds X to them."""
    plain = _is_plain(X, 2, "fiub") and "feature_names_in_" not in vars(estimator)
    if plain and fitting:
        estimator.n_features_in_ = X.shape[1]
    elif not plain or X.shape[1] != estimator.n_features_in_:
        # A plain array is here only to be refused, and scikit-learn's contract names NaN before the width.
        X = validate_data(estimator, X, reset=fitting, accept_sparse="csr", dtype=np.float64, ensure_all_finite=plain)
    return in_range(as_matrix(X), "X")


def strings(X: Any) -> Table:
    cells = np.asarray(X, dtype=object)
    if cells.shape[1:] == (1,):
        cells = cells[:, 0]
    if cells.ndim != 1 or not len(cells):
        raise InvalidData(
            f'X has shape {cells.shape}, but the spectrum kernel takes a list of strings: ["acgt", "ggct"].'
        )
    for row, text in enumerate(cells):
        if not isinstance(text, str):
            raise InvalidData(f"X row {row} is {text!r:.60}, but the spectrum kernel takes only strings.")
    return Table((cells,))


def labels(y: Any, n_rows: int) -> np.ndarray:
    if not _is_plain(y, 1, "iubU"):
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
    return _one_per_row(y, "y", n_rows)


def measurements(y: Any, n_rows: int) -> np.ndarray:
    if not _is_plain(y, 1, "fiub"):
        y = column_or_1d(y, warn=True)
    return np.asarray(in_range(_one_per_row(y.astype(np.float64), "y", n_rows), "y"))


def weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    return check_weights(_one_per_row(np.asarray(sample_weight, np.float64).copy(), "sample_weight", n_rows))


def in_range(values: Matrix, name: str) -> Matrix:
    if not within_range(values):
        entries = sparse.coo_array(values)
        first = np.argmin(np.abs(entries.data) <= LARGEST_VALUE)
        place = ", ".join(str(axis[first]) for axis in entries.coords)
        raise InvalidData(
            f"{name}[{place}] is {entries.data[first]:g}. "
            f"Replace NaN, infinity and values beyond ±{LARGEST_VALUE:g} with finite numbers."
        )
    return values


def _is_plain(values: Any, ndim: int, kinds: str) -> bool:
    return type(values) is np.ndarray and values.ndim == ndim and values.dtype.kind in kinds and values.size > 0


def _one_per_row(values: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    if values.shape != (n_rows,):
        raise InvalidData(f"{name} has shape {values.shape}, but X has {n_rows} rows. Give one value per row.")
    return values
