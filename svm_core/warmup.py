"""Compile every loop, or load it from the cache, ahead of the first request: `python -m svm_core.warmup`."""

from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.features.robust import fit_robust
from svm_core.formats import native
from svm_core.kernels.curves import Curves
from svm_core.kernels.embedding import Embedding
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.precision import for_training
from svm_core.kernels.stored import StoredMatrix
from svm_core.model.machines import Machines
from svm_core.model.partition import Partition
from svm_core.params import Params
from svm_core.selection import train
from svm_core.tasks import TASKS

_NARROW, _WIDE, _MANY_CLASSES = 2, 200, 130


def warm_up_prediction() -> None:
    fit_robust(_rows(3, _NARROW), np.ones(3), "rbf").apply(_rows(1, _NARROW))
    each, sides = sparse.csr_array(np.eye(3)), np.array([[0, 1], [0, 2], [1, 2]])
    for width in (_NARROW, _WIDE):
        machines = Machines(Kernel("rbf"), np.zeros(width), _rows(3, width), each, np.zeros(3), sides)
        for n_rows in (1, 20):
            machines.predict(_rows(n_rows, width), TASKS["classification"])
    learned = Machines(_learned_kernel(), np.zeros(_NARROW), _rows(3, _NARROW), each, np.zeros(3), sides)
    for rows in (_rows(1, _NARROW), sparse.csr_array(_rows(1, _NARROW))):
        learned.predict(rows, TASKS["classification"])
    Partition(np.zeros((1, _NARROW + 1)), np.array([[~0, ~1]])).regions_of(_rows(1, _NARROW))
    sides = np.column_stack(np.triu_indices(_MANY_CLASSES, 1))
    b, sigmoids, each = np.zeros(len(sides)), np.ones(sides.shape), sparse.eye_array(3, len(sides), format="csr")
    machines = Machines(Kernel("rbf"), np.zeros(_NARROW), _rows(3, _NARROW), each, b, sides, sigmoids)
    machines.predict(_rows(1, _NARROW), TASKS["classification"])


def warm_up() -> None:
    def fit(n_rows: int, width: int, n_classes: int = 2, **settings: Any) -> None:
        table, params = Table(_rows(n_rows, width)), Params.model_validate({"kernel": "rbf"} | settings)
        model = train(make_dataset(table, (np.arange(n_rows) % n_classes).tolist(), None, params), params)
        native.loads(native.dumps(model)).predict(table)

    fit(600, _WIDE)
    fit(20, _NARROW)
    fit(40, _NARROW, 5, probability=True)
    fit(4200, _NARROW)
    fit(20, _NARROW, kernel="poly")
    fit(20, _NARROW, nu=0.9)
    fit(20, _NARROW, kernel="linear", solver="newton")
    fit(20, 600, kernel="linear", solver="newton")
    fit(20, _NARROW, kernel="linear")
    fit(20, _NARROW, kernel="auto")
    fit(40, _NARROW, kernel="auto", regions=2, additive=True)
    _warm_up_embedding()
    warm_up_prediction()


def _warm_up_embedding() -> None:
    """In both precisions, of which a small fit needs only one."""
    rows = np.arange(3)
    for matrix in for_training(_learned_kernel(), np.zeros(_NARROW), _rows(3, _NARROW), rows, 1.0):
        assert matrix
        matrix.multiply(rows, rows, matrix.diagonal)
        StoredMatrix(matrix, rows).tile(rows, rows)


def _learned_kernel() -> Kernel:
    curves, weights = (
        Curves(np.array([0]), np.array([0, 2]), np.array([0.0, 1.0])),
        sparse.csr_array(np.eye(_NARROW + 2)),
    )
    return Kernel("matern", embedding=Embedding(curves, weights, weights))


def _rows(n_rows: int, width: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(n_rows, width))


if __name__ == "__main__":
    warm_up()
