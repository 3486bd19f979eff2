"""Train with everything that the settings ask for: a search, validation and a fitted threshold, then the final fit."""

from dataclasses import dataclass, replace
from typing import Self

from svm_core.data.targets import Targets
from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting
from svm_core.model.summary import Notice, Summary
from svm_core.model.trained import TrainedModel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor, Report
from svm_core.runtime.threads import available_cores, serial_blas
from svm_core.selection import scoring
from svm_core.selection.auto_search import Budget, affordable_splits, search_automatically
from svm_core.selection.cross_validation import CrossValidation
from svm_core.selection.final import Final, fit_final
from svm_core.selection.search import Candidate, Standings, expand
from svm_core.selection.shared import SharedRows
from svm_core.selection.splits import Splits, make_splits
from svm_core.selection.workers import Threads, Workers
from svm_core.tasks.outcome import Outcome

_SHARE_OF_THE_DEFAULT, _CELLS_OF_AUTO = 0.1, 4  # For the progress.


def train(
    dataset: Dataset,
    params: Params,
    *,
    validation: Dataset | None = None,
    on_progress: Report | None = None,
    n_threads: int | None = None,
    workers: Workers | None = None,
) -> TrainedModel:
    """The model of the best settings, trained on all of `dataset`.

    All solving is done by `workers`, or else by `n_threads` threads of this process.
    `on_progress` is called often, from any thread, with a number from 0 to 1. It cancels by raising.
    """
    return Plan.checked(dataset, params, validation).run(on_progress, workers, n_threads)


@dataclass(frozen=True)
class Plan:
    """`train` in two halves, for a caller that must refuse at once and train later."""

    dataset: Dataset
    params: Params
    validation: Dataset | None
    splits: Splits | None
    candidates: list[Candidate]  # Just one, unless the settings spell out a grid.

    @classmethod
    def checked(cls, dataset: Dataset, params: Params, validation: Dataset | None = None) -> Self:
        """Refuses what can be refused without training."""
        if params.threshold is not None and (count := len(dataset.classes)) != 2:
            raise InvalidSetting(f"threshold is for two classes, but the labels hold {count}. Remove it.")
        candidates = expand(dataset, params, params.search if isinstance(params.search, dict) else {})
        holds_out = params.cv or params.validation or (_tunes(params) and not validation)
        return cls(dataset, params, validation, make_splits(dataset, params) if holds_out else None, candidates)

    def run(
        self, on_progress: Report | None = None, workers: Workers | None = None, n_threads: int | None = None
    ) -> TrainedModel:
        rows, monitor = SharedRows(self.dataset, self.validation), Monitor(on_progress, self.params.time_limit)
        workers, params = workers or Threads(n_threads or available_cores()), self.candidates[0].params
        with serial_blas():
            if not self.splits and not _tunes(self.params):
                return self._reported(fit_final(rows, params, monitor, workers))
            budget = Budget(self.params, rescores=self._defers_calibration)
            return (self._within_budget if self.params.time_budget else self._scored)(rows, budget, monitor, workers)

    @property
    def _defers_calibration(self) -> bool:
        """Calibrating costs five more fits and keeps the ranking, so a search leaves it to the best cell."""
        return bool(self.params.search) and self.params.probability and not isinstance(self.params.threshold, float)

    def _within_budget(self, rows: SharedRows, budget: Budget, monitor: Monitor, workers: Workers) -> TrainedModel:
        """The default comes first, so that there is a model whenever the time runs out, and a measure of cost."""
        params, needs_folds = self.candidates[0].params, _fits_threshold(self.params)
        plain = params.model_copy(update={"threshold": None}) if needs_folds else params
        default = fit_final(rows, plain, monitor.share(_SHARE_OF_THE_DEFAULT), workers)
        budget.unit, monitor = budget.spent(), monitor.share(1 - _SHARE_OF_THE_DEFAULT)
        splits = affordable_splits(rows, params, self.splits, budget) if self.splits else None
        if splits or (not self.splits and budget.affords(1, 1, 1)):
            return replace(self, splits=splits)._scored(
                rows, budget, monitor, workers, None if needs_folds else default
            )
        if not needs_folds:
            return _unsearched(self._reported(default), budget)
        without_search = replace(self, params=self.params.model_copy(update={"search": None}))
        return _unsearched(without_search._scored(rows, budget, monitor, workers), budget)

    def _scored(
        self, rows: SharedRows, budget: Budget, monitor: Monitor, workers: Workers, default: Final | None = None
    ) -> TrainedModel:
        """Score on held-out rows, search and fit a threshold, as asked; then train, unless the `default` will do."""
        params, defers = self.candidates[0].params, self._defers_calibration
        n_cells = _CELLS_OF_AUTO if self.params.search == "auto" else len(self.candidates)
        monitor = monitor.share(1 / ((len(self.splits or ()) or 1) * (n_cells + defers) + 1))
        folds, standings = CrossValidation(rows, self.splits, monitor, workers), None
        if self.params.search:
            standings = self._search(rows, folds, budget, uncalibrated=defers)
            default, params = None if standings.best.cell else default, standings.best.params
        outcome = folds.outcome(params) if standings is None or defers else standings.outcome
        outcome, threshold = scoring.thresholded(params, outcome, folds.truth)
        final = default or fit_final(rows, params.model_copy(update={"threshold": threshold}), monitor, workers)
        return self._reported(final, (folds.truth, outcome), standings)

    def _search(self, rows: SharedRows, folds: CrossValidation, budget: Budget, *, uncalibrated: bool) -> Standings:
        first, task, is_auto = self.candidates[0].params, self.dataset.task, self.params.search == "auto"
        # Learned kernels differ by less than one wrong label shows.
        is_smooth = is_auto and first.is_open_to_data and first.metric == "auto"
        standings = Standings(task.smooth_metric if is_smooth else task.metric(first), uncalibrated=uncalibrated)
        if is_auto:
            search_automatically(rows, self.params, first, folds.share(_CELLS_OF_AUTO), standings, budget)
        else:
            standings.run(folds, self.candidates)
        return standings

    def _reported(
        self, final: Final, held_out: tuple[Targets, Outcome] | None = None, standings: Standings | None = None
    ) -> TrainedModel:
        """The model, with its scores on the validation rows or else on the `held_out` ones."""
        model, validated = final
        if self.validation and validated:
            held_out = self.validation.targets, validated
        if held_out is None:
            return model
        metrics = model.summary.metrics | {"validation": model.task.report(*held_out)}
        found = {"metrics": metrics, "search": standings and standings.summary(model.summary.params)}
        return replace(model, summary=Summary.model_validate(dict(model.summary) | found), held_out=held_out)


def _unsearched(model: TrainedModel, budget: Budget) -> TrainedModel:
    detail = (
        f"The default model took {budget.unit:.2g} of the {budget.seconds:g} seconds of time_budget, which left too "
        "few to compare others with it. Give about ten times what it took."
    )
    warnings = [*model.summary.warnings, Notice("no_time_to_search", detail)]
    return replace(model, summary=model.summary.model_copy(update={"warnings": warnings}))


def _tunes(params: Params) -> bool:
    return bool(params.search) or _fits_threshold(params)


def _fits_threshold(params: Params) -> bool:
    return isinstance(params.threshold, str | dict)
