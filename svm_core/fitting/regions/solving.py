"""Fit the trend and the local SVMs to a problem's distinct rows, with any weights."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svm_core.fitting.bundles import Bundle, Bundler, by_vector, joined
from svm_core.fitting.learning.wild_targets import tamed
from svm_core.fitting.problem import Problem
from svm_core.fitting.regions.basis import Basis
from svm_core.fitting.regions.dividing import Division, divide
from svm_core.fitting.regions.local import LocalFit, LocalRows, Terms, fit_region
from svm_core.fitting.regions.trend import TrendFit, fit_trend
from svm_core.kernels.formulas import Kernel
from svm_core.model.regions import RegionalMachines, embedder
from svm_core.model.trend import Trend
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.tasks import TASKS
from svm_core.tasks.regression import DEFAULT_EPSILON

# `Workers.map`, which lies in a higher layer.
Spread = Callable[[Callable[..., Any], tuple[object, ...], Sequence[Any], Monitor, Callable[[int, Any], None]], None]


class Solved(NamedTuple):
    machines: RegionalMachines
    reports: np.ndarray  # regions × machines.
    support: np.ndarray
    at_bound: np.ndarray


class Solver:
    """`weights` have an entry for each distinct row, and 0 leaves it out. `groups` are the features'."""

    def __init__(self, problem: Problem, groups: np.ndarray, spread: Spread) -> None:
        self.problem, self.groups, self.distinct, self._spread = problem, groups, problem.layout.distinct, spread

    @property
    def tamed(self) -> "Solver":
        """For a regression without its few wild targets, if it has any. Squared slack would chase them."""
        other = copy(self)
        if not self.problem.targets.classes:
            other.distinct = replace(self.distinct, targets=tamed(self.distinct.targets))
        return other

    def epsilon(self, params: Params) -> float:
        """In the units of the problem's target."""
        return DEFAULT_EPSILON if params.epsilon is None else params.epsilon / self.problem.target_unit

    def class_weights(self, places: np.ndarray) -> np.ndarray:
        targets = self.problem.targets
        return targets.class_weights[self.distinct.targets[places]] if targets.classes else np.ones(len(places))

    def trend(self, weights: np.ndarray, epsilon: float, tol: float, monitor: Monitor) -> TrendFit:
        matrix, n_classes, places = self.problem.matrix, len(self.problem.targets.classes), np.flatnonzero(weights)
        rows, outputs, weights = self.distinct.rows[places], self.distinct.targets[places, None], weights[places]
        if n_classes:
            outputs = np.where(outputs == np.arange(n_classes == 2, n_classes), 1.0, -1.0)
        weighted = weights * self.class_weights(places)
        # Whole weights count rows. Others, like those of the classes, only say which rows matter more.
        weighted *= (weights.sum() if (weights % 1 == 0).all() else len(weights)) / weighted.sum()
        basis = Basis.of(matrix, rows, outputs, self.groups)
        return fit_trend(basis, matrix, rows, outputs, weighted, None if n_classes else epsilon, tol, monitor)

    def division(self, kernel: Kernel, weights: np.ndarray, count: int, overlap: float, monitor: Monitor) -> Division:
        places = np.flatnonzero(weights).astype(np.int32)
        rows, matrix, embed = self.distinct.rows[places], self.problem.matrix, embedder(kernel)
        partition, members = divide(lambda some: embed(matrix[rows[some]]), len(rows), count, overlap, monitor)
        return Division(partition, [places[own] for own in members])

    def solve(
        self,
        kernel: Kernel,
        trend: Trend | None,
        division: Division,
        weights: np.ndarray,
        params: Params,
        monitor: Monitor,
    ) -> Solved:
        """The machines are in the user's units, but for a logarithm."""
        problem, unit = self.problem, self.problem.target_unit
        sides = TASKS[params.task].sides(len(problem.targets.classes), params)
        whole = joined(self._bundles(kernel, trend, division.members, weights, params, monitor))
        support, coefficients, at_bound = by_vector(whole, problem.matrix.shape[0])
        coefficients.data *= unit
        reports = whole.reports.reshape(-1, len(sides))
        del whole  # Before the vectors are copied.
        machines = RegionalMachines(
            kernel,
            np.zeros(problem.matrix.shape[1]),
            problem.matrix[support],
            coefficients,
            np.full(len(sides), problem.target_mean),
            sides,
            partition=division.partition,
            local_b=reports["b"] * unit,
            trend=trend and replace(trend, w=trend.w * unit, b=trend.b * unit),
        )
        return Solved(machines, reports, support, at_bound)

    def _bundles(
        self,
        kernel: Kernel,
        trend: Trend | None,
        members: list[np.ndarray],
        weights: np.ndarray,
        params: Params,
        monitor: Monitor,
    ) -> list[Bundle]:
        """One for each region, whose task gets only that region's rows."""
        bundler, bundles, classes = Bundler(self.problem, params), list[Bundle](), self.problem.targets.classes
        embed = embedder(kernel)

        def places_of(region: int) -> np.ndarray:
            return np.asarray(members[region][weights[members[region]] > 0])

        def local_rows(region: int) -> LocalRows:
            rows = self.problem.matrix[self.distinct.rows[places := places_of(region)]]
            offsets = trend.values(rows) if trend else np.zeros((len(places), 1))
            costs = float(params.C) * self.class_weights(places)
            return LocalRows(embed(rows), self.distinct.targets[places], weights[places], costs, offsets)

        def receive(region: int, found: LocalFit) -> None:
            alphas, count = found.alphas._replace(rows=places_of(region)[found.alphas.rows]), len(found.reports)
            bundles.append(bundler.of_alphas(region * count + np.arange(count), found.reports, None, alphas))

        local = params if classes else params.model_copy(update={"epsilon": self.epsilon(params)})
        terms = Terms(local, replace(kernel, embedding=None), len(classes))
        self._spread(fit_region, (terms,), _OnDemand(local_rows, len(members)), monitor, receive)
        return bundles


class _OnDemand(Sequence[LocalRows]):
    """The regions' rows are copies, so each is made only when its task is about to run or to be sent."""

    def __init__(self, make: Callable[[int], LocalRows], count: int) -> None:
        self._make, self._numbers = make, range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: Any) -> Any:
        return self._make(self._numbers[number])
