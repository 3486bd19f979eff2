"""`search: auto`: the default first, and then what tends to help most, for as long as `time_budget` lasts."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from svm_core.errors import InvalidSetting
from svm_core.fitting.problem import Problem
from svm_core.params import KERNELS_WITH_GAMMA, Params
from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import available_cores
from svm_core.selection.cross_validation import CrossValidation
from svm_core.selection.search import Candidate, Standings, expand
from svm_core.selection.shared import SharedRows
from svm_core.selection.splits import DEFAULT_FOLDS, Splits, make_splits
from svm_core.tasks.log_target import choose_target_scale

Grid = dict[str, list[Any]]

_C = [0.1, 1.0, 10.0, 100.0, 1000.0]
_LINEAR_C = [0.01, 0.1, 1.0, 10.0, 100.0]
_NU = [0.02, 0.05, 0.1, 0.2, 0.4]
_GAMMA_FACTORS = [1 / 16, 1 / 4, 1, 4, 16]
# Around what the data chose, which is close already.
_LEARNED_C_FACTORS = [1 / 8, 1 / 3, 3, 8]
_QUICK_ROWS = 256  # On so few, every step is taken even without a budget.
# In fits of the default on all rows: a fold, beside others; and a further part of the kernel.
_COST_OF_A_FOLD, _COST_OF_A_PART = 0.7, 0.7
_SHARE_OF_THE_LIMIT = 0.8  # Costs are only estimates, and a run that reaches `time_limit` fails.
_SHARE_OF_A_STEP = 0.4  # Of the progress that is left, since the number of steps is not known ahead.


class _OutOfTime(Exception):
    """Not an `SvmError`, which would pass for a cell that cannot be fitted."""


class Budget:
    """The time that is left, and what work will cost, by the fit of the default that took `unit` seconds."""

    def __init__(self, params: Params, *, rescores: bool) -> None:
        """If it `rescores`, the best settings go through the folds once more before the final fit."""
        most = _SHARE_OF_THE_LIMIT * (params.time_limit or math.inf)
        self.seconds = min(params.time_budget, most) if params.time_budget else math.inf
        self._started, self._rescores, self.unit = time.monotonic(), rescores, 0.0

    def spent(self) -> float:
        return time.monotonic() - self._started

    def fit(self, parts: int) -> float:
        return self.unit * (1 + _COST_OF_A_PART * (parts - 1))

    def scoring(self, n_folds: int, parts: int) -> float:
        return max(n_folds - 1, 1) * _COST_OF_A_FOLD * self.fit(parts)

    def spare(self, n_folds: int, parts: int) -> float:
        """Beside what follows the search."""
        return self.seconds - self.spent() - 1.2 * self.fit(parts) - self._rescores * self.scoring(n_folds, parts)

    def affords(self, n_folds: int, *parts: int) -> bool:
        """Scoring a kernel with each of these numbers of `parts`."""
        return sum(self.scoring(n_folds, each) for each in parts) < self.spare(n_folds, max(parts))


def affordable_splits(rows: SharedRows, params: Params, splits: Splits, budget: Budget) -> Splits | None:
    """The user's own; or as many folds as leave time to score the default and one rival."""
    if params.cv or params.validation or not isinstance(splits, Splits):  # An estimator's may be a list.
        return splits
    for count in range(DEFAULT_FOLDS, 1, -1):
        if budget.affords(count, 1, 1 + _can_add_parts(params)):
            with suppress(InvalidSetting):  # Fewer folds may leave one without a rare class.
                fewer = params.model_copy(update={"cv": count})
                return splits if count == DEFAULT_FOLDS else make_splits(rows.dataset, fewer)
    return splits if budget.affords(DEFAULT_FOLDS, 1, 1) else None


