"""A problem that is solved region by region: its kernel, then its trend and its regions, then the local SVMs."""

from dataclasses import replace

import numpy as np

from svm_core.features.pipeline import Features
from svm_core.fitting.bundles import REPORT
from svm_core.fitting.fit import Fit, in_the_targets_units
from svm_core.fitting.problem import Problem
from svm_core.fitting.regions.calibration import Folds
from svm_core.fitting.regions.choosing import choose_kernel
from svm_core.fitting.regions.count import overlap_for, settled_count
from svm_core.fitting.regions.solving import Solver, Spread
from svm_core.fitting.regions.trend import TrendFit
from svm_core.model.regions import RegionalMachines
from svm_core.params import Params
from svm_core.runtime.progress import Monitor

SHARE_TO_PREPARE = 0.4  # Of a fit's progress.


class RegionalProblem:
    """What fits have in common when their settings differ only in C. It settles `problem.layout`."""

    def __init__(
        self, problem: Problem, features: Features, params: Params, monitor: Monitor, spread: Spread, n_threads: int
    ) -> None:
        self._problem, self._n_threads, self._solver = problem, n_threads, Solver(problem, features.groups, spread)
        weights = problem.layout.distinct.weights
        count = settled_count(params, len(weights), len(problem.targets.classes), problem.matrix.shape[1])
        choose_kernel(self._solver, features, params, monitor.share(SHARE_TO_PREPARE), n_threads)
        self._trend = self._fit_trend(weights, problem.settled(params), monitor)
        overlap = overlap_for(len(weights))
        self._division = self._solver.division(problem.layout.kernel, weights, count, overlap, monitor)

    def fit(self, params: Params, monitor: Monitor) -> Fit:
        problem, params, solver = self._problem, self._problem.settled(params), self._solver
        distinct, kernel, class_weights = problem.layout.distinct, problem.layout.kernel, problem.targets.class_weights
        folds = Folds.of(distinct, problem.targets, params.seed) if params.probability else None
        each = monitor.share((1 - SHARE_TO_PREPARE) / (1 + (folds.n_used if folds else 0)))

        def without_fold(weights: np.ndarray) -> RegionalMachines:
            trend = self._fit_trend(weights, params, monitor)
            return solver.solve(kernel, trend and trend.trend, self._division, weights, params, each).machines

        sigmoids = folds.sigmoids(without_fold, problem.matrix, monitor, self._n_threads) if folds else None
        found = solver.solve(kernel, self._trend and self._trend.trend, self._division, distinct.weights, params, each)
        weighs = params.probability and np.ptp(class_weights)
        machines = replace(found.machines, sigmoids=sigmoids, class_weights=class_weights if weighs else None)
        reports, epsilon = self._reports(found.reports), solver.epsilon(params) * problem.target_unit
        fit = Fit(
            machines, found.support, found.at_bound, "smo", reports, {}, distinct.rows, epsilon, C=float(params.C)
        )
        return in_the_targets_units(fit, problem, params, monitor, self._n_threads) if problem.fits_logarithm else fit

    def _fit_trend(self, weights: np.ndarray, params: Params, monitor: Monitor) -> TrendFit | None:
        if params.additive is not True:
            return None
        return self._solver.tamed.trend(weights, self._solver.epsilon(params), params.tol, monitor)

    def _reports(self, local: np.ndarray) -> np.ndarray:
        """Each machine's, over its local SVMs. The trend's count with the first."""
        reports = np.zeros(local.shape[1], REPORT)
        for field, combine in (("gap", np.maximum), ("objective", np.add), ("steps", np.add)):
            reports[field] = combine.reduce(local[field])
            if self._trend:
                reports[field][0] = combine.reduce(self._trend.reports[field], initial=reports[field][0])
        return reports
