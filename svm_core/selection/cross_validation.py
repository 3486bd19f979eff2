"""Train settings on each split's training rows, and predict its held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, get_args

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.data.targets import Targets, class_targets
from svm_core.errors import SvmError, TimeLimitReached
from svm_core.features.pipeline import Encoded, fit_features
from svm_core.fitting.fit import fit_machines
from svm_core.fitting.models import predict
from svm_core.fitting.problem import Problem, share_to_solve
from svm_core.fitting.regions.problem import RegionalProblem
from svm_core.fitting.trainer import Solved
from svm_core.params import Params, Searchable
from svm_core.runtime.progress import Monitor
from svm_core.selection.shared import SharedRows, feature_settings, grouped_targets
from svm_core.selection.splits import Splits
from svm_core.selection.workers import Threads, Workers
from svm_core.tasks.outcome import Outcome

Result = Outcome | SvmError

_SEARCHED_BUT_C = set(get_args(Searchable)) - {"C"}


class CrossValidation:
    """On the pooled held-out rows of the splits or, without any, on the validation rows. `monitor` is for one fit."""

    def __init__(self, rows: SharedRows, splits: Splits | None, monitor: Monitor, workers: Workers) -> None:
        self._rows, self._splits, self._monitor, self._workers = rows, splits, monitor, workers
        scored = rows.validation if rows.validation and not splits else rows.dataset
        order = np.concatenate([split.held_out for split in splits]) if splits else slice(None)
        self.truth = Targets(scored.targets.values[order], scored.targets.weights[order], rows.dataset.classes)

    @property
    def count(self) -> int:
        return len(self._splits or ()) or 1

    def share(self, share: float) -> "CrossValidation":
        """For a share of the progress. It can be abandoned alone."""
        return CrossValidation(self._rows, self._splits, self._monitor.share(share), self._workers)

    def abandon(self, error: BaseException) -> None:
        self._monitor.abandon(error)

    def outcome(self, params: Params) -> Outcome:
        results: dict[int, Result] = {}
        self.run([params], results.__setitem__)
        if isinstance(result := results[0], SvmError):
            raise result
        return result

    def run(self, settings: list[Params], receive: Callable[[int, Result], None]) -> None:
        """`receive` each of `settings`, by its index, with its outcome on all held-out rows, or why a fit failed."""
        n_folds = self.count
        monitor = self._monitor.share(n_folds * len(settings))
        paths = _paths(settings, self._workers.width(monitor) // n_folds)
        unfinished: dict[int, dict[int, list[Result]]] = {}

        def collect(task: int, results: list[Result]) -> None:
            number, fold = divmod(task, n_folds)
            by_fold = unfinished.setdefault(number, {})
            by_fold[fold] = results
            if len(by_fold) == n_folds:
                del unfinished[number]
                for step, index in enumerate(paths[number]):
                    receive(index, _pooled([by_fold[fold][step] for fold in range(n_folds)], len(self.truth.values)))

        folds = _Folds(self._splits, keep=len(paths) > len(set(map(feature_settings, settings))))
        tasks = [(fold, [settings[index] for index in path]) for path in paths for fold in range(n_folds)]
        self._workers.map(fit_fold, (self._rows, folds), tasks, monitor, collect)


class _Fold(NamedTuple):
    training: Encoded
    targets: Targets  # Numbered among the `present` classes.
    present: np.ndarray
    held_out: Matrix


@dataclass
class _Folds:
    """One for each split; or, without any, one that holds out the validation rows."""

    splits: Splits | None
    keep: bool  # Whether a fold's matrices will be asked for again.
    _kept: dict[Any, _Fold] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Folds, (self.splits, self.keep)

    def prepared(self, rows: SharedRows, number: int, params: Params) -> _Fold:
        if fold := self._kept.get(key := (number, feature_settings(params))):
            return fold
        training, held_out = rows.dataset, rows.validation
        if self.splits:
            training, held_out = map(rows.dataset.take, self.splits[number])
        assert held_out
        encoded = fit_features(training, params) if self.splits else rows.encoded(params)
        fold = _Fold(encoded, *_renumbered(grouped_targets(training)), encoded.features.apply(held_out.table))
        if self.keep:
            self._kept[key] = fold
        return fold


def _paths(settings: list[Params], wanted: int) -> list[list[int]]:
    """Settings that differ only in C form a path, which shares its kernel and starts each fit from the last.

    Paths are cut only if there are fewer than `wanted`.
    """
    paths: dict[str, list[int]] = {}
    for index in sorted(range(len(settings)), key=lambda index: float(settings[index].C)):
        paths.setdefault(settings[index].model_dump_json(include=_SEARCHED_BUT_C), []).append(index)
    cuts = max(1, wanted // len(paths))
    return [part.tolist() for path in paths.values() for part in np.array_split(path, min(cuts, len(path)))]


def fit_fold(
    rows: SharedRows, folds: _Folds, task: tuple[int, list[Params]], monitor: Monitor, n_threads: int
) -> list[Result]:
    """One fold's results along a path."""
    number, path = task
    fold, each = folds.prepared(rows, number, path[0]), monitor.share(share_to_solve(path[0]) / len(path))
    problem = Problem.of(fold.training, fold.targets, path[-1], monitor, n_threads)
    solved = Solved() if len(path) > 1 else None
    regional = None
    if path[0].has_regions:
        regional = RegionalProblem(problem, fold.training.features, path[0], monitor, Threads(n_threads).map, n_threads)
    results: list[Result] = []
    for params in path:
        try:
            if regional:
                machines = regional.fit(params, each).machines
            else:
                machines = fit_machines(problem, params, each, n_threads, solved=solved).machines
            outcome = predict(machines, fold.held_out, params, each, n_threads)
            results.append(_widened(outcome, fold.present, len(rows.dataset.classes), params))
            del machines  # Before the next fit makes its own.
        except TimeLimitReached:
            raise
        except SvmError as error:
            results.append(error.with_traceback(None))  # Its frames hold the kernel.
    return results


def _renumbered(targets: Targets) -> tuple[Targets, np.ndarray]:
    """Among the classes that these rows have; and the old numbers of those."""
    present = np.flatnonzero(np.bincount(targets.values, targets.weights) if targets.classes else [])
    if len(present) == len(targets.classes):
        return targets, present
    fewer = class_targets(targets.classes, targets.values, targets.weights, dict(enumerate(targets.class_weights)))
    return replace(fewer, groups=targets.groups), present


def _widened(outcome: Outcome, present: np.ndarray, n_classes: int, params: Params) -> Outcome:
    """In the numbering of all classes, for a fit whose rows lacked some. It has no score for those: NaN."""
    if len(present) == n_classes:
        return outcome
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


def _pooled(results: list[Result], n_rows: int) -> Result:
    outcomes = [result for result in results if isinstance(result, Outcome)]
    failures = [result for result in results if isinstance(result, SvmError)]
    return failures[0] if failures else Outcome.joined(outcomes, n_rows)
