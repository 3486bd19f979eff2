"""Trained binary SVMs that share their support vectors: f(x) = Σ coefficient × K(vector, x) + b."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, shifted
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.kernels.embedded import EmbeddedVectors
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.matrices import FunctionMatrix
from svm_core.kernels.point_matrices import PointMatrix
from svm_core.kernels.precision import for_prediction
from svm_core.model.probabilities import class_probabilities
from svm_core.params import check_threshold
from svm_core.runtime.compiled.jit import jit
from svm_core.runtime.threads import map_threads, serial_blas, spans
from svm_core.tasks import Task
from svm_core.tasks.log_target import in_target_units
from svm_core.tasks.outcome import Outcome

_MOST_CELLS = 1 << 21  # In the arrays that one thread makes for a span of rows.
_FEWEST_SPLIT = 16
# More machines than this are evaluated a run at a time, of about so many values, which stay in cache.
_MOST_AT_ONCE, _RUN_CELLS = 8192, 1 << 16
_ALL, _NOTHING = slice(None), np.empty(0)
_SPAN_ROWS, _FEWEST_SPAN_ROWS = 64, 8
_WORK_TO_COUPLE = 100  # Multiply-adds that a pair of classes adds to a row's probabilities.

Runs = Iterable[tuple[slice, np.ndarray]]  # Some machines, and their values: machines × rows.
Finish = Callable[[Runs], list[np.ndarray]]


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
    class_weights: np.ndarray | None = None  # If given, the label is the class of the largest weight × probability.
    stored_w: np.ndarray | None = None  # machines × columns, in place of the vectors, of which there are then none.
    target_factor: float | None = None  # If given, f is a logarithm, and the prediction is this × exp(f).

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def pairwise(self) -> bool:
        """Whether there are more than two classes, with a machine for each pair."""
        return len(self.sides) > 1 and bool(self.sides[0, 0] >= 0)

    def signs(self, classes: np.ndarray) -> np.ndarray:
        """machines × `classes`: 1 where a machine speaks for the class, and -1 against. A lone machine gives one 1."""
        if len(self.b) == 1:
            return np.ones((1, 1))
        return np.asarray((self.sides[:, 1:] == classes) * 1.0 - (self.sides[:, :1] == classes))

    @cached_property
    def w(self) -> np.ndarray:
        """machines × columns, for the linear kernel. Mind `uses_w` first."""
        return as_dense(self.w_of(slice(None)))

    def w_of(self, machines: slice) -> Matrix:
        if self.stored_w is not None:
            return self.stored_w[machines]
        return self.coefficients[:, machines].T.tocsr() @ self._centred

    def w_times(self, vector: np.ndarray) -> np.ndarray:
        if not vector.any():
            return np.zeros(len(self.b))
        if self.stored_w is not None:
            return np.asarray(self.stored_w @ vector)
        return np.asarray(self.coefficients.T @ (self._centred @ vector))

    def without_vectors(self) -> "Machines":
        """Equal machines, for the linear kernel."""
        vectors, coefficients = np.empty((0, len(self.centre))), sparse.csr_array((0, len(self.b)))
        return replace(self, vectors=vectors, coefficients=coefficients, stored_w=self.w)

    def weighted(self, probabilities: np.ndarray) -> np.ndarray:
        """rows × classes: the largest names the label."""
        return probabilities if self.class_weights is None else probabilities * self.class_weights

    @property
    def _centred(self) -> Matrix:
        return shifted(self.vectors, self.centre)

    @cached_property
    def uses_w(self) -> bool:
        """Whether values come from `w`: not if, with many classes and columns, it would dwarf the vectors."""
        cells = 0 if self.stored_w is not None else len(self.b) * len(self.centre)
        return self.kernel.is_linear and cells <= max(4 * _MOST_CELLS, 4 * self.vectors.size)

    @property
    def intercepts(self) -> np.ndarray:
        """b for a kernel that sees x itself."""
        return self.b - self.w_times(self.centre) if self.kernel.is_linear else self.b

    @cached_property
    def work_per_row(self) -> int:
        """About how many multiply-adds one row takes."""
        coupling = self._work_to_couple
        if self.uses_w:
            return len(self.b) * len(self.centre) + coupling + 1
        return int(self._matrix.n_rows * self._matrix.work_per_entry) + 2 * int(self.coefficients.nnz) + coupling + 1

    @property
    def _work_to_couple(self) -> int:
        return _WORK_TO_COUPLE * len(self.b) if self.pairwise and self.sigmoids is not None else 0

    @cached_property
    def _matrix(self) -> PointMatrix | FunctionMatrix | EmbeddedVectors:
        size = np.sqrt(np.square(self.coefficients.data).sum())
        return for_prediction(self.kernel, self.centre, self.vectors, accuracy=1e-9 / max(size, 1.0))

    def values(self, rows: Matrix, n_threads: int = 1) -> np.ndarray:
        """rows × machines."""

        def finish(runs: Runs) -> list[np.ndarray]:
            return [self._collected(runs, votes=False, values=True)[1]]

        return self._map_values(finish, rows, n_threads, 0, joins=True)[0]

    def predict(
        self, rows: Matrix, task: Task, n_threads: int = 1, threshold: float | None = None, first_row: int = 0
    ) -> Outcome:
        """A refusal counts the rows from `first_row`."""
        if threshold is not None:
            if not task.has_classes or len(self.b) > 1:
                raise InvalidSetting("threshold is for a classifier of two classes, which this is not. Remove it.")
            check_threshold(threshold, self.sigmoids is not None)
        if self.sigmoids is None and rows.shape[0] <= _FEWEST_SPLIT and len(self.b) <= _MOST_AT_ONCE:
            # The commonest request is spared the spans and the runs, which take a tenth of its time.
            scores, probabilities = self._few_scores(rows, first_row), None
        else:
            scores, *calibrated = self._map_values(self._scores, rows, n_threads, first_row, self.sigmoids is not None)
            probabilities = calibrated[0] if calibrated else None
        decision_values = scores[:, 0] if len(self.b) == 1 else scores
        if self.target_factor is not None:
            return Outcome(in_target_units(decision_values, self.target_factor), decision_values, None)
        chances = None if probabilities is None else self.weighted(probabilities)
        return Outcome(task.decide(decision_values, chances), decision_values, probabilities).with_threshold(threshold)

    def _few_scores(self, rows: Matrix, first_row: int) -> np.ndarray:
        scores = self._all_values(rows, first_row)
        if self.pairwise:
            scores = self._collected(((_ALL, scores),), votes=True, values=False)[0]
        return np.ascontiguousarray(scores.T)

    def value_runs(self, rows: Matrix, first_row: int = 0) -> Runs:
        """For a few dozen rows, the values of one run of machines after another."""
        if self._has_runs:
            return ((run, _plus_b(sums, self.b[run], first_row)) for run, sums in self._sums_by_run(rows))
        return ((_ALL, self._all_values(rows, first_row)),)

    @property
    def _has_runs(self) -> bool:
        return len(self.b) > _MOST_AT_ONCE and (self.uses_w or len(self.b) > self.vectors.shape[0])

    def _all_values(self, rows: Matrix, first_row: int) -> np.ndarray:
        return _plus_b(self.sums(rows), self.b, first_row)

    def sums(self, rows: Matrix) -> np.ndarray:
        """machines × rows: the values without b."""
        if self.uses_w:
            return np.asarray((shifted(rows, self.centre) @ self.w.T).T)
        return self._matrix.project(rows, self.coefficients)

    def _sums_by_run(self, rows: Matrix) -> Iterator[tuple[slice, np.ndarray]]:
        size = max(1, _RUN_CELLS // max(rows.shape[0], 1))
        runs = [slice(start, start + size) for start in range(0, len(self.b), size)]
        if self.uses_w:
            centred = shifted(rows, self.centre)
            yield from ((run, (centred @ self.w[run].T).T) for run in runs)
            return
        each_vector, (starts, vectors, coefficients) = self._by_machine
        kernel = np.ascontiguousarray(self._matrix.project(rows, each_vector))
        for run in runs:
            sums = np.zeros((len(self.b[run]), rows.shape[0]))
            _sum_by_machine(starts[run.start :], vectors, coefficients, kernel, sums)
            yield run, sums

    @cached_property
    def _by_machine(self) -> tuple[Any, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Coefficients that give the kernel's own values; and ours, machine after machine."""
        columns = self.coefficients.tocsc()
        starts, vectors = (array.astype(np.int32, copy=False) for array in (columns.indptr, columns.indices))
        return sparse.eye_array(columns.shape[0], format="csr"), (starts, vectors, columns.data)

    def _map_values(
        self, finish: Finish, rows: Matrix, n_threads: int, first_row: int, joins: bool
    ) -> list[np.ndarray]:
        """`finish` makes some arrays of results × rows, a span of rows at a time. If it `joins` runs, of fewer rows."""
        n_rows, grain = rows.shape[0], _FEWEST_SPAN_ROWS if joins and len(self.b) > _MOST_AT_ONCE else _SPAN_ROWS
        if n_rows <= _FEWEST_SPLIT and n_rows <= grain:
            return self._span_results(finish, rows, first_row)
        cells_per_row = len(self.b) + rows.size // n_rows
        most_work = self.work_per_row * max(grain, _MOST_CELLS // cells_per_row)
        parts = spans(n_rows, self.work_per_row + 4 * cells_per_row, n_threads, most_work, grain)
        with serial_blas():
            results = map_threads(
                lambda span: self._span_results(finish, rows[span], first_row + span.start), parts, n_threads
            )
        return [np.concatenate(spanned) for spanned in zip(*results, strict=True)]

    def _span_results(self, finish: Finish, rows: Matrix, first_row: int) -> list[np.ndarray]:
        return [np.ascontiguousarray(results.T) for results in finish(self.value_runs(rows, first_row))]

    def _scores(self, runs: Runs) -> list[np.ndarray]:
        votes, values = self._collected(runs, self.pairwise, not self.pairwise or self.sigmoids is not None)
        scores = votes if self.pairwise else values
        return [scores] if self.sigmoids is None else [scores, class_probabilities(values, self.sigmoids, self.sides)]

    def _collected(self, runs: Runs, votes: bool, values: bool) -> tuple[np.ndarray, np.ndarray]:
        """The votes, classes × rows, and the values, machines × rows. What is not asked for is empty."""
        tallies = joined = _NOTHING
        for run, found in runs:
            if votes:
                tallies = tallies if run.start else np.zeros((2, self.sides[-1, 1] + 1, found.shape[1]))
                _count_votes(found, self.sides[run], tallies, run is _ALL or run.stop >= len(self.b))
            if values and run is _ALL:
                joined = found
            elif values:  # Each row's values lie together, as coupling reads them.
                joined = joined if run.start else np.empty((len(self.b), found.shape[1]), order="F")
                joined[run] = found
        if not votes:
            return _NOTHING, joined
        return tallies[0] if self.ranks is None else _ties_by_rank(tallies[0], self.ranks), joined


def _ties_by_rank(scores: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    votes = np.round(scores)
    return np.asarray(votes + (scores - votes - ranks[:, None]) / len(ranks))


def _plus_b(sums: np.ndarray, b: np.ndarray, first_row: int) -> np.ndarray:
    values = np.ascontiguousarray(sums)
    if (row := _add_intercepts(values, b)) >= 0:
        raise InvalidData(
            f"The kernel overflows on row {first_row + row}, far outside the training data. Check its values."
        )
    return values


@jit
def _sum_by_machine(
    starts: np.ndarray, vectors: np.ndarray, coefficients: np.ndarray, kernel: np.ndarray, sums: np.ndarray
) -> None:
    for machine in range(len(sums)):
        own, first, last = sums[machine], np.uint32(starts[machine]), np.uint32(starts[machine + 1])
        if len(own) == 1:  # The sum stays in a register.
            total = 0.0
            for entry in range(first, last):
                total += coefficients[entry] * kernel[np.uint32(vectors[entry]), 0]
            own[0] = total
            continue
        for entry in range(first, last):
            coefficient, similarities = coefficients[entry], kernel[np.uint32(vectors[entry])]
            for row in range(len(own)):
                own[row] += coefficient * similarities[row]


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
def _count_votes(values: np.ndarray, sides: np.ndarray, tallies: np.ndarray, is_last_run: bool) -> None:
    """Adds to each class's votes, and to the sum of its values."""
    for machine in range(len(values)):
        for side in range(2):
            own = sides[machine, side]
            own_votes, own_sums = tallies[0, own], tallies[1, own]
            for row in range(values.shape[1]):
                own_votes[row] += (values[machine, row] > 0) == side
                own_sums[row] += (2.0 * side - 1.0) * values[machine, row]
    votes, sums = tallies[0], tallies[1]
    for own in range(len(votes) if is_last_run else 0):
        for row in range(values.shape[1]):
            # Within ±⅓: the values decide a tie, and nothing else.
            votes[own, row] += sums[own, row] / (3 * (abs(sums[own, row]) + 1))
