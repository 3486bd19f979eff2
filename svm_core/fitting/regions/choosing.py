"""The kernel and the settings of a model with regions, as far as they are left to the data.

Kernels are learned on neighbourhoods of a sample's rows. Quick fits to that sample, scored on other rows, then
choose among them, and settle C and whether a trend helps.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix, as_dense, column_variances, sample_of
from svm_core.features.pipeline import Features
from svm_core.fitting.calibration import FOLDS, hold_out, kept_weights
from svm_core.fitting.learning.choice import Choice, given_weights, settings_for
from svm_core.fitting.learning.descent import Learned, learn
from svm_core.fitting.learning.examples import Examples
from svm_core.fitting.learning.family import Family, Recipe
from svm_core.fitting.regions.calibration import own_values
from svm_core.fitting.regions.dividing import Division
from svm_core.fitting.regions.solving import Solver
from svm_core.kernels.formulas import Kernel
from svm_core.model.trend import Trend
from svm_core.params import Params
from svm_core.runtime.progress import Monitor

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 120_000, 12_000_000, 20_000  # Of the sample.
_ROWS_PER_STEP, _STEPS = 800, (60, 120)
_TRIAL_ROWS, _TRIAL_OVERLAP, _TRIAL_TOL = 1000, 0.3, 0.02
_C_FACTOR, _STAGE_SHARE = 3.0, 0.25
_LEAST_SLOPE = 0.01  # Of the median squared slope: a column without an effect of its own may still interact.
_STEEP = 2.0  # Times the median slope. A steeper column starts heavy, and does not make the others light.
_MOST_CLASSES = 50  # With more, a trend takes too long to be tried unasked.


class _Candidate(NamedTuple):
    learned: Learned
    learns_weights: bool
    additive: bool
    C_factor: float = 1.0

    def settings(self, loss: str) -> dict[str, Any]:
        found = settings_for(self.learned, loss, learns_weights=self.learns_weights, additive=self.additive)
        return found | {"C": found["C"] * self.C_factor}


def choose_kernel(solver: Solver, features: Features, params: Params, monitor: Monitor, n_threads: int) -> None:
    """For the solver's problem. Given the settings that it chose, it finds the same kernel again."""
    if params.column_weights != "learn" and not params.is_open_to_data:
        monitor.part(1)(1.0)
        return
    trials = _Trials(solver.tamed, params, monitor, n_threads, given_weights(features, params))
    best = trials.best()
    monitor.part(trials.unspent)(1.0)
    solver.problem.adopt(Choice(best.learned.embedding, best.settings(params.loss)), params)


