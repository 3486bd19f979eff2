"""Train with everything that the settings ask for: a search, validation and a fitted threshold, then the final fit."""

from dataclasses import dataclass, replace
from typing import Self

from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting
from svm_core.model.summary import Summary
from svm_core.model.trained import TrainedModel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor, Report
from svm_core.runtime.threads import available_cores, serial_blas
from svm_core.selection import scoring
from svm_core.selection.cross_validation import CrossValidation
from svm_core.selection.final import fit_final
from svm_core.selection.search import Candidate, auto_grid, expand, search
from svm_core.selection.shared import SharedRows
from svm_core.selection.splits import Splits, make_splits
from svm_core.selection.workers import Threads, Workers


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
        workers, candidates = workers or Threads(n_threads or available_cores()), self.candidates
        params, held_out, searched = candidates[0].params, None, None
        with serial_blas():
            if self.params.search == "auto":
                candidates = expand(self.dataset, params, auto_grid(rows, params))
            if self.splits or _tunes(self.params):
                # Calibrating costs five more fits and keeps the ranking, so a search leaves it to the best cell.
                defers = bool(self.params.search) and params.probability and not isinstance(params.threshold, float)
                monitor = monitor.share(1 / ((len(self.splits or ()) or 1) * (len(candidates) + defers) + 1))
                folds, outcome = CrossValidation(rows, self.splits, monitor, workers), None
                if self.params.search:
                    params, outcome, searched = search(folds, candidates, uncalibrated=defers)
                if outcome is None or defers:
                    outcome = folds.outcome(params)
                outcome, threshold = scoring.thresholded(params, outcome, folds.truth)
                params, held_out = params.model_copy(update={"threshold": threshold}), (folds.truth, outcome)
            model, validated = fit_final(rows, params, monitor, workers)
        if self.validation and validated:
            held_out = self.validation.targets, validated
        if held_out is None:
            return model
        found = {"metrics": model.summary.metrics | {"validation": model.task.report(*held_out)}, "search": searched}
        return replace(model, summary=Summary.model_validate(dict(model.summary) | found), held_out=held_out)


def _tunes(params: Params) -> bool:
    return bool(params.search) or isinstance(params.threshold, str | dict)
