"""A classifier's machines: one for each pair of classes, or for each class against the rest."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from svm_core.errors import InvalidSetting, NotSeparable
from svm_core.fitting import calibration, pairs
from svm_core.fitting.bundles import REPORT, Alphas, Bundle, Bundler
from svm_core.fitting.problem import Problem
from svm_core.fitting.sigmoids import fit_sigmoids
from svm_core.fitting.trainer import Machine, Trainer
from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import map_threads
from svm_core.solvers.certificate import Limits

# Machines that are solved one by one are bundled once they hold this many rows, within these numbers of machines.
_BUNDLE_ROWS, _BUNDLE_SIZES = 1 << 20, (64, 4096)


@dataclass
class Parts:
    """What is done of a classifier."""

    bundles: list[Bundle] = field(default_factory=list)  # The finished machines.
    machines: dict[int, Machine] = field(default_factory=dict)  # By number, those that still need a sigmoid.
    fold_values: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # And by calibration's fold.

    def add(self, other: "Parts") -> None:
        self.bundles += other.bundles
        self.machines |= other.machines
        self.fold_values |= other.fold_values


class Classifiers:
    """Trains any of the machines, and adds them to `parts`. What that holds already is not done again."""

    def __init__(
        self, problem: Problem, trainer: Trainer, monitor: Monitor, n_threads: int, parts: Parts | None = None
    ) -> None:
        params, distinct, targets = trainer.params, problem.layout.distinct, problem.targets
        self.parts, self.sides = parts or Parts(), trainer.task.sides(len(targets.classes), params)
        self._trainer, self._monitor, self._n_threads = trainer, monitor, n_threads
        self._classes, self._class_of = targets.classes, distinct.targets
        self._starts = np.searchsorted(distinct.targets, np.arange(len(targets.classes) + 1))
        self._costs = float(params.C) * targets.class_weights[distinct.targets]
        self._held_out = calibration.hold_out(distinct, targets, params.seed) if params.probability else np.empty(0)
        self._bundler = Bundler(problem, params)
        self._batches = trainer.takes_batches and self.sides[0, 0] >= 0 and len(self.sides) >= pairs.FEWEST_BATCHED

    def train(self, numbers: range, *, calibrated: bool) -> None:
        share = 1 / len(numbers) / (1 + calibration.FOLDS * calibrated)
        finishes = calibrated or not self._trainer.params.probability
        if self._batches and finishes:
            left = self._unfinished(numbers)
            batches = [left[batch] for batch in pairs.batches(self._starts, self.sides[left])]
            self.parts.bundles += map_threads(
                lambda batch: self._batch(batch, 1 / len(numbers)), batches, self._n_threads, self._monitor.abandon
            )

        def train_one(number: int) -> tuple[Machine, np.ndarray | None]:
            rows, signs = self._rows(number)
            machine = self.parts.machines.get(number) or self._machine(number, rows, signs, share)
            return machine, self._sigmoid(number, machine, rows, signs, share) if calibrated else None

        left, size = self._unfinished(numbers), self._bundle_size
        for start in range(0, len(left), size):
            run = left[start : start + size].tolist()
            machines, sigmoids = zip(*map_threads(train_one, run, self._n_threads, self._monitor.abandon), strict=True)
            by_number = dict(zip(run, machines, strict=True))
            if finishes:
                lines = np.concatenate(sigmoids) if calibrated else None
                self.parts.bundles.append(self._bundler.of_machines(by_number, lines))
            else:
                self.parts.machines |= by_number

    def train_fold(self, number: int, fold: int) -> None:
        """One of calibration's folds, ahead of its machine: only for a finite C, which needs nothing from it."""
        rows, signs = self._rows(number)
        if fold in calibration.usable_folds(held := self._held_out[:, rows], signs):
            self.parts.fold_values[number, fold] = calibration.fold_values(
                self._trainer, rows, signs, self._costs[rows], held, fold, self._limits(1)
            )

    def _unfinished(self, numbers: range) -> np.ndarray:
        if not self.parts.bundles:
            return np.arange(numbers.start, numbers.stop)
        left = np.ones(len(self.sides), np.bool_)
        for bundle in self.parts.bundles:
            left[bundle.numbers] = False
        return np.flatnonzero(left[numbers.start : numbers.stop]) + numbers.start

    @property
    def _bundle_size(self) -> int:
        n_rows = len(self._class_of) if self.sides[0, 0] < 0 else 2 * len(self._class_of) // len(self._classes)
        return min(max(_BUNDLE_ROWS // n_rows, _BUNDLE_SIZES[0]), _BUNDLE_SIZES[1])

    @cached_property
    def _can_spare_rows(self) -> np.ndarray:
        """For each class."""
        by_class = (self._held_out[:, start:stop] for start, stop in pairwise(self._starts))
        return np.array(list(map(calibration.can_spare_rows, by_class)))

    def _batch(self, numbers: np.ndarray, share_of_each: float) -> Bundle:
        """Of these small pairs, the ones that need no full solver."""
        trainer, batch = self._trainer, pairs.Pairs.of(self._starts, self.sides[numbers])
        bounds = (self._costs * trainer.weights)[batch.rows]
        found, values = trainer.small_classifiers(batch.rows, batch.signs, batch.starts, bounds)
        solved, sigmoids = found.converged, None
        if trainer.params.probability:
            folded = self._can_spare_rows[self.sides[numbers]].all(axis=1)
            sigmoids, converged = pairs.calibrate(trainer, batch, self._costs, self._held_out, folded, values)
            solved = solved & converged
            sigmoids = sigmoids[solved]
        reports = np.zeros(len(numbers), REPORT)
        reports["b"], reports["gap"] = found.levels, found.gaps
        reports["objective"], reports["steps"] = found.objectives, found.steps
        beta = found.beta
        if not solved.all():
            batch, theirs = batch.only(solved)
            numbers, reports, beta = numbers[solved], reports[solved], beta[theirs]
        self._monitor.part(share_of_each * len(numbers))(1.0)
        alphas = Alphas(batch.sizes, batch.rows, beta, self._costs[batch.rows], np.ones(len(numbers)))
        return self._bundler.of_alphas(numbers, reports, sigmoids, alphas)

    def _limits(self, share: float) -> Limits:
        return self._trainer.limits(self._n_threads, self._monitor.part(share))

    def _rows(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """With their signs."""
        (negative, positive), starts = self.sides[number].tolist(), self._starts
        positives = np.arange(starts[positive], starts[positive + 1])
        if negative < 0:
            negatives = np.flatnonzero(self._class_of != positive)
        else:
            negatives = np.arange(starts[negative], starts[negative + 1])
        rows, signs = np.concatenate([negatives, positives]), np.ones(len(negatives) + len(positives))
        signs[: len(negatives)] = -1
        return rows, signs

    def _machine(self, number: int, rows: np.ndarray, signs: np.ndarray, share: float) -> Machine:
        try:
            return self._trainer.machine(rows, signs, self._costs[rows], self._limits(share))
        except (NotSeparable, InvalidSetting) as error:
            if len(self.sides) == 1:
                raise
            negative, positive = self.sides[number].tolist()
            other = f"{self._classes[negative]!r:.60}" if negative >= 0 else "the rest"
            raise type(error)(f"Class {self._classes[positive]!r:.60} against {other}: {error}") from None

    def _sigmoid(self, number: int, machine: Machine, rows: np.ndarray, signs: np.ndarray, share: float) -> np.ndarray:
        trainer, held = self._trainer, self._held_out[:, rows]
        if not (usable := calibration.usable_folds(held, signs)):
            values = trainer.values(machine, rows)
            return fit_sigmoids(values, signs > 0, trainer.weights[rows], np.array([0, len(rows)]))
        costs, known = self._costs[rows] / machine.unit, self.parts.fold_values
        by_fold = [
            known[number, fold]
            if (number, fold) in known
            else calibration.fold_values(trainer, rows, signs, costs, held, fold, self._limits(share))
            for fold in usable
        ]
        folds, scored = np.nonzero(held)
        return fit_sigmoids(np.concatenate(by_fold), signs[scored] > 0, held[folds, scored], np.array([0, len(folds)]))
