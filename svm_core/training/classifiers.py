"""A classifier's machines: one for each pair of classes, or for each class against the rest."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from svm_core.errors import InvalidSetting, NotSeparable
from svm_core.monitor import Monitor
from svm_core.parallel import map_threads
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


def train_classifiers(
    trainer: Trainer,
    distinct: Distinct,
    targets: Targets,
    sides: np.ndarray,
    monitor: Monitor,
    limits: Callable[[float], Limits],
    n_threads: int,
) -> tuple[list[Machine], np.ndarray | None]:
    """The machines and, if they are to be calibrated, their sigmoids. `limits` takes a share of the progress."""
    params, starts = trainer.params, np.searchsorted(distinct.targets, np.arange(len(targets.classes) + 1))
    class_weights = targets.class_weights[distinct.targets]
    costs = float(params.C) * class_weights
    share = 1 / len(sides) / (1 + calibration.FOLDS * params.probability)
    held_out = calibration.hold_out(distinct, targets, params.seed) if params.probability else None
    machines: dict[int, Machine | None] = {}

    def train_batch(numbers: np.ndarray) -> None:
        batch = trainer.small_classifiers(*_pair_rows(starts, sides[numbers]), costs)
        machines.update(zip(numbers.tolist(), batch, strict=True))
        limits(share * sum(machine is not None for machine in batch)).report(1.0)

    def train(number: int) -> tuple[Machine, np.ndarray | None]:
        negative, positive = sides[number].tolist()
        positives = np.arange(starts[positive], starts[positive + 1])
        if negative < 0:
            negatives = np.flatnonzero(distinct.targets != positive)
        else:
            negatives = np.arange(starts[negative], starts[negative + 1])
        rows, signs = np.concatenate([negatives, positives]), np.ones(len(negatives) + len(positives))
        signs[: len(negatives)] = -1
        try:
            machine = machines.get(number) or trainer.classifier(rows, signs, costs[rows], limits(share))
        except (NotSeparable, InvalidSetting) as error:
            if len(sides) == 1:
                raise
            other = f"{targets.classes[negative]!r:.60}" if negative >= 0 else "the rest"
            raise type(error)(f"Class {targets.classes[positive]!r:.60} against {other}: {error}") from None
        if held_out is None:
            return machine, None
        return machine, calibration.calibrate(trainer, machine, signs, class_weights, held_out, lambda: limits(share))

    if trainer.takes_batches and sides[0, 0] >= 0 and len(sides) >= _FEWEST_BATCHED:
        map_threads(train_batch, _batches(starts, sides), n_threads, monitor.abandon)
    left = [number for number in range(len(sides)) if params.probability or not machines.get(number)]
    trained = map_threads(train, left, n_threads, monitor.abandon)
    machines.update(zip(left, (machine for machine, _ in trained), strict=True))
    ordered = [machine for _, machine in sorted(machines.items()) if machine]
    return ordered, np.array([sigmoid for _, sigmoid in trained]) if params.probability else None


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
