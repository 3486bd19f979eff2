"""Train candidates on each split's training rows, and predict its held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, get_args

import numpy as np

from svm_core.data import folds
from svm_core.data.matrix import Matrix
from svm_core.data.targets import Targets, class_targets
from svm_core.dataset import Dataset
from svm_core.errors import SvmError, TimeLimitReached
from svm_core.features import fit_features
from svm_core.fitting.calibration import FOLDS
from svm_core.fitting.machines import Reuse
from svm_core.fitting.models import fit_matrix, pooled, predict
from svm_core.params import Params, Searchable
from svm_core.runtime.progress import Monitor
from svm_core.selection.splits import Split
from svm_core.selection.workers import Workers
from svm_core.tasks.outcome import Outcome

Result = Outcome | SvmError

_SEARCHED_BUT_C = set(get_args(Searchable)) - {"C"}


class Rows(NamedTuple):
    """All the data of a run."""

    dataset: Dataset
    validation: Dataset | None


class _Trial(NamedTuple):
    training: Matrix
    targets: Targets
    held_out: Matrix
    n_absent: int


@dataclass
class _Trials:
    """One for each split; or, without any, one that holds out the validation rows."""

    splits: list[Split]
    keep: bool  # Whether a trial's matrices will be asked for again.
    _kept: dict[Any, _Trial] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Trials, (self.splits, self.keep)

    def prepared(self, rows: Rows, number: int, params: Params) -> _Trial:
        if trial := self._kept.get(key := (number, _shapes_features(params))):
            return trial
        training, held_out = map(rows.dataset.take, self.splits[number]) if self.splits else rows
        assert training
        assert held_out
        features = fit_features(training, params)
        trial = _Trial(
            features.apply(training.table),
            with_groups(training).targets,
            features.apply(held_out.table),
            features.n_absent,
        )
        if self.keep:
            self._kept[key] = trial
        return trial


def with_groups(dataset: Dataset) -> Dataset:
    """With targets that tell calibration which rows to keep together: a group's, or a stretch of time's."""
    groups = dataset.groups
    if dataset.order is not None:
        groups = folds.in_order(dataset.order, np.full(FOLDS, 1 / FOLDS))
    return replace(dataset, targets=replace(dataset.targets, groups=groups))


def run_trials(
    rows: Rows,
    splits: list[Split],
    settings: list[Params],
    monitor: Monitor,
    workers: Workers,
    receive: Callable[[int, Result], None],
) -> None:
    """`receive` each of `settings`, by its index, with its outcome on all held-out rows, or why a fit failed."""
    n_trials = len(splits) or 1
    paths = _paths(settings, workers.width(monitor) // n_trials)
    unfinished: dict[int, dict[int, list[Result]]] = {}

    def collect(task: int, results: list[Result]) -> None:
        number, trial = divmod(task, n_trials)
        by_trial = unfinished.setdefault(number, {})
        by_trial[trial] = results
        if len(by_trial) == n_trials:
            del unfinished[number]
            for step, index in enumerate(paths[number]):
                receive(index, _combined([by_trial[trial][step] for trial in range(n_trials)]))

    trials = _Trials(splits, keep=len(paths) > len(set(map(_shapes_features, settings))))
    tasks = [(trial, [settings[index] for index in path]) for path in paths for trial in range(n_trials)]
    workers.map(_run_path, (rows, trials), tasks, monitor, collect)


def _shapes_features(params: Params) -> tuple[Any, ...]:
    return params.kernel, params.scale, params.degree


def _paths(settings: list[Params], wanted: int) -> list[list[int]]:
    """Settings that differ only in C form a path, which shares its kernel and starts each fit from the last.

    Paths are cut only if there are fewer than `wanted`.
    """
    paths: dict[str, list[int]] = {}
    for index in sorted(range(len(settings)), key=lambda index: float(settings[index].C)):
        paths.setdefault(settings[index].model_dump_json(include=_SEARCHED_BUT_C), []).append(index)
    cuts = max(1, wanted // len(paths))
    return [part.tolist() for path in paths.values() for part in np.array_split(path, min(cuts, len(path)))]


def _run_path(
    rows: Rows, trials: _Trials, task: tuple[int, list[Params]], monitor: Monitor, n_threads: int
) -> list[Result]:
    number, path = task
    trial = trials.prepared(rows, number, path[0])
    reuse = Reuse(float(path[-1].C), solved={}) if len(path) > 1 else None
    results: list[Result] = []
    for params in path:
        try:
            results.append(_outcome(*trial, params, monitor.share(1 / len(path)), n_threads, reuse))
        except TimeLimitReached:
            raise
        except SvmError as error:
            results.append(error.with_traceback(None))  # Its frames hold the kernel.
    return results


def _outcome(
    training: Matrix,
    targets: Targets,
    held_out: Matrix,
    n_absent: int,
    params: Params,
    monitor: Monitor,
    n_threads: int,
    reuse: Reuse | None,
) -> Outcome:
    n_classes = len(targets.classes)
    present = np.flatnonzero(np.bincount(targets.values, targets.weights)) if n_classes else np.empty(0, np.intp)
    if len(present) < n_classes:
        factors = dict(enumerate(targets.class_weights))
        targets = replace(
            class_targets(targets.classes, targets.values, targets.weights, factors), groups=targets.groups
        )
    machines = fit_matrix(training, targets, params, monitor, n_threads, reuse, n_absent).machines
    outcome = predict(machines, held_out, params, monitor, n_threads)
    return outcome if len(present) == n_classes else _widened(outcome, present, n_classes, params)


def _widened(outcome: Outcome, present: np.ndarray, n_classes: int, params: Params) -> Outcome:
    """In the numbering of all classes, for a fit whose rows lacked some. It has no score for those: NaN."""
    values = outcome.decision_values
    if values.ndim == 1:
        values = np.stack([-values, values], axis=1)
    if params.multiclass == "ovo":
        values = _with_walkovers(values, n_classes - len(present))

    def spread(scores: np.ndarray) -> np.ndarray:
        wide = np.full((len(scores), n_classes), np.nan)
        wide[:, present] = scores
        return wide

    probabilities = None if outcome.probabilities is None else spread(outcome.probabilities)
    return Outcome(present[outcome.predictions], spread(values), probabilities)


def _with_walkovers(scores: np.ndarray, n_absent: int) -> np.ndarray:
    """One-vs-one scores as if each class had also beaten the absent ones, by the margin.

    A score is a number of votes plus s / 3(|s| + 1), for the sum s of its machines' values. Without the votes that
    other folds count, this fold's rows would rank below theirs.
    """
    if scores.shape[1] == 2:  # A lone machine gives its value, and no votes.
        votes, sums = scores > 0, scores
    else:
        votes = np.round(scores)
        squashed = 3 * (scores - votes)
        sums = squashed / np.maximum(1 - np.abs(squashed), np.finfo(float).eps)
    sums = sums + n_absent
    return np.asarray(votes + n_absent + sums / (3 * (np.abs(sums) + 1)))


def _combined(results: list[Result]) -> Result:
    failures = [result for result in results if isinstance(result, SvmError)]
    return failures[0] if failures else pooled([result for result in results if isinstance(result, Outcome)])
