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
from svm_core.fitting.fit import Fit
from svm_core.kernels.formulas import Kernel
from svm_core.model.machines import Machines

KernelFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]

# A callable kernel on at most this many rows is computed whole, in 128 MiB.
MOST_GRAM_ROWS = 4096


class Space:
    """Rows of numbers, for a kernel of ours. A subclass overrides what differs."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def training_rows(self, estimator: Any, X: Any) -> tuple[Matrix, KernelFunction | None]:
        matrix = inputs.numbers(estimator, X, fitting=True)
        check_domain(matrix, self.kernel)
        return matrix, None

    def keep(self, X: Any, fit: Fit) -> Machines:
        """Remember what prediction needs of the training rows, and return the machines to store."""
        return fit.machines

    def query_rows(self, estimator: Any, X: Any, machines: Machines) -> tuple[Matrix, Machines]:
        matrix = inputs.numbers(estimator, X, fitting=False)
        check_domain(matrix, self.kernel)
        return matrix, machines

    def support_vectors(self, machines: Machines, order: np.ndarray) -> Any:
        return machines.vectors[order]


class StringSpace(Space):
    def training_rows(self, estimator: Any, X: Any) -> tuple[Matrix, None]:
        source = Source(inputs.strings(X), 0)
        self._spectrum = Spectrum.fit(source, np.ones(source.table.n_rows), int(estimator.degree))
        return self._spectrum.encode(source)[0], None

    def keep(self, X: Any, fit: Fit) -> Machines:
        self._support = inputs.strings(X).column_at(0)[fit.support]
        return fit.machines

    def query_rows(self, estimator: Any, X: Any, machines: Machines) -> tuple[Matrix, Machines]:
        return self._spectrum.encode(Source(inputs.strings(X), 0))[0], machines

    def support_vectors(self, machines: Machines, order: np.ndarray) -> Any:
        return self._support[order]


class PrecomputedSpace(Space):
    def training_rows(self, estimator: Any, X: Any) -> tuple[Matrix, KernelFunction]:
        gram = _kernel_values(estimator, X, fitting=True)
        if gram.shape[0] != gram.shape[1]:
            raise InvalidData(f"A precomputed kernel must be a square matrix, but X has shape {gram.shape}.")
        return _row_numbers(len(gram)), _lookup(gram)

    def keep(self, X: Any, fit: Fit) -> Machines:
        return _with_function(fit.machines, None)

    def query_rows(self, estimator: Any, X: Any, machines: Machines) -> tuple[Matrix, Machines]:
        values = _kernel_values(estimator, X, fitting=False)
        return _row_numbers(len(values)), _with_function(machines, _lookup(values))

    def support_vectors(self, machines: Machines, order: np.ndarray) -> Any:
        return np.empty((0, 0))


class CallableSpace(PrecomputedSpace):
    """X is any collection of rows that the user's function understands."""

    def training_rows(self, estimator: Any, X: Any) -> tuple[Matrix, KernelFunction]:
        (X,) = indexable(X)
        rows = _row_numbers(_length(X))
        self._training = _take(X, rows)  # A copy, which later changes to X leave alone.
        if len(rows) <= MOST_GRAM_ROWS:
            return rows, _lookup(self._call(X, X))
        return rows, lambda first, second: self._call(_take(X, first), _take(X, second))

    def query_rows(self, estimator: Any, X: Any, machines: Machines) -> tuple[Matrix, Machines]:
        def function(queries: np.ndarray, vectors: np.ndarray) -> np.ndarray:
            # Functions written for scikit-learn may rely on getting every training row.
            return self._call(_take(X, queries), self._training)[:, vectors[:, 0].astype(np.intp)]

        (X,) = indexable(X)
        return _row_numbers(_length(X)), _with_function(machines, function)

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


def _kernel_values(estimator: Any, X: Any, *, fitting: bool) -> np.ndarray:
    if sparse.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported. Convert X with X.toarray().")
    return np.asarray(inputs.numbers(estimator, X, fitting=fitting))


def _with_function(machines: Machines, function: KernelFunction | None) -> Machines:
    return replace(machines, kernel=Kernel("function", function=function))


def _length(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def _row_numbers(count: int) -> np.ndarray:
    if not count:
        raise InvalidData("X has no rows. Give at least one.")
    return np.arange(count, dtype=np.float64)[:, None]


def _take(X: Any, rows: np.ndarray) -> Any:
    return _safe_indexing(X, rows[:, 0].astype(np.intp))


def _lookup(values: np.ndarray) -> KernelFunction:
    return lambda first, second: values[first.astype(np.intp), second.astype(np.intp).T]
