"""The fit on all rows: one task or, where there are workers to spare, a classifier in pieces."""

import threading
import time
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from svm_core.data.matrix import Matrix
from svm_core.dataset import Dataset
from svm_core.features import Features, choose_kernel, fit_features
from svm_core.features.pipeline import Oddity
from svm_core.fitting.calibration import FOLDS
from svm_core.fitting.classifiers import Classifiers, Parts
from svm_core.fitting.machines import Layout, Reuse, fit_machines, lay_out, make_trainer
from svm_core.fitting.models import fit_model, model_of, predict
from svm_core.model.trained import TrainedModel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import serial_blas
from svm_core.selection.trials import Rows, with_groups
from svm_core.selection.workers import Workers, run_one
from svm_core.tasks import TASKS
from svm_core.tasks.outcome import Outcome

Final = tuple[TrainedModel, Outcome | None]  # With its outcome on the validation rows.

# Classes differ in size, so several pieces for each worker even out their loads.
_PIECES_PER_WORKER = 4


class _Piece(NamedTuple):
    numbers: range  # Of machines.
    calibrated: bool = False
    fold: int | None = None  # If given, just this fold of their calibration.


@dataclass
class _Plan:
    """What the pieces must agree on. It is settled in one place, since hosts may round differently."""

    params: Params
    features: Features
    layout: Layout
    oddities: list[Oddity]
    _prepared: tuple[Matrix, Reuse] | None = None
    _preparing: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Plan, (self.params, self.features, self.layout, self.oddities)

    @classmethod
    def of(cls, dataset: Dataset, params: Params) -> "_Plan":
        params, oddities = params.model_copy(update={"kernel": choose_kernel(dataset, params)}), list[Oddity]()
        with serial_blas():
            features = fit_features(dataset, params)
            layout = lay_out(features.apply(dataset.table, oddities), dataset.targets, params, features.n_absent)
        return cls(params, features, layout, oddities)

    def prepared(self, dataset: Dataset) -> tuple[Matrix, Reuse]:
        with self._preparing:
            if self._prepared is None:
                self._prepared = self.features.apply(dataset.table), Reuse(float(self.params.C), self.layout)
            return self._prepared


def fit_final(rows: Rows, params: Params, monitor: Monitor, workers: Workers) -> Final:
    pieces = _pieces(len(rows.dataset.classes), params, workers.width(monitor))
    if len(pieces) <= 1:
        return run_one(workers, _fit_whole, (rows,), params, monitor)
    started, plan, parts = time.perf_counter(), _Plan.of(rows.dataset, params), Parts()
    workers.map(_fit_piece, (rows, plan), pieces, monitor, lambda _, done: parts.add(done))
    return run_one(workers, _assemble, (rows, plan, parts), time.perf_counter() - started, monitor.share(0))


def _pieces(n_classes: int, params: Params, width: int) -> list[_Piece]:
    if not n_classes or width == 1:
        return []
    count = len(TASKS[params.task].sides(n_classes, params))
    if params.probability and count < 2 * width and params.nu is None and params.C != "inf":
        singles = [range(number, number + 1) for number in range(count)]
        return [_Piece(single, fold=fold) for fold in (None, *range(FOLDS)) for single in singles]
    ends = np.linspace(0, count, min(count, _PIECES_PER_WORKER * width) + 1).round().astype(int).tolist()
    return [_Piece(range(start, stop), params.probability) for start, stop in pairwise(ends)]


def _fit_whole(rows: Rows, params: Params, monitor: Monitor, n_threads: int) -> Final:
    model = fit_model(with_groups(rows.dataset), params, monitor=monitor, n_threads=n_threads)
    return model, _validated(model, rows.validation, params, monitor, n_threads)


def _fit_piece(rows: Rows, plan: _Plan, piece: _Piece, monitor: Monitor, n_threads: int) -> Parts:
    (matrix, reuse), targets = plan.prepared(rows.dataset), with_groups(rows.dataset).targets
    trainer = make_trainer(matrix, targets, plan.params, reuse)
    classifiers = Classifiers(trainer, plan.layout.distinct, targets, monitor, n_threads)
    if piece.fold is None:
        classifiers.train(piece.numbers, calibrated=piece.calibrated)
    else:
        classifiers.train_fold(piece.numbers.start, piece.fold)
    parts = classifiers.parts
    parts.machines = {number: machine.pruned() for number, machine in parts.machines.items()}
    return parts


def _assemble(rows: Rows, plan: _Plan, parts: Parts, seconds: float, monitor: Monitor, n_threads: int) -> Final:
    dataset, params = with_groups(rows.dataset), plan.params
    matrix, reuse = plan.prepared(dataset)
    fit = fit_machines(matrix, dataset.targets, params, monitor, n_threads, reuse=reuse, parts=parts)
    model = model_of(fit, dataset, params, plan.features, matrix, plan.oddities, seconds, monitor, n_threads)
    return model, _validated(model, rows.validation, params, monitor, n_threads)


def _validated(
    model: TrainedModel, validation: Dataset | None, params: Params, monitor: Monitor, n_threads: int
) -> Outcome | None:
    if validation is None:
        return None
    outcome = predict(model.machines, model.features.apply(validation.table), params, monitor, n_threads)
    return outcome.with_threshold(params.threshold if isinstance(params.threshold, float) else None)
