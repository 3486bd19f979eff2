"""A classifier's machines: one for each pair of classes, or for each class against the rest."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from svm_core.errors import InvalidSetting, NotSeparable
from svm_core.monitor import Monitor
from svm_core.parallel import map_threads
from svm_core.probabilities import fit_sigmoid
from svm_core.solvers.certificate import Limits
from svm_core.targets import Targets
from svm_core.training import calibration
from svm_core.training.distinct import Distinct
from svm_core.training.trainer import Machine, Trainer

# Pairs of at most so many rows are solved in batches, each of which shares one tile of the kernel.
_SMALL_PAIR, _BATCH_ROWS, _FEWEST_BATCHED = 256, 1024, 10


def choose_sides(n_classes: int, multiclass: str) -> np.ndarray:
    if multiclass == "ovr" and n_classes > 2:
        return np.array([(-1, positive) for positive in range(n_classes)])
    return np.array(list(combinations(range(n_classes), 2)))


@dataclass
class Parts:
    """What is done of a classifier, by the number of the machine."""

    machines: dict[int, Machine] = field(default_factory=dict)
    sigmoids: dict[int, np.ndarray] = field(default_factory=dict)
    fold_values: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # And by calibration's fold.

    def add(self, other: "Parts") -> None:
        self.machines |= other.machines
        self.sigmoids |= other.sigmoids
        self.fold_values |= other.fold_values


class Classifiers:
    """Trains any of the machines, and adds them to `parts`. What that holds already is not done again."""

    def __init__(
        self,
        trainer: Trainer,
        distinct: Distinct,
        targets: Targets,
        monitor: Monitor,
        n_threads: int,
        parts: Parts | None = None,
    ) -> None:
        params = trainer.params
        self.parts, self.sides = parts or Parts(), choose_sides(len(targets.classes), params.multiclass)
        self._trainer, self._monitor, self._n_threads = trainer, monitor, n_threads
        self._classes, self._class_of = targets.classes, distinct.targets
        self._starts = np.searchsorted(distinct.targets, np.arange(len(targets.classes) + 1))
        self._class_weights = targets.class_weights[distinct.targets]
        self._costs = float(params.C) * self._class_weights
        self._held_out = calibration.hold_out(distinct, targets, params.seed) if params.probability else np.empty(0)

    def train(self, numbers: range, *, calibrated: bool) -> None:
        machines, sigmoids = self.parts.machines, self.parts.sigmoids
        share = 1 / len(numbers) / (1 + calibration.FOLDS * calibrated)

        def train_batch(batch: np.ndarray) -> None:
            found = self._trainer.small_classifiers(*_pair_rows(self._starts, self.sides[batch]), self._costs)
            solved = {number: machine for number, machine in zip(batch.tolist(), found, strict=True) if machine}
            machines.update(solved)
            self._monitor.part(share * len(solved))(1.0)

        def train_one(number: int) -> None:
            rows, signs = self._rows(number)
            if number not in machines:
                machines[number] = self._machine(number, rows, signs, share)
            if calibrated:
                sigmoids[number] = self._sigmoid(number, rows, signs, share)

        if self._trainer.takes_batches and self.sides[0, 0] >= 0 and len(self.sides) >= _FEWEST_BATCHED:
            unsolved = np.array([number for number in numbers if number not in machines], np.intp)
            batches = [unsolved[batch] for batch in _batches(self._starts, self.sides[unsolved])]
            map_threads(train_batch, batches, self._n_threads, self._monitor.abandon)
        left = [number for number in numbers if number not in (sigmoids if calibrated else machines)]
        map_threads(train_one, left, self._n_threads, self._monitor.abandon)

    def train_fold(self, number: int, fold: int) -> None:
        """One of calibration's folds, ahead of its machine: only for a finite C, which needs nothing from it."""
        rows, signs = self._rows(number)
        if fold in calibration.usable_folds(held := self._held_out[:, rows], signs):
            self.parts.fold_values[number, fold] = calibration.fold_values(
                self._trainer, rows, signs, self._costs[rows], held, fold, self._limits(1)
            )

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
            return self._trainer.classifier(rows, signs, self._costs[rows], self._limits(share))
        except (NotSeparable, InvalidSetting) as error:
            if len(self.sides) == 1:
                raise
            negative, positive = self.sides[number].tolist()
            other = f"{self._classes[negative]!r:.60}" if negative >= 0 else "the rest"
            raise type(error)(f"Class {self._classes[positive]!r:.60} against {other}: {error}") from None

    def _sigmoid(self, number: int, rows: np.ndarray, signs: np.ndarray, share: float) -> np.ndarray:
        trainer, machine, held = self._trainer, self.parts.machines[number], self._held_out[:, rows]
        if not (usable := calibration.usable_folds(held, signs)):
            values = trainer.values(machine, rows)
            return fit_sigmoid(values, signs > 0, trainer.weights[rows], self._class_weights[rows])
        costs, known = self._costs[rows] / machine.unit, self.parts.fold_values
        by_fold = [
            known[number, fold]
            if (number, fold) in known
            else calibration.fold_values(trainer, rows, signs, costs, held, fold, self._limits(share))
            for fold in usable
        ]
        folds, scored = np.nonzero(held)
        class_weights = self._class_weights[rows[scored]]
        return fit_sigmoid(np.concatenate(by_fold), signs[scored] > 0, held[folds, scored], class_weights)


def _batches(starts: np.ndarray, sides: np.ndarray) -> list[np.ndarray]:
    """The small pairs' numbers, grouped so that each batch draws on two short runs of rows."""
    sizes = np.diff(starts)
    small = np.flatnonzero(sizes[sides].sum(axis=1) <= _SMALL_PAIR)
    runs = np.cumsum(np.where(sizes < _SMALL_PAIR, sizes, 0)) // (_BATCH_ROWS // 2)
    keys = runs[sides[small]] @ np.array([len(sizes), 1])
    order = np.argsort(keys, kind="stable")
    return np.split(small[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(small) else []


def _pair_rows(starts: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows and signs of some pairs, end to end, and where each pair starts."""
    classes = sides.reshape(-1)
    sizes = np.diff(starts)[classes]
    ends = np.cumsum(sizes)
    rows = np.arange(ends[-1]) + np.repeat(starts[classes] - (ends - sizes), sizes)
    return rows, np.repeat(np.tile([-1.0, 1.0], len(sides)), sizes), np.append(0, ends[1::2])
