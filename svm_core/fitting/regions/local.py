"""One region's local SVMs. The trend's values enter each dual as offsets."""

from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.fitting import pairs
from svm_core.fitting.bundles import REPORT, Alphas
from svm_core.fitting.trainer import Trainer
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.points import choose_centre
from svm_core.kernels.precision import bearable_error, for_training
from svm_core.model.trend import for_machines
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.tasks import TASKS


class Terms(NamedTuple):
    """What all regions have in common."""

    params: Params
    kernel: Kernel  # Of the points themselves.
    n_classes: int


class LocalRows(NamedTuple):
    """All that a region's task is sent. Classes ascend."""

    points: Matrix
    targets: np.ndarray
    weights: np.ndarray
    costs: np.ndarray  # For a weight of 1.
    trend: np.ndarray  # rows × outputs. Without a trend, one output of 0.


class LocalFit(NamedTuple):
    reports: np.ndarray  # A `REPORT` for each machine.
    alphas: Alphas  # Those that are not 0, machine after machine. Their rows are the region's.


def fit_region(terms: Terms, local: LocalRows, monitor: Monitor, n_threads: int) -> LocalFit:
    sides = TASKS[terms.params.task].sides(terms.n_classes, terms.params)
    fitting = _Fitting(terms, local, sides, monitor, n_threads)
    if len(local.targets) and not terms.n_classes:
        fitting.solve(0, np.arange(len(local.targets)), local.targets, local.trend[:, 0], 1.0)
    elif len(local.targets):
        fitting.solve_classifiers()
    monitor.check()
    return fitting.result()


class _Fitting:
    def __init__(self, terms: Terms, local: LocalRows, sides: np.ndarray, monitor: Monitor, n_threads: int) -> None:
        self._terms, self._local, self._sides, self._monitor, self._n_threads = terms, local, sides, monitor, n_threads
        self._reports, nothing = np.zeros(len(sides), REPORT), np.empty(0, np.intp)
        self._found = [(nothing, nothing, np.empty(0))]  # Of alphas: their machines, their rows and their betas.
        if len(rows := np.arange(len(local.targets))):
            centre = choose_centre(terms.kernel, local.points, rows)
            accuracy = bearable_error(terms.params.tol, (local.costs * local.weights).max(), len(rows))
            matrices = for_training(terms.kernel, centre, local.points, rows, accuracy)
            self._trainer = Trainer(terms.params, "smo", matrices, local.weights)

    def solve(self, number: int, rows: np.ndarray, values: np.ndarray, offsets: np.ndarray, share: float) -> None:
        limits = self._trainer.limits(self._n_threads, self._monitor.part(share))
        machine = self._trainer.machine(rows, values, self._local.costs[rows], limits, offsets)
        found = machine.solution
        self._reports[number] = machine.b, found.gap, found.objective, found.steps, False
        self._found.append((np.full(len(rows), number), rows, machine.beta))

    def solve_classifiers(self) -> None:
        classes, sides = self._local.targets, self._sides
        starts = np.searchsorted(classes, np.arange(self._terms.n_classes + 1))
        sizes = np.diff(starts)
        positives = sizes[sides[:, 1]]
        negatives = np.where(sides[:, 0] < 0, len(classes) - positives, sizes[sides[:, 0]])
        self._settle_one_sided(starts, (negatives > 0) != (positives > 0))
        left = np.flatnonzero((negatives > 0) & (positives > 0))
        share = 1 / max(len(left), 1)
        if len(left) >= pairs.FEWEST_BATCHED and sides[0, 0] >= 0 and self._trainer.takes_batches:
            done = [self._solve_batch(left[batch], starts, share) for batch in pairs.batches(starts, sides[left])]
            left = np.setdiff1d(left, np.concatenate([left[:0], *done]))
        for number in left.tolist():
            negative, positive = sides[number]
            is_negative = classes != positive if negative < 0 else classes == negative
            rows = np.append(np.flatnonzero(is_negative), np.arange(*starts[positive : positive + 2]))
            offsets = for_machines(self._local.trend, rows, sides[number])
            self.solve(number, rows, np.where(is_negative[rows], -1.0, 1.0), offsets, share)
        self._monitor.part(float(not len(left)))(1.0)

    def result(self) -> LocalFit:
        numbers, rows, beta = map(np.concatenate, zip(*self._found, strict=True))
        used = np.flatnonzero(beta)
        used = used[np.argsort(numbers[used], kind="stable")]
        sizes, rows = np.bincount(numbers[used], minlength=len(self._sides)), rows[used].astype(np.int32)
        return LocalFit(self._reports, Alphas(sizes, rows, beta[used], self._local.costs[rows], np.ones(len(sizes))))

    def _solve_batch(self, numbers: np.ndarray, starts: np.ndarray, share_of_each: float) -> np.ndarray:
        """Returns those of these small pairs that need no full solver."""
        local, batch = self._local, pairs.Pairs.of(starts, self._sides[numbers])
        owners, bounds = np.repeat(numbers, batch.sizes), (local.costs * local.weights)[batch.rows]
        offsets = for_machines(local.trend, batch.rows, self._sides[owners])
        found, _ = self._trainer.small_classifiers(batch.rows, batch.signs, batch.starts, bounds, offsets)
        for field, values in (("b", found.levels), ("gap", found.gaps), ("objective", found.objectives)):
            self._reports[field][numbers] = values
        self._reports["steps"][numbers] = found.steps
        self._found.append((owners, batch.rows, found.beta * np.repeat(found.converged, batch.sizes)))
        self._monitor.part(share_of_each * found.converged.sum())(1.0)
        return np.asarray(numbers[found.converged])

    def _settle_one_sided(self, starts: np.ndarray, is_one_sided: np.ndarray) -> None:
        """With rows on one side only, every alpha is 0. Of the b's that leave no slack, take the nearest to 0."""
        sides, b = self._sides, self._reports["b"]
        for own in np.flatnonzero(np.diff(starts)):
            numbers = np.flatnonzero(is_one_sided & ((sides == own).any(axis=1) | (sides[:, 0] < 0)))
            rows, signs = np.arange(starts[own], starts[own + 1]), np.where(sides[numbers, 1] == own, 1.0, -1.0)
            shortfalls = 1 - signs * for_machines(self._local.trend, rows[:, None], sides[numbers])
            b[numbers] = signs * np.maximum(shortfalls.max(axis=0), np.abs(b[numbers]))
