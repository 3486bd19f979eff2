"""What reading, fitting, predicting, scoring and drawing ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from svm_core.data.columns.schema import Schema
from svm_core.data.labelled import LabelledRows
from svm_core.data.targets import Targets
from svm_core.params import Params, TaskName
from svm_core.solvers.certificate import Solution
from svm_core.solvers.dual import Dual
from svm_core.tasks.outcome import Outcome
from svm_core.tasks.scores import Scores

Radius = Callable[[], float]  # Measures a machine's rows in the kernel's space.


class Task(ABC):
    name: ClassVar[TaskName]
    supervised: ClassVar[bool] = True  # Whether training reads labels.
    has_classes: ClassVar[bool] = False  # Whether labels are names, which are read as text and numbered.
    continuous: ClassVar[bool] = False  # Whether predictions are measurements, in the target's units.
    headline: ClassVar[str]  # The metric that every report has.
    smooth_metric: ClassVar[str]  # One that moves with every decision value.
    plots: ClassVar[tuple[str, ...]]  # Beside those that any model may have.
    roles: ClassVar[tuple[str, str]]  # In a legend: where a free support vector lies, and a bound one.
    directions: ClassVar[tuple[str, str]]  # What a negative and a positive weight do. {} is a class.

    @abstractmethod
    def training_targets(self, rows: LabelledRows, params: Params) -> tuple[LabelledRows, Targets]:
        """The rows that are kept, and what to train them towards."""

    @abstractmethod
    def scoring_targets(
        self, rows: LabelledRows, schema: Schema, classes: Sequence[Any]
    ) -> tuple[LabelledRows, np.ndarray]:
        """The rows that are kept, and their labels in the terms of a training set's `schema` and `classes`."""

    def strata(self, values: np.ndarray) -> np.ndarray:
        """A split deals the rows of each stratum evenly."""
        return values

    def sides(self, n_classes: int, params: Params) -> np.ndarray:
        """machines × 2: the negative and the positive class of each machine. -1 is "the rest", or no class."""
        return np.array([[-1, -1]])

    @abstractmethod
    def dual(self, rows: np.ndarray, values: np.ndarray, bounds: np.ndarray, params: Params, radius: Radius) -> Dual:
        """One machine's problem. `values` are its rows' targets or signs, and `bounds` their cost × weight."""

    def read_off(self, dual: Dual, solution: Solution, params: Params) -> tuple[np.ndarray, float, float]:
        """A coefficient for each row, b, and the half-width of a tube."""
        return solution.beta, sum(solution.levels) / len(solution.levels), 0.0

    @abstractmethod
    def decide(self, decision_values: np.ndarray, chances: np.ndarray | None) -> np.ndarray:
        """Each row's prediction. `chances` are its probabilities, if it has any, times the class weights."""

    @abstractmethod
    def shortfalls(self, values: np.ndarray, signs: np.ndarray, targets: np.ndarray, epsilon: float) -> np.ndarray:
        """How far support vectors with these decision values miss the margin. Above 0, this is their slack."""

    @abstractmethod
    def metrics(self, truth: Targets, predicted: np.ndarray) -> Scores:
        """The few that predictions alone give, as on the training rows."""

    @abstractmethod
    def measure(self, truth: Targets, outcome: Outcome) -> Scores:
        """Every metric."""

    def report(self, truth: Targets, outcome: Outcome) -> Scores:
        """Every metric, and how many rows count."""
        return Scores(self.measure(truth, outcome), n_rows=int(np.count_nonzero(truth.weights)))

    def metric(self, params: Params) -> str:
        """What a search optimises."""
        return self.headline if params.metric == "auto" else params.metric
