"""A trained model: its features, its machines, and what the fit reported."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.columns.schema import Schema
from svm_core.data.matrix import Matrix, as_matrix
from svm_core.data.table import Table
from svm_core.data.targets import Targets
from svm_core.errors import InvalidSetting, NoSupportVectors
from svm_core.features import Features
from svm_core.features.pipeline import Oddity
from svm_core.model import explanations as explain
from svm_core.model.machines import Machines
from svm_core.model.notices import drift_notices, guess_notices
from svm_core.model.summary import MOST_LISTED, MOST_MACHINES, Summary, SupportVector, TraceStep
from svm_core.solvers.certificate import TRACE
from svm_core.tasks import TASKS, Task
from svm_core.tasks.outcome import Outcome

Histories = dict[int, list[tuple[int, float]]]  # For some machines: steps taken, and the KKT gap by then.

TRACE_WIDTH = 1 + len(TRACE.names or ())

# Reading a cell that is no number takes about as long as this many multiply-adds.
_WORK_TO_READ = {"category": 5_000, "pair": 10_000, "date": 100_000, "sequence": 1_000_000, "text": 10_000_000}
# A page of support vectors ends once it holds this many numbers. So many letters of a text count as one.
_MOST_ON_A_PAGE, _LETTERS_PER_NUMBER = 250_000, 10
_SLACKS_AT_ONCE = 64  # Vectors.


@dataclass(frozen=True)
class SupportSet:
    """The training rows that a model keeps."""

    rows: np.ndarray
    table: Table  # Their used columns, as they were given.
    targets: np.ndarray  # NaN where unknown: LIBSVM's file of a regression has none.
    at_bound: np.ndarray  # For each of the machines' stored coefficients.

    @classmethod
    def none(cls, n_columns: int, target_type: np.dtype) -> "SupportSet":
        return cls(np.empty(0, np.intp), Table(np.empty((0, n_columns))), np.empty(0, target_type), np.empty(0, bool))


@dataclass(frozen=True)
class TrainedModel:
    summary: Summary
    features: Features
    machines: Machines
    support: SupportSet
    trace: np.ndarray  # A row for each recorded step: its machine, then the fields of `certificate.TRACE`.
    # Only a model fresh from training has these two: its file holds neither.
    histories: Histories = field(default_factory=dict)
    held_out: tuple[Targets, Outcome] | None = None

    @property
    def schema(self) -> Schema:
        return self.features.schema

    @cached_property
    def task(self) -> Task:
        return TASKS[self.summary.task]

    @property
    def classes(self) -> Sequence[Any]:
        return self.summary.classes or ()

    @property
    def text_columns(self) -> set[str]:
        """The columns that a reader must give as text: the target, and the features that are no numbers."""
        schema = self.schema
        target = [] if schema.target is None else [schema.name(schema.target)]
        return {*map(schema.feature_name, schema.feature_types), *target}

    @cached_property
    def work_per_row(self) -> int:
        return self.machines.work_per_row + sum(_WORK_TO_READ[kind] for kind in self.schema.feature_types.values())

    @property
    def nbytes(self) -> int:
        """About how much memory the model takes once it has predicted."""
        machines, width = self.machines, int(self.features.starts[-1])
        n_terms, linear = width - int(self.features.starts[0]), machines.uses_w
        per_feature = 64 + 8 * len(machines.b) * linear
        per_coefficient = 16 if len(machines.b) <= MOST_MACHINES else 28  # Many machines keep them in two orders.
        stored = 32 * machines.vectors.size + per_coefficient * machines.coefficients.nnz + 40 * len(machines.b)
        stored += 600 * len(self.summary.machines)
        return int(stored + per_feature * width + 120 * n_terms + 50_000)

    @cached_property
    def _classes(self) -> np.ndarray:
        return np.array(self.summary.classes, dtype=object)

    def outcome(self, table: Table, n_threads: int = 1, threshold: float | None = None) -> Outcome:
        return self.outcome_of(self._matrix(table, []), n_threads, threshold, table.first_row)

    def predict(
        self,
        table: Table,
        include: Collection[str] = (),
        n_threads: int = 1,
        *,
        threshold: float | None = None,
        top: int = 10,
    ) -> dict[str, Any]:
        if "probabilities" in include and self.machines.sigmoids is None:
            raise InvalidSetting(
                "include asks for 'probabilities', but this model has none. Train a classifier with probability true."
            )
        oddities: list[Oddity] = []
        matrix = self._matrix(table, oddities)
        outcome = self.outcome_of(matrix, n_threads, threshold, table.first_row)
        answer: dict[str, Any] = {"predictions": outcome.predictions.tolist()}
        if self.summary.classes:
            answer = {"predictions": self._classes[outcome.predictions].tolist(), "classes": self.summary.classes}
        for name in include:
            explains = name == "explanations"
            answer[name] = self._explain(table, matrix, outcome, top) if explains else getattr(outcome, name)
        if oddities or table.guesses:
            answer["warnings"] = guess_notices(table.guesses) + drift_notices(oddities)
        return answer

    def outcome_of(
        self, matrix: Matrix, n_threads: int = 1, threshold: float | None = None, first_row: int = 0
    ) -> Outcome:
        """For rows that are features already."""
        if threshold is None and isinstance(own := self.summary.params.get("threshold"), float | int):
            threshold = own
        return self._machines_for(matrix).predict(matrix, self.task, n_threads, threshold, first_row)

    def _matrix(self, table: Table, oddities: list[Oddity]) -> Matrix:
        matrix, surplus = self.features.apply(table, oddities), self.features.surplus(table)
        return matrix if surplus is None else as_matrix(sparse.hstack([sparse.csr_array(matrix), surplus[:, None]]))

    def _machines_for(self, matrix: Matrix) -> Machines:
        return self.machines.widened if matrix.shape[1] > len(self.machines.centre) else self.machines

    @property
    def explains_by_rows(self) -> bool:
        """Whether an explanation lists support vectors, and not features."""
        return self.machines.kernel.name != "linear"

    def _explain(self, table: Table, matrix: Matrix, outcome: Outcome, top: int) -> list[dict[str, Any]]:
        machines = self._machines_for(matrix)
        mixes = explain.machine_mixes(machines, outcome, matrix)
        if self.explains_by_rows:
            parts = explain.by_vectors(machines, self.support.rows, self._support_labels, matrix, mixes, top)
        else:
            parts = explain.by_features(self.features, machines, table, matrix, mixes, top)
        return explain.explanations(parts, outcome)

    @cached_property
    def _support_labels(self) -> list[Any]:
        if not self.task.supervised:
            return [1] * len(self.support.rows)
        return _nulled((self._classes[self.support.targets] if self.classes else self.support.targets).tolist())

    def _vectors(self, page: slice) -> list[Any]:
        cells = self.support.table.take(page).cells
        if isinstance(cells, tuple):
            rows = list(zip(*(column.tolist() for column in cells), strict=True))
        elif not sparse.issparse(cells):
            rows = cells.tolist()
        elif self.schema.n_features <= MOST_LISTED:
            rows = cells.toarray().tolist()
        else:
            return [
                dict(zip(map(self.schema.feature_name, row.indices), _nulled(row.data.tolist()), strict=True))
                for row in cells
            ]
        return [row[0] if len(row) == 1 and isinstance(row[0], str) else _nulled(row) for row in rows]

    @cached_property
    def is_bound(self) -> np.ndarray:
        """For each stored coefficient, whether its role is `bound` rather than `margin`."""
        # With squared slack no alpha has a bound, and every support vector violates the margin.
        violating = self.support.at_bound | (self.summary.params["loss"] == "squared_hinge")
        return np.asarray(violating & (self.summary.params["C"] != "inf"))

    def support_vectors(self, start: int, stop: int) -> list[SupportVector]:
        """A page: it ends before `stop` if it would take more than a few megabytes, but never before its first."""
        if not self.summary.keeps_support:
            raise NoSupportVectors(
                "This model was trained with support_vectors false, so it keeps only w and b, and no training row. "
                "To list its support vectors, train it again without that setting."
            )
        if start >= (stop := min(stop, len(self.support.rows))):
            return []
        page = slice(start, start + self._page_length(start, stop))
        columns = {
            "row": self.support.rows[page].tolist(),
            "label": self._support_labels[page],
            "vector": self._vectors(page),
            **self._by_machine(page),
        }
        return [SupportVector(**dict(zip(columns, one, strict=True))) for one in zip(*columns.values(), strict=True)]

    def _page_length(self, start: int, stop: int) -> int:
        table, n_machines = self.support.table, len(self.machines.b)
        if sparse.issparse(cells := table.cells) and self.schema.n_features > MOST_LISTED:
            sizes = 2.0 * np.diff(cells.indptr[start : stop + 1])  # type: ignore[union-attr]
        else:
            stop = min(stop, start + 1 + _MOST_ON_A_PAGE // table.n_columns)
            sizes = np.full(stop - start, float(table.n_columns))
        for column in cells if isinstance(cells, tuple) else ():
            if column.dtype == object:
                sizes += [len(str(cell)) / _LETTERS_PER_NUMBER for cell in column[start:stop]]
        own = np.diff(self.machines.coefficients.indptr[start : stop + 1])
        sizes += 4 * n_machines if n_machines <= MOST_MACHINES else 5 * own
        return max(1, int(np.searchsorted(np.cumsum(sizes), _MOST_ON_A_PAGE, side="right")))

    def _by_machine(self, page: slice) -> dict[str, list[Any]]:
        """The lists that each of these vectors has for the machines."""
        machines, starts = self.machines, self.machines.coefficients.indptr[page.start : page.stop + 1]
        entries, rows = slice(starts[0], starts[-1]), np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        owners, coefficients = machines.coefficients.indices[entries], machines.coefficients.data[entries]
        signs, targets, is_bound = np.sign(coefficients), self.support.targets[page][rows], self.is_bound[entries]
        slacks = roles = np.full(len(rows), None)
        if not self.summary.is_foreign:  # Both depend on C.
            values = self._values_at(machines.vectors[page], rows, owners)
            shortfalls = self.task.shortfalls(values, signs, targets, self.summary.epsilon or 0)
            slacks, roles = np.where(is_bound, np.maximum(shortfalls, 0), 0.0), np.where(is_bound, "bound", "margin")
        lists = {"alpha": np.abs(coefficients), "sign": signs.astype(int), "slack": slacks, "role": roles}
        if len(machines.b) > MOST_MACHINES:
            lists["against"] = self._classes[machines.sides[owners].sum(axis=1) - targets]
            ends = starts[1:-1] - starts[0]
            return {name: [part.tolist() for part in np.split(each, ends)] for name, each in lists.items()}
        grids = {}
        for (name, each), absent in zip(lists.items(), (0.0, 0, None, None), strict=True):
            grids[name] = np.full((len(starts) - 1, len(machines.b)), absent, object)
            grids[name][rows, owners] = each
        return {name: grid.tolist() for name, grid in grids.items()}

    def _values_at(self, vectors: Matrix, rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Machine `owners[k]` on vector `rows[k]`, without ever holding every machine's value on every vector."""
        found = np.empty(len(rows))
        for first in range(0, vectors.shape[0], _SLACKS_AT_ONCE):
            entries = np.flatnonzero((rows >= first) & (rows < first + _SLACKS_AT_ONCE))
            entries = entries[np.argsort(owners[entries])]
            machines, done = owners[entries].astype(np.intp), 0
            for _, values in self.machines.value_runs(vectors[first : first + _SLACKS_AT_ONCE]):
                own = entries[slice(*np.searchsorted(machines, [done, done + len(values)]))]
                found[own] = values[owners[own] - done, rows[own] - first]
                done += len(values)
        return found

    def trace_steps(self, start: int, stop: int) -> list[TraceStep]:
        return [
            TraceStep(
                machine=machine, step=step, pair=(i, j), L=low, H=high, eta=eta, alphas=alphas, b=b, objective=value
            )
            for machine, step, i, j, low, high, eta, *alphas, b, value in self.trace[start:stop].tolist()
        ]


def _nulled(cells: Sequence[Any]) -> list[Any]:
    return [cell if cell == cell else None for cell in cells]
