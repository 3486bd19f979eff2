"""Train with everything that the settings ask for: search, validation and a fitted threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_core.dataset import Dataset
from svm_core.errors import InvalidSetting, SvmError
from svm_core.machines import Outcome
from svm_core.model import Model
from svm_core.monitor import Monitor, Report
from svm_core.parallel import available_cores, serial_blas
from svm_core.params import Params
from svm_core.selection import grid, scoring
from svm_core.selection.splits import make_splits
from svm_core.selection.trials import Result, Trial, run_trials, with_groups
from svm_core.summary import Summary
from svm_core.targets import Targets
from svm_core.train import train


def check_selection(dataset: Dataset, params: Params, validation: Dataset | None = None) -> None:
    """Refuse what can be refused without training."""
    if params.threshold is not None and len(dataset.targets.classes) != 2:
        raise InvalidSetting(
            f"threshold is for two classes, but the labels hold {len(dataset.targets.classes)}. Remove it."
        )
    if isinstance(params.search, dict):
        grid.expand(params.search, params)
    if _needs_splits(params, validation):
        values = dataset.targets.values
        for split in make_splits(dataset, params):
            if params.task == "classification" and np.ptp(values[split.training]) == 0:
                raise InvalidSetting(
                    f"A split leaves only class {dataset.targets.classes[values[split.training[0]]]!r:.60} to "
                    "train on. Add rows of the other classes, or change cv, validation, group_by or order_by."
                )


def select(
    dataset: Dataset,
    params: Params,
    *,
    validation: Dataset | None = None,
    on_progress: Report | None = None,
    n_threads: int | None = None,
) -> Model:
    """The model of the best settings, trained on all of `dataset`. See `train` for `on_progress`."""
    check_selection(dataset, params, validation)
    monitor, n_threads = Monitor(on_progress, params.time_limit), n_threads or available_cores()
    if not (_needs_splits(params, validation) or _tunes(params)):
        model = train(with_groups(dataset), params, monitor=monitor, n_threads=n_threads)
        return _judged(model, validation.targets, model.outcome(validation.table, n_threads)) if validation else model

    if _needs_splits(params, validation):
        trials = [Trial(*map(dataset.take, split)) for split in make_splits(dataset, params)]
    else:
        assert validation
        trials = [Trial(dataset, validation)]
    candidates = grid.candidates(dataset, params)
    judge = _Judge(trials, monitor, 1 / (len(trials) * (len(candidates) + bool(params.search)) + 1), n_threads)
    with serial_blas():
        best, search = judge.search(candidates) if params.search else (candidates[0].params, None)
        outcome = judge.outcome(best)
    outcome, threshold = judge.thresholded(best, outcome)
    final = best.model_copy(update={"threshold": threshold})
    model = train(with_groups(dataset), final, monitor=monitor.share(judge.share), n_threads=n_threads)
    if validation:
        return _judged(model, validation.targets, model.outcome(validation.table, n_threads), search)
    return _judged(model, judge.truth, outcome, search)


def _tunes(params: Params) -> bool:
    return bool(params.search) or isinstance(params.threshold, str | dict)


def _needs_splits(params: Params, validation: Dataset | None) -> bool:
    return bool(params.cv or params.validation or (_tunes(params) and not validation))


def _judged(model: Model, truth: Targets, outcome: Outcome, search: dict[str, Any] | None = None) -> Model:
    validation = scoring.report(model.task, outcome, truth, model.classes)
    found = {"metrics": model.summary.metrics | {"validation": validation}, "search": search}
    return replace(model, summary=Summary.model_validate(dict(model.summary) | found), held_out=(truth, outcome))


@dataclass
class _Judge:
    """Scores settings on the pooled held-out rows of some trials."""

    trials: list[Trial]
    monitor: Monitor
    share: float  # Of the whole run, for one fit.
    n_threads: int

    def __post_init__(self) -> None:
        held_out = [trial.held_out.targets for trial in self.trials]
        values, weights = (np.concatenate([getattr(part, name) for part in held_out]) for name in ("values", "weights"))
        self.truth = Targets(values, weights, self.trials[0].training.targets.classes)

    def outcome(self, params: Params) -> Outcome:
        ((_, result),) = self._run([params])
        if isinstance(result, SvmError):
            raise result
        return result

    def search(self, candidates: list[grid.Candidate]) -> tuple[Params, dict[str, Any]]:
        settings = [candidate.params for candidate in candidates]
        if not isinstance(settings[0].threshold, float):  # Calibrating costs five more fits, and keeps the ranking.
            settings = [params.model_copy(update={"probability": False}) for params in settings]
        scores: dict[int, float] = {}
        errors: dict[int, SvmError] = {}
        for index, result in self._run(settings):
            try:
                if isinstance(result, SvmError):
                    raise result
                scores[index] = scoring.score(settings[index], self.thresholded(settings[index], result)[0], self.truth)
            except SvmError as error:
                errors[index] = error
        if not scores:
            raise errors[0]
        metric = scoring.metric_name(settings[0])
        sign = 1 if metric in scoring.LOWER_IS_BETTER else -1
        best = min(scores, key=lambda index: (sign * scores[index], float(settings[index].C), index))
        results = [
            {"params": cell, "score": scores.get(index), "error": str(errors[index]) if index in errors else None}
            for index, (cell, _) in enumerate(candidates)
        ]
        return candidates[best].params, {"metric": metric, "best": candidates[best].cell, "results": results}

    def thresholded(self, params: Params, outcome: Outcome) -> tuple[Outcome, float | None]:
        threshold = params.threshold
        if isinstance(threshold, str | dict):
            threshold = scoring.fit_threshold(threshold, outcome.scores, self.truth)
        return outcome.with_threshold(threshold), threshold

    def _run(self, settings: list[Params]) -> Iterator[tuple[int, Result]]:
        part = self.monitor.share(self.share * len(self.trials) * len(settings))
        return run_trials(self.trials, settings, part, self.n_threads)