def search_automatically(
    rows: SharedRows, given: Params, default: Params, folds: CrossValidation, standings: Standings, budget: Budget
) -> None:
    """Each step changes the best settings so far. The first, which is the default, runs however long it takes.

    `folds` has the progress of one cell.
    """
    if not default.is_open_to_data and given.time_budget is None:
        candidates = expand(rows.dataset, given, _textbook_grid(rows, default))
        standings.run(folds.share(1 / len(candidates)), candidates)
        return
    steps = (
        _learned_steps(rows, given, default, standings, budget)
        if default.is_open_to_data
        else _textbook_steps(rows, default)
    )
    for number, grid in enumerate(steps):
        candidates = expand(rows.dataset, given, grid)
        step = folds.share(_SHARE_OF_A_STEP * (1 - _SHARE_OF_A_STEP) ** number / len(candidates))
        parts = candidates[0].params.kernel_parts
        if not number:
            standings.run(step, candidates)
        elif budget.affords(folds.count, parts):
            seconds = budget.spare(folds.count, max(parts, standings.best.params.kernel_parts))
            _run_for(seconds, standings, step, candidates)


def _run_for(seconds: float, standings: Standings, folds: CrossValidation, candidates: list[Candidate]) -> None:
    alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), folds.abandon, [_OutOfTime()])
    alarm.start()
    try:
        with suppress(_OutOfTime):
            standings.run(folds, candidates)
    finally:
        alarm.cancel()


def _can_add_parts(params: Params) -> bool:
    is_open = "kernel_parts" not in params.model_fields_set and params.is_open_to_data
    return is_open and params.column_weights == "learn" and not params.has_regions


def _learned_steps(
    rows: SharedRows, given: Params, default: Params, standings: Standings, budget: Budget
) -> Iterator[Grid]:
    """In the order of what they gained for their time, on many tables."""
    targets, adds_parts = rows.dataset.targets, _can_add_parts(default)

    def changed(**changes: list[Any]) -> Grid:
        return {name: [value] for name, value in standings.best.cell.items()} | changes

    yield {}
    if adds_parts:
        yield changed(kernel_parts=[2])
        if given.time_budget is None and len(targets.values) > _QUICK_ROWS:
            return
    may_log = default.scales_target and given.epsilon is None and targets.values[targets.weights > 0].min() > 0
    if may_log and given.target_scale == "auto":
        yield changed(target_scale=["linear" if choose_target_scale(targets, default) == "log" else "log"])
    for parts in (3, 4):
        if adds_parts and standings.best.params.kernel_parts == parts - 1:
            yield changed(kernel_parts=[parts])
    if given.column_weights == "auto" and default.column_weights == "learn" and not default.has_regions:
        yield changed(column_weights=["equal"], kernel_parts=[default.kernel_parts])
    best = standings.best.params
    if best.leaves_open("C") and not best.has_regions and budget.affords(3, best.kernel_parts):
        chosen = Problem.of(rows.encoded(best), targets, best, Monitor(), available_cores()).settled(best)
        yield changed(C=_times(float(chosen.C), _LEARNED_C_FACTORS))


def _times(value: float, factors: list[float]) -> list[float]:
    return [float(f"{value * factor:.3g}") for factor in factors]


def _textbook_steps(rows: SharedRows, default: Params) -> Iterator[Grid]:
    """The textbook grid, a gamma at a time."""
    grid = _textbook_grid(rows, default)
    yield {}
    yield from ([grid | {"gamma": [gamma]} for gamma in _by_distance(grid["gamma"])] if "gamma" in grid else [grid])


def _by_distance(gammas: list[float]) -> list[float]:
    return sorted(gammas, key=lambda gamma: round(abs(math.log(gamma / gammas[len(gammas) // 2]))))


def _textbook_grid(rows: SharedRows, params: Params) -> Grid:
    """Around the defaults, for the settings that the user left open."""
    grid, has_gamma = Grid(), params.kernel in KERNELS_WITH_GAMMA
    if params.formulation == "nu-SVC":
        grid["nu"] = sorted({*_NU, params.nu or 0})
    elif "C" not in params.model_fields_set:
        grid["C"] = _C if has_gamma else _LINEAR_C
    if has_gamma and params.gamma == "scale" and params.sigma is None:
        problem = Problem.of(rows.encoded(params), rows.dataset.targets, params, Monitor(), available_cores())
        grid["gamma"] = _times(problem.layout.kernel.gamma, _GAMMA_FACTORS)
    return grid
