"""The fit on all rows: one task; a task for each region; or, with workers to spare, a classifier in pieces."""

import threading
import time
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from svm_core.features.pipeline import Encoded, Features, Oddity
from svm_core.fitting.calibration import FOLDS
from svm_core.fitting.fit import Fit, fit_machines
from svm_core.fitting.models import Described, described, make_model, predict
from svm_core.fitting.multiclass import Classifiers, Parts
from svm_core.fitting.problem import Layout, Problem, share_to_solve
from svm_core.fitting.regions.problem import RegionalProblem
from svm_core.fitting.trainer import Trainer
from svm_core.model.trained import TrainedModel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import available_cores
from svm_core.selection.shared import SharedRows, grouped_targets
from svm_core.selection.workers import Threads, Workers, run_one
from svm_core.tasks.outcome import Outcome

Final = tuple[TrainedModel, Outcome | None]  # With its outcome on the validation rows.

# Classes differ in size, so several pieces for each worker even out their loads.
_PIECES_PER_WORKER = 4


def fit_final(rows: SharedRows, params: Params, monitor: Monitor, workers: Workers) -> Final:
    if params.has_regions:
        return _with_model(rows, *_fit_by_regions(rows, params, monitor, workers), monitor, _threads_here(workers))
    if len(pieces := _pieces(rows, params, workers.width(monitor))) <= 1:
        return run_one(workers, fit_whole, (rows,), params, monitor)
    started, encoded, parts = time.perf_counter(), rows.encoded(params), Parts()
    problem = Problem.of(encoded, rows.dataset.targets, params, monitor, _threads_here(workers))
    terms = _Terms(problem.settled(params), encoded.features, encoded.oddities, problem.layout)
    workers.map(
        fit_piece, (rows, terms), pieces, monitor.share(share_to_solve(params)), lambda _, done: parts.add(done)
    )
    return run_one(workers, join_pieces, (rows, terms, parts), time.perf_counter() - started, monitor.share(0))


def fit_whole(rows: SharedRows, params: Params, monitor: Monitor, n_threads: int) -> Final:
    """The way of the data: from a table to a matrix, to a problem, to the machines that solve it, to a model."""
    started, encoded = time.perf_counter(), rows.encoded(params)
    problem = Problem.of(encoded, grouped_targets(rows.dataset), params, monitor, n_threads)
    fit = fit_machines(problem, params, monitor.share(share_to_solve(params)), n_threads)
    params = problem.settled(params)
    return _finished(rows, encoded, fit, params, time.perf_counter() - started, monitor, n_threads)


def _fit_by_regions(rows: SharedRows, params: Params, monitor: Monitor, workers: Workers) -> tuple[Described, Params]:
    """What concerns all the rows is done here, so that a worker is sent only its regions.

    The matrix does not outlive this, which leaves room for the model's copy of the support vectors' cells.
    """
    started, encoded, n_threads = time.perf_counter(), rows.encoded(params), _threads_here(workers)
    rows.forget_matrix()
    problem = Problem.of(encoded, grouped_targets(rows.dataset), params, monitor, n_threads)
    fit = RegionalProblem(problem, encoded.features, params, monitor, workers.map, n_threads).fit(params, monitor)
    params, seconds = problem.settled(params), time.perf_counter() - started
    del problem
    return described(rows.dataset, encoded, fit, params, seconds, monitor, n_threads), params


def _threads_here(workers: Workers) -> int:
    return workers.n_threads if isinstance(workers, Threads) else available_cores()


def _finished(
    rows: SharedRows, encoded: Encoded, fit: Fit, params: Params, seconds: float, monitor: Monitor, n_threads: int
) -> Final:
    parts = described(rows.dataset, encoded, fit, params, seconds, monitor, n_threads)
    return _with_model(rows, parts, params, monitor, n_threads)


def _with_model(rows: SharedRows, parts: Described, params: Params, monitor: Monitor, n_threads: int) -> Final:
    model = make_model(rows.dataset, parts, params)
    if rows.validation is None:
        return model, None
    return model, predict(model.machines, model.features.apply(rows.validation.table), params, monitor, n_threads)


class _Piece(NamedTuple):
    numbers: range  # Of machines.
    calibrated: bool = False
    fold: int | None = None  # If given, just this fold of their calibration.


class _Terms:
    """What the pieces must agree on. It is settled in one place, since hosts may round differently."""

    def __init__(self, params: Params, features: Features, oddities: list[Oddity], layout: Layout) -> None:
        self.params, self.features, self.oddities, self.layout = params, features, oddities, layout
        self._problem: Problem | None = None
        self._stating = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Terms, (self.params, self.features, self.oddities, self.layout)

    def problem(self, rows: SharedRows) -> Problem:
        """Each process makes its own matrix, from the rows that it has already."""
        with self._stating:
            if self._problem is None:
                matrix, targets = self.features.apply(rows.dataset.table), grouped_targets(rows.dataset)
                self._problem = Problem(matrix, targets, self.params, layout=self.layout)
            return self._problem


def _pieces(rows: SharedRows, params: Params, width: int) -> list[_Piece]:
    if not rows.dataset.classes or width == 1:
        return []
    count = len(rows.dataset.task.sides(len(rows.dataset.classes), params))
    if params.probability and count < 2 * width and params.nu is None and params.C != "inf":
        singles = [range(number, number + 1) for number in range(count)]
        return [_Piece(single, fold=fold) for fold in (None, *range(FOLDS)) for single in singles]
    ends = np.linspace(0, count, min(count, _PIECES_PER_WORKER * width) + 1).round().astype(int).tolist()
    return [_Piece(range(start, stop), params.probability) for start, stop in pairwise(ends)]


def fit_piece(rows: SharedRows, terms: _Terms, piece: _Piece, monitor: Monitor, n_threads: int) -> Parts:
    problem = terms.problem(rows)
    classifiers = Classifiers(problem, Trainer.of(problem, terms.params), monitor, n_threads)
    if piece.fold is None:
        classifiers.train(piece.numbers, calibrated=piece.calibrated)
    else:
        classifiers.train_fold(piece.numbers.start, piece.fold)
    parts = classifiers.parts
    parts.machines = {number: machine.pruned() for number, machine in parts.machines.items()}
    return parts


def join_pieces(
    rows: SharedRows, terms: _Terms, parts: Parts, seconds: float, monitor: Monitor, n_threads: int
) -> Final:
    problem = terms.problem(rows)
    fit = fit_machines(problem, terms.params, monitor, n_threads, parts=parts)
    encoded = Encoded(terms.features, problem.matrix, terms.oddities)
    return _finished(rows, encoded, fit, terms.params, seconds, monitor, n_threads)
