"""Train candidates on each split's training rows, and predict its held-out rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from svm_core import folds
from svm_core.dataset import Dataset
from svm_core.errors import SvmError, TimeLimitReached
from svm_core.features import fit_features
from svm_core.machines import Outcome
from svm_core.matrix import Matrix
from svm_core.monitor import Monitor
from svm_core.params import Params
from svm_core.targets import Targets, class_targets
from svm_core.train import fit_matrix
from svm_core.training.calibration import FOLDS
from svm_core.training.fit import Reuse

Result = Outcome | SvmError


@dataclass(frozen=True)
class Trial:
    training: Dataset
    held_out: Dataset


def with_groups(dataset: Dataset) -> Dataset:
    """With targets that tell calibration which rows to keep together: a group's, or a stretch of time's."""
    groups = dataset.groups
    if dataset.order is not None:
        groups = folds.in_order(dataset.order, np.full(FOLDS, 1 / FOLDS))
    return replace(dataset, targets=replace(dataset.targets, groups=groups))


def run_trials(
    trials: list[Trial], settings: list[Params], monitor: Monitor, n_threads: int
) -> Iterator[tuple[int, Result]]:
    """For each of `settings`, by its index: the outcome on all held-out rows, or why a fit failed.

    Settings that differ only in C form a path, which shares its kernel and starts each fit from the last.
    """
    paths: dict[str, list[int]] = {}
    for index in sorted(range(len(settings)), key=lambda index: float(settings[index].C)):
        paths.setdefault(settings[index].model_dump_json(exclude={"C"}), []).append(index)
    tasks = [(trial, path) for path in paths.values() for trial in range(len(trials))]
    n_jobs = min(n_threads, len(tasks))
    share = 1 / (len(trials) * len(settings))
    # Features depend on these settings alone.
    examples = {(params.kernel, params.scale, params.degree): params for params in settings}

    def matrices(trial: int, key: Any) -> tuple[Matrix, Matrix]:
        training, held_out = trials[trial].training, trials[trial].held_out
        features = fit_features(training, examples[key])
        return features.apply(training.table), features.apply(held_out.table)

    prepare = cache(matrices) if len(paths) > len(examples) else matrices

    def run(trial: int, path: list[int]) -> list[Result]:
        first, reuse = settings[path[0]], Reuse(float(settings[path[-1]].C)) if len(path) > 1 else None
        training, held_out = prepare(trial, (first.kernel, first.scale, first.degree))
        targets = with_groups(trials[trial].training).targets
        results: list[Result] = []
        for index in path:
            try:
                results.append(
                    _outcome(
                        training, targets, held_out, settings[index], monitor.share(share), n_threads // n_jobs, reuse
                    )
                )
            except TimeLimitReached:
                raise
            except SvmError as error:
                results.append(error)
        return results

    done = Parallel(n_jobs, prefer="threads", return_as="generator")(delayed(run)(*task) for task in tasks)
    try:
        for path in paths.values():
            by_trial = [next(done) for _ in trials]
            for index, results in zip(path, zip(*by_trial, strict=True), strict=True):
                yield (
                    index,
                    next((result for result in results if isinstance(result, SvmError)), None) or _pooled(results),
                )
    except BaseException as error:
        monitor.abandon(error)
        raise
    next(done, None)  # Lets joblib close its threads.


def _outcome(
    training: Matrix,
    targets: Targets,
    held_out: Matrix,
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
    machines = fit_matrix(training, targets, params, monitor, n_threads, reuse).machines
    outcome = machines.predict(held_out, params.task, n_threads)
    return outcome if len(present) == n_classes else _widened(outcome, present, n_classes)


def _widened(outcome: Outcome, present: np.ndarray, n_classes: int) -> Outcome:
    """In the numbering of all classes, for a fit whose rows lacked some."""
    values = outcome.decision_values
    decision_values = np.full((len(values), n_classes), -np.inf)
    decision_values[:, present] = np.stack([-values, values], axis=1) if values.ndim == 1 else values
    probabilities = None
    if outcome.probabilities is not None:
        probabilities = np.zeros_like(decision_values)
        probabilities[:, present] = outcome.probabilities
    return Outcome(present[outcome.predictions], decision_values, probabilities)


def _pooled(outcomes: tuple[Result, ...]) -> Outcome:
    predictions, values, probabilities = zip(*outcomes, strict=True)
    calibrated = probabilities[0] is not None
    return Outcome(
        np.concatenate(predictions), np.concatenate(values), np.concatenate(probabilities) if calibrated else None
    )
