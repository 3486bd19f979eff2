"""Predictions during training: in runs of rows, between which the work can be cancelled."""

from collections.abc import Iterator

from svm_core.data.matrix import Matrix
from svm_core.model.machines import Machines
from svm_core.model.regions import RegionalMachines
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.tasks import TASKS
from svm_core.tasks.outcome import Outcome

_WORK_BETWEEN_CHECKS, _FEWEST_IN_A_RUN = 10**10, 256  # Multiply-adds and rows, for each thread.
_SCORES_IN_A_RUN = 1 << 19  # Rows × classes, likewise.
_ROWS_PER_REGION = 128  # Fewer would not repay making a region ready.


def outcomes(machines: Machines, rows: Matrix, params: Params, monitor: Monitor, n_threads: int) -> Iterator[Outcome]:
    most = min(_WORK_BETWEEN_CHECKS // machines.work_per_row, _SCORES_IN_A_RUN // max(1, machines.sides[-1, 1]))
    run = max(_FEWEST_IN_A_RUN, int(most)) * n_threads
    if isinstance(machines, RegionalMachines):
        run = max(run, _ROWS_PER_REGION * len(machines.partition))
    threshold = params.threshold if isinstance(params.threshold, float) else None
    for start in range(0, rows.shape[0], run):
        monitor.check()
        some = rows if rows.shape[0] <= run else rows[start : start + run]
        yield machines.predict(some, TASKS[params.task], n_threads, threshold, first_row=start)