class _Trials:
    def __init__(
        self, solver: Solver, params: Params, monitor: Monitor, n_threads: int, given: np.ndarray | None
    ) -> None:
        self._solver, self._params, self._monitor, self._n_threads = solver, params, monitor, n_threads
        self.unspent = 1.0
        self._given, self._divisions = given, dict[int, Division]()
        self._weights, self._held_back = _samples(solver, params.seed)
        self._tol = _TRIAL_TOL * (1.0 if solver.problem.targets.classes else float(solver.distinct.targets.std()) or 1)

    def best(self) -> _Candidate:
        candidates, tunes_C = self._candidates(), self._params.leaves_open("C")
        if len(candidates) == 1 and not tunes_C:
            return candidates[0]
        losses = list(map(self._loss, candidates))
        best = candidates[int(np.argmin(losses))]
        others = (best._replace(C_factor=factor) for factor in (1 / _C_FACTOR, _C_FACTOR) if tunes_C)
        return next((other for other in others if self._loss(other) < min(losses)), best)

    def _candidates(self) -> list[_Candidate]:
        params, n_classes = self._params, len(self._solver.problem.targets.classes)
        is_open = params.additive == "auto" and n_classes <= _MOST_CLASSES
        additives = [False, True] if is_open else [params.additive is True]
        learnings = [False, True] if params.column_weights == "auto" else [params.column_weights == "learn"]
        candidates = []
        for learns in learnings:
            learned = self._learn(self._examples, learns, self._given)
            candidates += [_Candidate(learned, learns, additive) for additive in additives]
        if additives[-1]:
            # Steps cannot find their way to a column whose single values matter, but the trend is steep along it.
            matrix, learns = self._examples.matrix, learnings[-1]
            offsets = self._trend.values(matrix)
            left = replace(self._examples, offsets=np.clip((offsets + 1) / 2, 0, 1) if n_classes else offsets)
            start = _steepness(self._trend, matrix, self._solver.groups) if learns else self._given
            candidates.append(_Candidate(self._learn(left, learns, start), learns, True))
        return candidates

    def _next_stage(self) -> Monitor:
        """How many stages there will be is not known, so each takes a share of the progress that is left."""
        share, self.unspent = self.unspent * _STAGE_SHARE, self.unspent * (1 - _STAGE_SHARE)
        return self._monitor.share(share)

    @cached_property
    def _examples(self) -> Examples:
        seen, problem = replace(self._solver.distinct, weights=self._weights), self._solver.problem
        return Examples.of(problem.matrix, seen.take(np.flatnonzero(self._weights)), len(problem.targets.classes))

    @cached_property
    def _trend(self) -> Trend:
        return self._solver.trend(self._weights, 0.0, self._tol, self._monitor).trend

    def _learn(self, examples: Examples, learns_weights: bool, start: np.ndarray | None) -> Learned:
        heaviest = _STEEP if start is not self._given else math.inf
        recipe = Recipe(learns_weights, additive=False, weights=start, heaviest=heaviest, is_local=True)
        steps = int(np.clip(len(examples) // _ROWS_PER_STEP, *_STEPS)) if learns_weights else 0
        family, report = Family(examples, self._solver.groups, recipe), self._next_stage().part(1)
        return learn(family, self._params.seed, report, self._n_threads, steps=steps)

    def _loss(self, candidate: _Candidate) -> float:
        """The squared slack of the rows that were held back."""
        solver, learned, held_back = self._solver, candidate.learned, np.flatnonzero(self._held_back)
        problem, distinct, quick = (
            solver.problem,
            solver.distinct,
            {"tol": self._tol, "max_iter": None, "loss": "squared_hinge"},
        )
        params = self._params.model_copy(update=problem.in_target_units(candidate.settings("squared_hinge")) | quick)
        kernel = Kernel("matern", learned.gamma, embedding=learned.embedding)
        if id(learned) not in self._divisions:
            count = math.ceil(np.count_nonzero(self._weights) / _TRIAL_ROWS)
            self._divisions[id(learned)] = solver.division(kernel, self._weights, count, _TRIAL_OVERLAP, self._monitor)
        trend = self._trend if candidate.additive else None
        found = solver.solve(kernel, trend, self._divisions[id(learned)], self._weights, params, self._next_stage())
        weights, targets = self._held_back[held_back] * solver.class_weights(held_back), distinct.targets[held_back]
        rows = problem.matrix[distinct.rows[held_back]]
        if not problem.targets.classes:
            values = (found.machines.values(rows, self._n_threads)[:, 0] - problem.target_mean) / problem.target_unit
            return float(weights @ (values - targets) ** 2)
        places, _, values, is_positive = own_values(found.machines, rows, targets, self._monitor, self._n_threads)
        return float(weights[places] @ np.maximum(1 - np.where(is_positive, values, -values), 0) ** 2)


def _samples(solver: Solver, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each distinct row, the weight to learn from, and that to hold back. A rare class keeps more of its rows."""
    matrix, distinct, targets = solver.problem.matrix, solver.distinct, solver.problem.targets
    most = min(_MOST_ROWS, max(_FEWEST_ROWS, _MOST_CELLS * matrix.shape[0] // max(matrix.size, 1)))
    turns = np.random.default_rng(seed).exponential(size=len(distinct.rows))
    if targets.classes:
        turns *= np.sqrt(np.bincount(distinct.targets))[distinct.targets]
    chosen = np.sort(np.argsort(turns)[:most])
    strata = targets if targets.classes else replace(targets, values=np.zeros(len(targets.values), np.uint8))
    held, (seen, held_back) = hold_out(distinct.take(chosen), strata, seed), np.zeros((2, len(turns)))
    seen[chosen], held_back[chosen] = kept_weights(held, FOLDS - 1), held[-1]
    return (seen, held_back) if seen.any() else (held_back, seen)


def _steepness(trend: Trend, matrix: Matrix, groups: np.ndarray) -> np.ndarray:
    """For each group of columns, the root of the trend's mean squared slope along it."""
    sample, curves, width = matrix[sample_of(np.arange(matrix.shape[0]), 4096)], trend.curves, matrix.shape[1]
    squares, cells = (trend.w[:width] ** 2).mean(axis=1), as_dense(sample[:, curves.columns]).T
    for column, own, start, stop in zip(curves.columns, cells, curves.starts, curves.starts[1:], strict=False):
        knots, heights = curves.knots[start:stop], trend.w[width + start : width + stop]
        steps = np.clip(np.searchsorted(knots, own), 1, len(knots) - 1) - 1
        squares[column] = np.mean((np.diff(heights, axis=0) / np.diff(knots)[:, None])[steps] ** 2)
    variances = np.maximum(column_variances(sample), 1e-100)
    squares = np.bincount(groups, squares * variances) / np.bincount(groups, variances)
    usual = np.median(squares[squares > 0]) if squares.any() else 1.0
    return np.asarray(np.sqrt(squares / usual + _LEAST_SLOPE))
