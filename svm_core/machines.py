"""Trained binary SVMs that share their support vectors: f(x) = Σ coefficient × K(vector, x) + b."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_core.compiled.jit import jit
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.matrices import FunctionMatrix
from svm_core.kernels.point_matrices import PointMatrix
from svm_core.kernels.precision import for_prediction
from svm_core.matrix import Matrix, as_dense, shifted
from svm_core.parallel import map_threads, serial_blas, spans
from svm_core.params import Task, check_threshold
from svm_core.probabilities import class_probabilities

_MOST_CELLS = 1 << 21  # In the arrays that one thread makes for a span of rows.
_FEWEST_SPLIT = 16
Finish = Callable[[np.ndarray], list[np.ndarray]]


class Outcome(NamedTuple):
    predictions: np.ndarray  # Numbers of classes; or measurements; or 1 for normal and -1 for novel.
    decision_values: np.ndarray  # One for each row or, with more than two classes, for each row and class.
    probabilities: np.ndarray | None

    @property
    def scores(self) -> np.ndarray:
        """What ranks the rows, and what a threshold applies to: the probabilities, if there are any."""
        if self.probabilities is None:
            return self.decision_values
        return self.probabilities[:, 1] if self.decision_values.ndim == 1 else self.probabilities

    def with_threshold(self, threshold: float | None) -> "Outcome":
        return self if threshold is None else self._replace(predictions=(self.scores >= threshold).astype(np.intp))


@dataclass(frozen=True)
class Machines:
    kernel: Kernel
    centre: np.ndarray  # The kernel sees x - centre. Only the linear kernel's b depends on it.
    vectors: Matrix
    coefficients: Any  # CSR, vectors × machines: y × alpha.
    b: np.ndarray
    sides: np.ndarray  # machines × 2: the negative and the positive class. -1 is "the rest", or no class.
    sigmoids: np.ndarray | None = None  # machines × 2: the slope and offset of the log-odds.
    ranks: np.ndarray | None = None  # For each class, if a tied vote goes to the lowest rank, as it does in LIBSVM.

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def pairwise(self) -> bool:
        """Whether there are more than two classes, with a machine for each pair."""
        return len(self.sides) > 1 and bool(self.sides[0, 0] >= 0)

    @cached_property
    def w(self) -> np.ndarray:
        """machines × columns, for the linear kernel. Mind `folds` first."""
        return as_dense(self.w_of(slice(None)))

    def w_of(self, machines: slice) -> Matrix:
        return self.coefficients[:, machines].T.tocsr() @ self._centred

    def w_times(self, vector: np.ndarray) -> np.ndarray:
        if not vector.any():
            return np.zeros(len(self.b))
        return np.asarray(self.coefficients.T @ (self._centred @ vector))

    @property
    def _centred(self) -> Matrix:
        return shifted(self.vectors, self.centre)

    @cached_property
    def folds(self) -> bool:
        """Whether the vectors fold into `w`: not if, with many classes and columns, it would dwarf them."""
        cells = len(self.b) * len(self.centre)
        return self.kernel.name == "linear" and cells <= max(4 * _MOST_CELLS, 4 * self.vectors.size)

    @property
    def intercepts(self) -> np.ndarray:
        """b for a kernel that sees x itself."""
        return self.b - self.w_times(self.centre) if self.kernel.name == "linear" else self.b

    @cached_property
    def work_per_row(self) -> int:
        """About how many multiply-adds one row takes."""
        if self.folds:
            return len(self.b) * len(self.centre) + 1
        return int(self._matrix.n_rows * self._matrix.work_per_entry) + 2 * int(self.coefficients.nnz) + 1

    @cached_property
    def _matrix(self) -> PointMatrix | FunctionMatrix:
        size = np.sqrt(np.square(self.coefficients.data).sum())
        return for_prediction(self.kernel, self.centre, self.vectors, accuracy=1e-9 / max(size, 1.0))

    @cached_property
    def widened(self) -> "Machines":
        """With one more column, in which every vector is 0."""
        vectors = sparse.hstack([sparse.csr_array(self.vectors), sparse.csr_array((self.vectors.shape[0], 1))], "csr")
        return replace(self, vectors=vectors, centre=np.append(self.centre, 0))

    def values(self, rows: Matrix, n_threads: int = 1) -> np.ndarray:
        """rows × machines."""
        return self._map_values(lambda values: [values], rows, n_threads)[0]

    def predict(self, rows: Matrix, task: Task, n_threads: int = 1, threshold: float | None = None) -> Outcome:
        if threshold is not None:
            if task != "classification" or len(self.b) > 1:
                raise InvalidSetting("threshold is for a classifier of two classes, which this is not. Remove it.")
            check_threshold(threshold, self.sigmoids is not None)
        scores, *calibrated = self._map_values(self._scores, rows, n_threads)
        probabilities = calibrated[0] if calibrated else None
        decision_values = scores[:, 0] if len(self.b) == 1 else scores
        if task == "regression":
            predictions = decision_values
        elif task == "novelty":
            predictions = np.where(decision_values >= 0, 1, -1)
        elif probabilities is None and len(self.b) == 1:
            predictions = (decision_values > 0).astype(np.intp)
        else:
            predictions = (scores if probabilities is None else probabilities).argmax(axis=1)
        return Outcome(predictions, decision_values, probabilities).with_threshold(threshold)

    def _map_values(self, finish: Finish, rows: Matrix, n_threads: int) -> list[np.ndarray]:
        """`finish` turns machines × rows into some arrays of results × rows, a span of rows at a time."""
        n_rows = rows.shape[0]
        if n_rows <= _FEWEST_SPLIT:
            return self._span_results(finish, rows, 0)
        cells_per_row = len(self.b) + rows.size // n_rows
        most_work = self.work_per_row * max(64, _MOST_CELLS // cells_per_row)
        parts = spans(n_rows, self.work_per_row + 4 * cells_per_row, n_threads, most_work, 64)
        with serial_blas():
            results = map_threads(lambda span: self._span_results(finish, rows[span], span.start), parts, n_threads)
        return [np.concatenate(spanned) for spanned in zip(*results, strict=True)]

    def _span_results(self, finish: Finish, rows: Matrix, first_row: int) -> list[np.ndarray]:
        if self.folds:
            values = (shifted(rows, self.centre) @ self.w.T).T
        else:
            values = self._matrix.project(rows, self.coefficients)
        values = np.ascontiguousarray(values)
        if (row := _add_intercepts(values, self.b)) >= 0:
            raise InvalidData(
                f"The kernel overflows on row {first_row + row}, far outside the training data. Check its values."
            )
        return [np.ascontiguousarray(results.T) for results in finish(values)]

    def _scores(self, values: np.ndarray) -> list[np.ndarray]:
        scores = values
        if self.pairwise:
            scores, sums = np.zeros((2, self.sides[-1, 1] + 1, values.shape[1]))
            _count_votes(values, self.sides, scores, sums)
            if self.ranks is not None:
                votes = np.round(scores)
                scores = votes + (scores - votes - self.ranks[:, None]) / len(self.ranks)
        if self.sigmoids is None:
            return [scores]
        return [scores, class_probabilities(values, self.sigmoids, self.sides)]


@jit
def _add_intercepts(values: np.ndarray, b: np.ndarray) -> int:
    """Returns a row whose value is not finite, or -1."""
    overflowed = -1
    for machine in range(len(values)):
        for row in range(values.shape[1]):
            values[machine, row] += b[machine]
            overflowed = max(overflowed, -1 if abs(values[machine, row]) < np.inf else row)
    return overflowed


@jit
def _count_votes(values: np.ndarray, sides: np.ndarray, votes: np.ndarray, sums: np.ndarray) -> None:
    for machine in range(len(values)):
        for side in range(2):
            own = sides[machine, side]
            own_votes, own_sums = votes[own], sums[own]
            for row in range(values.shape[1]):
                own_votes[row] += (values[machine, row] > 0) == side
                own_sums[row] += (2.0 * side - 1.0) * values[machine, row]
    for own in range(len(votes)):
        for row in range(values.shape[1]):
            # Within ±⅓: the values decide a tie, and nothing else.
            votes[own, row] += sums[own, row] / (3 * (abs(sums[own, row]) + 1))
