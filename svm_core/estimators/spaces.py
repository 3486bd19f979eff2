"""How X reaches the core, for each kind of kernel.

The core sees a kernel that the user computes as a function of two columns of row numbers.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, indexable

from svm_core.data.matrix import Matrix, as_dense
from svm_core.errors import InvalidData
from svm_core.estimators import inputs
from svm_core.features.encoder import Source
from svm_core.features.scaling import check_domain
from svm_core.features.spectrum import Spectrum
from svm_core.kernels.formulas import Kernel
from svm_core.model.machines import Machines

KernelFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

# A callable kernel on at most this many rows is computed whole, in 128 MiB.
MOST_GRAM_ROWS = 4096


class Space:
    """Rows of numbers, for a kernel of ours. A subclass overrides what differs."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def read(self, estimator: Any, X: Any, *, fitting: bool) -> tuple[Matrix, KernelFunction | None]:
        """X as the core takes it; and the kernel, if the user computes it."""
        matrix = inputs.numbers(estimator, X, fitting=fitting)
        check_domain(matrix, self.kernel)
        return matrix, None

    def keep(self, X: Any, support: np.ndarray) -> None:
        """Remember what the machines do not hold of their support vectors."""

    def support_vectors(self, machines: Machines, order: np.ndarray) -> Any:
        return machines.vectors[order]


class StringSpace(Space):
    def read(self, estimator: Any, X: Any, *, fitting: bool) -> tuple[Matrix, None]:
        source = Source(inputs.strings(X), 0)
        if fitting:
            self._spectrum = Spectrum.fit(source, np.ones(source.table.n_rows), int(estimator.degree))
        return self._spectrum.encode(source)[0], None

    def keep(self, X: Any, support: np.ndarray) -> None:
        self._support = inputs.strings(X).column_at(0)[support]

    def support_vectors(self, machines: Machines, order: np.ndarray) -> Any:
        return self._support[order]


class PrecomputedSpace(Space):
    def read(self, estimator: Any, X: Any, *, fitting: bool) -> tuple[Matrix, KernelFunction]:
        if sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported. Convert X with X.toarray().")
        values = inputs.numbers(estimator, X, fitting=fitting)
        if fitting and values.shape[0] != values.shape[1]:
            raise InvalidData(f"A precomputed kernel must be a square matrix, but X has shape {values.shape}.")
        return _row_numbers(values), _lookup(values)

    def support_vectors(self, machines: Machines, order: np.ndarray) -> Any:
        return np.empty((0, 0))


class CallableSpace(PrecomputedSpace):
    """X is any collection of rows that the user's function understands."""

    def read(self, estimator: Any, X: Any, *, fitting: bool) -> tuple[Matrix, KernelFunction]:
        (X,) = indexable(X)
        rows = _row_numbers(X)
        if not fitting:  # Functions written for scikit-learn may rely on getting every training row.
            return rows, lambda first, second: self._call(_take(X, first), self._training)[:, second[:, 0].astype(int)]
        self._training = _take(X, rows)  # A copy, which later changes to X leave alone.
        if len(rows) <= MOST_GRAM_ROWS:
            return rows, _lookup(self._call(X, X))
        return rows, lambda first, second: self._call(_take(X, first), _take(X, second))

    def _call(self, first: Any, second: Any) -> np.ndarray:
        values = np.asarray(as_dense(self.kernel(first, second)), np.float64)
        if values.shape != (shape := (_length(first), _length(second))):
            raise InvalidData(
                f"kernel(A, B) returned shape {values.shape}. Return a value for each pair of rows: {shape}."
            )
        return np.asarray(inputs.in_range(values, "kernel(A, B)"))


def space_for(kernel: Any) -> Space:
    if callable(kernel):
        return CallableSpace(kernel)
    return {"precomputed": PrecomputedSpace, "spectrum": StringSpace}.get(kernel, Space)(kernel)


def with_function(machines: Machines, function: KernelFunction | None) -> Machines:
    return replace(machines, kernel=Kernel("function", function=function))


def _length(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _row_numbers(X: Any) -> np.ndarray:
    if not (count := _length(X)):
        raise InvalidData("X has no rows. Give at least one.")
    return np.arange(count, dtype=np.float64)[:, None]


def _take(X: Any, rows: np.ndarray) -> Any:
    return _safe_indexing(X, rows[:, 0].astype(np.intp))


def _lookup(values: np.ndarray) -> KernelFunction:
    return lambda first, second: values[first.astype(np.intp), second.astype(np.intp).T]
