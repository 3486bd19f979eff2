"""A trained model: its features, its machines, and what the fit reported."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from svm_core.data.columns.schema import Schema
from svm_core.data.matrix import Matrix
from svm_core.data.table import Table
from svm_core.data.targets import Targets
from svm_core.errors import InvalidSetting
from svm_core.features import Features
from svm_core.features.pipeline import Oddity
from svm_core.model import explanations as explain
from svm_core.model.effects import Effects
from svm_core.model.machines import Machines
from svm_core.model.notices import drift_notices, guess_notices
from svm_core.model.regions import RegionalMachines
from svm_core.model.results import ColumnEffects, Explanation, Prediction
from svm_core.model.summary import MOST_MACHINES, Summary, TraceStep
from svm_core.solvers.certificate import TRACE
from svm_core.tasks import TASKS, Task
from svm_core.tasks.outcome import Outcome

Histories = dict[int, list[tuple[int, float]]]  # For some machines: steps taken, and the KKT gap by then.

TRACE_WIDTH = 1 + len(TRACE.names or ())

# Reading a cell that is no number takes about as long as this many multiply-adds.
_WORK_TO_READ = {"category": 5_000, "pair": 10_000, "date": 100_000, "sequence": 1_000_000, "text": 10_000_000}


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
        if isinstance(machines, RegionalMachines):
            stored = 16 * machines.vectors.size + machines.nbytes
        elif embedding := machines.kernel.embedding:  # Its maps, the embedded vectors, and the collapsed additive part.
            size, n_vectors = embedding.joint.shape[0], machines.vectors.shape[0]
            stored += 32 * (embedding.joint.nnz + embedding.additive.nnz + size)
            stored += 24 * machines.vectors.size * len(embedding.shares)
            stored += 8 * size * min(len(machines.b), n_vectors) * bool(embedding.additive.nnz)
        stored += 600 * len(self.summary.machines)
        return int(stored + per_feature * width + 120 * n_terms + 50_000)

    @cached_property
    def class_array(self) -> np.ndarray:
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
        oddities: list[Oddity] | None = None,
    ) -> Prediction:
        """If `oddities` is given, it gathers what is unlike the training rows, and no warning is worded for that."""
        if "probabilities" in include and self.machines.sigmoids is None:
            raise InvalidSetting(
                "include asks for 'probabilities', but this model has none. Train a classifier with probability true."
            )
        to_word: list[Oddity] = []
        matrix = self._matrix(table, to_word if oddities is None else oddities)
        outcome = self.outcome_of(matrix, n_threads, threshold, table.first_row)
        if classes := self.summary.classes:
            answer = Prediction(predictions=self.class_array[outcome.predictions].tolist(), classes=classes)
        else:
            answer = Prediction(predictions=outcome.predictions.tolist())
        for name in include:
            if name == "explanations":
                answer[name] = self._explain(table, matrix, outcome, top)
            elif name == "column_effects":
                answer[name] = self._column_effects(matrix, outcome, n_threads)
            else:
                answer[name] = getattr(outcome, name)
        if to_word or table.guesses:
            answer["warnings"] = guess_notices(table.guesses) + drift_notices(self.schema, to_word)
        return answer

    def outcome_of(
        self, matrix: Matrix, n_threads: int = 1, threshold: float | None = None, first_row: int = 0
    ) -> Outcome:
        """For rows that are features already."""
        threshold = self.summary.params.threshold if threshold is None else threshold
        return self.machines.predict(matrix, self.task, n_threads, threshold, first_row)

    def _matrix(self, table: Table, oddities: list[Oddity]) -> Matrix:
        return self.features.apply(table, oddities)

    @property
    def explains_by_rows(self) -> bool:
        """Whether an explanation lists support vectors, and not features."""
        return not self.machines.kernel.is_linear

    def _explain(self, table: Table, matrix: Matrix, outcome: Outcome, top: int) -> list[Explanation]:
        machines, mixes = self.machines, explain.machine_mixes(self.machines, outcome, matrix)
        if self.explains_by_rows:
            parts = explain.by_vectors(machines, self.support.rows, self.support_labels, matrix, mixes, top)
        else:
            parts = explain.by_features(self.features, machines, table, matrix, mixes, top)
        return explain.explanations(parts, outcome)

    @cached_property
    def effects(self) -> Effects:
        return Effects(self.features, self.machines, self.task, knows_means=not self.summary.is_foreign)

    def _column_effects(self, matrix: Matrix, outcome: Outcome, n_threads: int) -> list[ColumnEffects]:
        return self.effects.of(matrix, outcome, n_threads)

    @cached_property
    def support_labels(self) -> list[Any]:
        if not self.task.supervised:
            return [1] * len(self.support.rows)
        return nulled((self.class_array[self.support.targets] if self.classes else self.support.targets).tolist())

    @cached_property
    def is_bound(self) -> np.ndarray:
        """For each stored coefficient, whether its role is `bound` rather than `margin`."""
        # With squared slack no alpha has a bound, and every support vector violates the margin.
        violating = self.support.at_bound | (self.summary.params.loss == "squared_hinge")
        return np.asarray(violating & (self.summary.params.C != "inf"))

    def trace_steps(self, start: int, stop: int) -> list[TraceStep]:
        return [
            TraceStep(
                machine=machine, step=step, pair=(i, j), L=low, H=high, eta=eta, alphas=alphas, b=b, objective=value
            )
            for machine, step, i, j, low, high, eta, *alphas, b, value in self.trace[start:stop].tolist()
        ]


def nulled(cells: Sequence[Any]) -> list[Any]:
    return [cell if cell == cell else None for cell in cells]
