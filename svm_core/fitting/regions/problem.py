"""A problem that is solved region by region."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.fitting.bundles import REPORT, Bundle, Bundler, by_vector, joined
from svm_core.fitting.fit import Fit, in_the_targets_units
from svm_core.fitting.problem import Problem
from svm_core.fitting.regions import calibration
from svm_core.fitting.regions.basis import Basis
from svm_core.fitting.regions.count import OVERLAP, check_count
from svm_core.fitting.regions.dividing import Division, divide
from svm_core.fitting.regions.local import LocalFit, LocalRows, Terms, fit_region
from svm_core.fitting.regions.trend import TrendFit, fit_trend
from svm_core.kernels.formulas import Kernel
from svm_core.model.regions import RegionalMachines, points_of
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.tasks import TASKS
from svm_core.tasks.regression import DEFAULT_EPSILON

# `Workers.map`, which lies in a higher layer.
Map = Callable[[Callable[..., Any], tuple[object, ...], Sequence[Any], Monitor, Callable[[int, Any], None]], None]

_SHARE_TO_LAY_OUT = 0.3  # Of the progress.


class _Layout(NamedTuple):
    kernel: Kernel
    trend: TrendFit | None
    division: Division  # Of the distinct rows.


class RegionalProblem:
    """What fits have in common when their settings differ only in C. `groups` are the features'."""

    def __init__(self, problem: Problem, groups: np.ndarray, params: Params) -> None:
        self._problem, self._groups, self._distinct = problem, groups, problem.layout.distinct
        self._sides = TASKS[params.task].sides(len(problem.targets.classes), params)
        unit = problem.target_unit
        self._epsilon = DEFAULT_EPSILON if params.epsilon is None else params.epsilon / unit
        self._layout: _Layout | None = None
        check_count(int(params.regions), len(self._distinct.rows), len(self._sides), problem.matrix.shape[1])

    def fit(self, params: Params, monitor: Monitor, spread: Map, n_threads: int) -> Fit:
        problem, laid_out = self._problem, monitor.part(_SHARE_TO_LAY_OUT)
        layout = self._layout = self._layout or self._lay_out(params, monitor)
        laid_out(1.0)
        folds = calibration.Folds.of(self._distinct, problem.targets, params.seed) if params.probability else None
        each = monitor.share((1 - _SHARE_TO_LAY_OUT) / (1 + (folds.count if folds else 0)))

        def without_fold(weights: np.ndarray) -> RegionalMachines:
            trend = layout.trend and self._fit_trend(weights, params, monitor)
            return self._solve(layout._replace(trend=trend), weights, params, each, spread)[0]

        sigmoids = folds.sigmoids(without_fold, problem.matrix, monitor, n_threads) if folds else None
        machines, whole, support, at_bound = self._solve(layout, self._distinct.weights, params, each, spread)
        class_weights = problem.targets.class_weights
        weighs = params.probability and np.ptp(class_weights)
        machines = replace(machines, sigmoids=sigmoids, class_weights=class_weights if weighs else None)
        reports, epsilon = self._reports(whole.reports, layout.trend), self._epsilon * problem.target_unit
        fit = Fit(machines, support, at_bound, "smo", reports, {}, self._distinct.rows, epsilon)
        return in_the_targets_units(fit, problem, params, monitor, n_threads) if problem.fits_logarithm else fit

    def _lay_out(self, params: Params, monitor: Monitor) -> _Layout:
        trend = self._fit_trend(self._distinct.weights, params, monitor) if params.additive is True else None
        kernel = self._problem.layout.kernel
        return _Layout(kernel, trend, divide(self._points(kernel), int(params.regions), OVERLAP, monitor))

    def _points(self, kernel: Kernel) -> Matrix:
        return points_of(kernel, self._problem.matrix[self._distinct.rows])

    def _outputs(self, places: np.ndarray) -> np.ndarray:
        """rows × outputs: what the trend is trained towards."""
        targets, n_classes = self._distinct.targets[places, None], len(self._problem.targets.classes)
        return np.where(targets == np.arange(n_classes == 2, n_classes), 1.0, -1.0) if n_classes else targets

    def _class_weights(self, places: np.ndarray) -> np.ndarray:
        targets = self._problem.targets
        return targets.class_weights[self._distinct.targets[places]] if targets.classes else np.ones(len(places))

    def _fit_trend(self, weights: np.ndarray, params: Params, monitor: Monitor) -> TrendFit:
        problem, places = self._problem, np.flatnonzero(weights)
        rows, outputs, weights = self._distinct.rows[places], self._outputs(places), weights[places]
        weighted = weights * self._class_weights(places)
        # Whole weights count rows. Others, like those of the classes, only say which rows matter more.
        weighted *= (weights.sum() if (weights % 1 == 0).all() else len(weights)) / weighted.sum()
        basis, epsilon = Basis.of(problem.matrix, rows, outputs, self._groups), self._epsilon
        return fit_trend(
            basis,
            problem.matrix,
            rows,
            outputs,
            weighted,
            None if problem.targets.classes else epsilon,
            params.tol,
            monitor,
        )

    def _solve(
        self, layout: _Layout, weights: np.ndarray, params: Params, monitor: Monitor, spread: Map
    ) -> tuple[RegionalMachines, Bundle, np.ndarray, np.ndarray]:
        """With the local SVMs' bundle, the support vectors' rows, and which coefficients are at a bound."""
        problem, (kernel, trend, (partition, members)), count = self._problem, layout, len(self._sides)
        bundler, bundles = Bundler(problem, params), list[Bundle]()

        def places_of(region: int) -> np.ndarray:
            return np.asarray(members[region][weights[members[region]] > 0])

        def local_rows(region: int) -> LocalRows:
            rows = problem.matrix[self._distinct.rows[places := places_of(region)]]
            offsets = trend.trend.values(rows) if trend else np.zeros((len(places), 1))
            costs = float(params.C) * self._class_weights(places)
            return LocalRows(points_of(kernel, rows), self._distinct.targets[places], weights[places], costs, offsets)

        def receive(region: int, found: LocalFit) -> None:
            alphas = found.alphas._replace(rows=places_of(region)[found.alphas.rows])
            bundles.append(bundler.of_alphas(region * count + np.arange(count), found.reports, None, alphas))

        local = params if problem.targets.classes else params.model_copy(update={"epsilon": self._epsilon})
        terms = Terms(local, replace(kernel, embedding=None), len(problem.targets.classes))
        spread(fit_region, (terms,), _OnDemand(local_rows, len(members)), monitor, receive)
        whole, unit = joined(bundles), problem.target_unit
        bundles.clear()
        support, coefficients, at_bound = by_vector(whole, problem.matrix.shape[0])
        coefficients.data *= unit
        machines = RegionalMachines(
            kernel,
            np.zeros(problem.matrix.shape[1]),
            problem.matrix[support],
            coefficients,
            np.full(count, problem.target_mean),
            self._sides,
            partition=partition,
            local_b=whole.reports["b"].reshape(-1, count) * unit,
            trend=trend and replace(trend.trend, w=trend.trend.w * unit, b=trend.trend.b * unit),
        )
        return machines, whole, support, at_bound

    def _reports(self, local: np.ndarray, trend: TrendFit | None) -> np.ndarray:
        """Each machine's, over its local SVMs. The trend's count with the first."""
        reports, local = np.zeros(len(self._sides), REPORT), local.reshape(-1, len(self._sides))
        for field, combine in (("gap", np.maximum), ("objective", np.add), ("steps", np.add)):
            reports[field] = combine.reduce(local[field])
            if trend:
                reports[field][0] = combine.reduce(trend.reports[field], initial=reports[field][0])
        return reports


class _OnDemand(Sequence[LocalRows]):
    """The regions' rows are copies, so each is made only when its task is about to run or to be sent."""

    def __init__(self, make: Callable[[int], LocalRows], count: int) -> None:
        self._make, self._numbers = make, range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: Any) -> Any:
        return self._make(self._numbers[number])
