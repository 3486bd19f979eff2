"""A trained model: its features, its machines, and what the fit reported."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svm_core.errors import InvalidSetting
from svm_core.features.scaling import Scaling
from svm_core.features.spectrum import Spectrum
from svm_core.machines import Machines, Outcome
from svm_core.summary import Summary, SupportVector, TraceStep
from svm_core.table import Table


@dataclass(frozen=True)
class SupportSet:
    """The training rows that a model keeps."""

    rows: np.ndarray
    table: Table  # As they were given.
    targets: np.ndarray
    at_bound: np.ndarray  # For each of the machines' stored coefficients.


@dataclass(frozen=True)
class Model:
    summary: Summary
    features: Scaling | Spectrum
    machines: Machines
    support: SupportSet
    trace: np.ndarray  # A row for each recorded step: its machine, then the fields of `certificate.TRACE`.

    @property
    def work_per_row(self) -> int:
        return self.machines.work_per_row

    @property
    def nbytes(self) -> int:
        """About how much memory the model takes once it has predicted."""
        cells = self.machines.vectors.size
        return int(32 * cells + 16 * self.machines.coefficients.nnz + 600 * len(self.machines.b) + 50_000)

    @cached_property
    def _classes(self) -> np.ndarray:
        return np.array(self.summary.classes, dtype=object)

    @property
    def text_columns(self) -> set[str]:
        return set()

    def outcome(self, table: Table, n_threads: int = 1, threshold: float | None = None) -> Outcome:
        if threshold is None and isinstance(self.summary.params.get("threshold"), float):
            threshold = self.summary.params["threshold"]
        return self.machines.predict(self.features.apply(table), self.summary.task, n_threads)

    def predict(
        self,
        table: Table,
        include: Collection[str] = (),
        n_threads: int = 1,
        *,
        threshold: float | None = None,
        top: int = 10,
    ) -> dict[str, Any]:
        task, calibrated = self.summary.task, self.machines.sigmoids is not None
        if "probabilities" in include and not calibrated:
            raise InvalidSetting(
                "include asks for 'probabilities', but this model has none. Train a classifier with probability true."
            )
        outcome = self.outcome(table, n_threads, threshold)
        labels = self._classes[outcome.predictions] if task == "classification" else outcome.predictions
        answer: dict[str, Any] = {"predictions": labels.tolist()}
        if task == "classification":
            answer["classes"] = self.summary.classes
        return answer | {name: getattr(outcome, name) for name in include}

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
        roles = np.full(signs.shape, None)
        entries = slice(*machines.coefficients.indptr[[page.start, page.stop]])
        # With squared slack no alpha has a bound, and every support vector violates the margin.
        violating = support.at_bound[entries] | (self.summary.params["loss"] == "squared_hinge")
        roles[signs != 0] = np.where(violating & (self.summary.params["C"] != "inf"), "bound", "margin")
        slacks = np.where(signs != 0, np.where(roles == "bound", np.maximum(shortfalls, 0), 0.0), None)
        labels = {"classification": self._classes.take, "regression": np.array, "novelty": np.ones_like}[task]
        columns = {
            "row": support.rows[page],
            "label": labels(support.targets[page]),
            "vector": (
                support.table.cells[0] if isinstance(support.table.cells, tuple) else support.table.cells
            )[page],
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
                machine=machine,
                step=step,
                pair=(i, j),
                L=low,
                H=high,
                eta=eta,
                alphas=alphas,
                b=b,
                objective=value,
            )
            for machine, step, i, j, low, high, eta, *alphas, b, value in self.trace[start:stop].tolist()
        ]
