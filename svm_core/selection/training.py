"""Train with everything that the settings ask for: search, validation and a fitted threshold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_core.data.targets import Targets
from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting, SvmError
from svm_core.model.summary import Summary
from svm_core.model.trained import TrainedModel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor, Report
from svm_core.runtime.threads import available_cores
from svm_core.selection import grid, scoring
from svm_core.selection.final import fit_final
from svm_core.selection.splits import Split, make_splits
from svm_core.selection.trials import Result, Rows, run_trials
from svm_core.selection.workers import Threads, Workers
from svm_core.tasks.outcome import Outcome


def check_selection(dataset: Dataset, params: Params, validation: Dataset | None = None) -> None:
    """Refuse what can be refused without training."""
    _check_threshold(dataset, params)
    if isinstance(params.search, dict):
        grid.expand(params.search, params)
    _checked_splits(dataset, params, validation)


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
    _check_threshold(dataset, params)
    rows, splits = Rows(dataset, validation), _checked_splits(dataset, params, validation)
    monitor, workers = Monitor(on_progress, params.time_limit), workers or Threads(n_threads or available_cores())
    search, judged = None, None
    if splits or _tunes(params):
        candidates = grid.candidates(dataset, params)
        # Calibrating costs five more fits and keeps the ranking, so a search leaves it to the best cell.
        defers = bool(params.search) and params.probability and not isinstance(params.threshold, float)
        share = 1 / ((len(splits) or 1) * (len(candidates) + defers) + 1)
        judge, best, outcome = _Judge(rows, splits, monitor, share, workers), candidates[0].params, None
        if params.search:
            best, outcome, search = judge.search(candidates, uncalibrated=defers)
        outcome, threshold = judge.thresholded(best, judge.outcome(best) if outcome is None or defers else outcome)
        params, monitor = best.model_copy(update={"threshold": threshold}), monitor.share(share)
        judged = judge.truth, outcome
    model, validated = fit_final(rows, params, monitor, workers)
    if validation and validated:
        judged = validation.targets, validated
    return _judged(model, *judged, search) if judged else model


def _check_threshold(dataset: Dataset, params: Params) -> None:
    if params.threshold is not None and len(dataset.targets.classes) != 2:
        raise InvalidSetting(
            f"threshold is for two classes, but the labels hold {len(dataset.targets.classes)}. Remove it."
        )


def _checked_splits(dataset: Dataset, params: Params, validation: Dataset | None) -> list[Split]:
    """Empty if the settings need none."""
    if not (params.cv or params.validation or (_tunes(params) and not validation)):
        return []
    splits, values = make_splits(dataset, params), dataset.targets.values
    for split in splits:
        if dataset.task.has_classes and np.ptp(values[split.training]) == 0:
            raise InvalidSetting(
                f"A split leaves only class {dataset.targets.classes[values[split.training[0]]]!r:.60} to "
                "train on. Add rows of the other classes, or change cv, validation, group_by or order_by."
            )
    return splits


def _tunes(params: Params) -> bool:
    return bool(params.search) or isinstance(params.threshold, str | dict)


def _judged(model: TrainedModel, truth: Targets, outcome: Outcome, search: dict[str, Any] | None) -> TrainedModel:
    validation = model.task.report(truth, outcome)
    found = {"metrics": model.summary.metrics | {"validation": validation}, "search": search}
    return replace(model, summary=Summary.model_validate(dict(model.summary) | found), held_out=(truth, outcome))


@dataclass
class _Judge:
    """Scores settings on the pooled held-out rows of the splits or, without any, on the validation rows."""

    rows: Rows
    splits: list[Split]
    monitor: Monitor
    share: float  # Of the whole run, for one fit.
    workers: Workers

    def __post_init__(self) -> None:
        dataset, validation = self.rows
        if self.splits:
            targets, held_out = dataset.targets, np.concatenate([split.held_out for split in self.splits])
            self.truth = Targets(targets.values[held_out], targets.weights[held_out], dataset.classes)
        else:
            assert validation
            self.truth = Targets(validation.targets.values, validation.targets.weights, dataset.classes)

    def outcome(self, params: Params) -> Outcome:
        results: dict[int, Result] = {}
        self._run([params], results.__setitem__)
        if isinstance(result := results[0], SvmError):
            raise result
        return result

    def search(self, candidates: list[grid.Candidate], *, uncalibrated: bool) -> tuple[Params, Outcome, dict[str, Any]]:
        """The best settings, their outcome, and the search's part of the summary."""
        settings = [candidate.params for candidate in candidates]
        if uncalibrated:
            settings = [params.model_copy(update={"probability": False}) for params in settings]
        metric = self.rows.dataset.task.metric(settings[0])
        sign = 1 if metric in scoring.LOWER_IS_BETTER else -1
        scores: dict[int, float] = {}
        errors: dict[int, SvmError] = {}
        leader: tuple[int, Outcome] | None = None

        def rank(index: int) -> tuple[float, float, int]:
            return sign * scores[index], float(settings[index].C), index

        def receive(index: int, result: Result) -> None:
            nonlocal leader
            try:
                if isinstance(result, SvmError):
                    raise result
                scores[index] = scoring.score(settings[index], self.thresholded(settings[index], result)[0], self.truth)
            except SvmError as error:
                errors[index] = error
            else:
                if leader is None or rank(index) < rank(leader[0]):
                    leader = index, result

        self._run(settings, receive)
        if leader is None:
            raise errors[0]
        results = [
            {"params": cell, "score": scores.get(index), "error": str(errors[index]) if index in errors else None}
            for index, (cell, _) in enumerate(candidates)
        ]
        best = candidates[leader[0]]
        return best.params, leader[1], {"metric": metric, "best": best.cell, "results": results}

    def thresholded(self, params: Params, outcome: Outcome) -> tuple[Outcome, float | None]:
        threshold = params.threshold
        if isinstance(threshold, str | dict):
            threshold = scoring.fit_threshold(threshold, outcome.scores, self.truth)
        return outcome.with_threshold(threshold), threshold

    def _run(self, settings: list[Params], receive: Callable[[int, Result], None]) -> None:
        part = self.monitor.share(self.share * (len(self.splits) or 1) * len(settings))
        run_trials(self.rows, self.splits, settings, part, self.workers, receive)
