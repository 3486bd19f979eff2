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
            # Calibrating costs five more fits and keeps the ranking, so a search leaves it to the best cell.
            defers = bool(self.params.search) and params.probability and not isinstance(params.threshold, float)
            budget, splits, default, is_late = Budget(self.params, rescores=defers), self.splits, None, False
            if self.params.time_budget:
                # The default comes first, so that there is a model whenever the time runs out.
                plain = params.model_copy(update={"threshold": None}) if _fits_threshold(params) else params
                default = fit_final(rows, plain, monitor.share(_SHARE_OF_THE_DEFAULT), workers)
                budget.unit, monitor = budget.spent(), monitor.share(1 - _SHARE_OF_THE_DEFAULT)
                affordable = affordable_splits(rows, params, splits, budget) if splits else None
                is_late, splits = not (affordable if splits else budget.affords(1, 1, 1)), affordable or splits
                if _fits_threshold(params):
                    default = None  # It has served only to time a fit.
                elif is_late:
                    return _unsearched(self._reported(default), budget)
            n_cells = _CELLS_OF_AUTO if self.params.search == "auto" else len(self.candidates)
            n_scorings = 1 if is_late else n_cells + defers
            monitor = monitor.share(1 / ((len(splits or ()) or 1) * n_scorings + 1))
            folds, standings = CrossValidation(rows, splits, monitor, workers), None
            if self.params.search and not is_late:
                standings = self._search(rows, folds, budget, uncalibrated=defers)
                default, params = None if standings.best.cell else default, standings.best.params
            outcome = folds.outcome(params) if standings is None or defers else standings.outcome
            outcome, threshold = scoring.thresholded(params, outcome, folds.truth)
            final = default or fit_final(rows, params.model_copy(update={"threshold": threshold}), monitor, workers)
        model = self._reported(final, (folds.truth, outcome), standings)
        return _unsearched(model, budget) if is_late else model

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
