"""A trained model: its features, its machines, and what the fit reported."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_core import explain
from svm_core.columns.schema import Schema
from svm_core.errors import InvalidSetting
from svm_core.features import Features
from svm_core.features.pipeline import Oddity
from svm_core.machines import Machines, Outcome
from svm_core.matrix import Matrix, as_matrix
from svm_core.notices import drift_notices
from svm_core.params import Task
from svm_core.solvers.certificate import TRACE
from svm_core.summary import MOST_LISTED, Summary, SupportVector, TraceStep
from svm_core.table import Table, objects
from svm_core.targets import Targets

Histories = dict[int, list[tuple[int, float]]]  # For some machines: steps taken, and the KKT gap by then.

TRACE_WIDTH = 1 + len(TRACE.names or ())

# Reading a cell that is no number takes about as long as this many multiply-adds.
_WORK_TO_READ = {"category": 5_000, "date": 100_000, "sequence": 1_000_000, "text": 10_000_000}


@dataclass(frozen=True)
class SupportSet:
    """The training rows that a model keeps."""

    rows: np.ndarray
    table: Table  # Their used columns, as they were given.
    targets: np.ndarray  # NaN where unknown: LIBSVM's file of a regression has none.
    at_bound: np.ndarray  # For each of the machines' stored coefficients.


@dataclass(frozen=True)
class Model:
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

    @property
    def task(self) -> Task:
        return self.summary.task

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
        n_terms, linear = width - int(self.features.starts[0]), machines.folds
        per_feature = 64 + 8 * len(machines.b) * linear
        stored = 32 * machines.vectors.size + 16 * machines.coefficients.nnz + 600 * len(machines.b)
        return int(stored + per_feature * width + 120 * n_terms + 50_000)

    @cached_property
    def _classes(self) -> np.ndarray:
        return np.array(self.summary.classes, dtype=object)

    def outcome(self, table: Table, n_threads: int = 1, threshold: float | None = None) -> Outcome:
        return self.outcome_of(self._matrix(table, []), n_threads, threshold)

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
        outcome = self.outcome_of(matrix, n_threads, threshold)
        answer: dict[str, Any] = {"predictions": outcome.predictions.tolist()}
        if self.summary.classes:
            answer = {"predictions": self._classes[outcome.predictions].tolist(), "classes": self.summary.classes}
        for name in include:
            explains = name == "explanations"
            answer[name] = self._explain(table, matrix, outcome, top) if explains else getattr(outcome, name)
        if oddities:
            answer["warnings"] = drift_notices(oddities)
        return answer

    def outcome_of(self, matrix: Matrix, n_threads: int = 1, threshold: float | None = None) -> Outcome:
        """For rows that are features already."""
        if threshold is None and isinstance(own := self.summary.params.get("threshold"), float | int):
            threshold = own
        return self._machines_for(matrix).predict(matrix, self.summary.task, n_threads, threshold)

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
        if self.task == "novelty":
            return [1] * len(self.support.rows)
        return _nulled((self._classes[self.support.targets] if self.classes else self.support.targets).tolist())

    def _vectors(self, page: slice) -> list[Any]:
        cells = self.support.table.take(page).cells
        if isinstance(cells, tuple):
            rows = list(zip(*(column.tolist() for column in cells), strict=True))
        elif not sparse.issparse(cells):
            rows = cells.tolist()
        elif cells.shape[1] <= MOST_LISTED:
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
        support, machines, task = self.support, self.machines, self.summary.task
        page = slice(min(start, len(support.rows)), min(stop, len(support.rows)))
        if page.start >= page.stop:
            return []
        coefficients = machines.coefficients[page].toarray()
        signs, values = np.sign(coefficients), machines.values(machines.vectors[page])
        if task == "regression":
            shortfalls = np.abs(support.targets[page, None] - values) - (self.summary.epsilon or 0)
        else:
            shortfalls = (task == "classification") - signs * values
        layout = self.is_bound, machines.coefficients.indices, machines.coefficients.indptr
        roles = np.where(sparse.csr_array(layout, machines.coefficients.shape)[page].toarray(), "bound", "margin")
        roles = roles.astype(object)
        slacks = np.where(roles == "bound", np.maximum(shortfalls, 0), 0.0).astype(object)
        roles[signs == 0] = slacks[signs == 0] = None
        if self.summary.is_foreign:  # Both depend on C.
            roles[:] = slacks[:] = None
        columns = {
            "row": support.rows[page],
            "label": objects(self._support_labels[page]),
            "vector": objects(self._vectors(page)),
            "alpha": np.abs(coefficients),
            "sign": signs.astype(int),
            "slack": slacks,
            "role": roles,
        }
        records = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [SupportVector(**dict(zip(columns, record, strict=True))) for record in records]

    def trace_steps(self, start: int, stop: int) -> list[TraceStep]:
        return [
            TraceStep(
                machine=machine, step=step, pair=(i, j), L=low, H=high, eta=eta, alphas=alphas, b=b, objective=value
            )
            for machine, step, i, j, low, high, eta, *alphas, b, value in self.trace[start:stop].tolist()
        ]


def _nulled(cells: Sequence[Any]) -> list[Any]:
    return [cell if cell == cell else None for cell in cells]
