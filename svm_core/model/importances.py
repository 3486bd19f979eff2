"""How much a model depends on each column: the mean squared change in a row's value when that cell is another row's."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_matrix
from svm_core.data.targets import Targets
from svm_core.features import Features
from svm_core.model import slopes
from svm_core.model.machines import Machines
from svm_core.model.regions import RegionalMachines
from svm_core.model.summary import MOST_LISTED, Importance

# In rows. With fewer than `_FEWEST_PREDICTED`, slopes at more rows tell more than predictions do.
_FEWEST, _FEWEST_PREDICTED, _MOST_PREDICTED, _MOST = 48, 48, 256, 4096
_FEWEST_TERM_BY_TERM, _MOST_TURNS = 24, 8
_FEW_COLUMNS = 5  # So few are as quick to predict, and each is too large a step for a slope.
_WORK_OF_A_CELL, _WORK_OF_A_VECTOR = 40, 20  # In NumPy, as multiply-adds.
_WORK_TO_START = 15 * 10**6  # What slopes take on the smallest model.
_MOST_CELLS = 1 << 19
# Steps that spread any number of pairs evenly over the unit square: powers of the plastic number.
_OWN_STRIDE, _OTHER_STRIDE = 0.7548776662466927, 0.5698402909980532


class _Plan(NamedTuple):
    predicts: bool  # Or else it takes slopes.
    n_rows: int
    cells_per_row: int
    n_turns: int = 1  # How many other rows each is paired with.


def importances(
    features: Features, machines: Machines, matrix: Matrix, targets: Targets, work: float
) -> list[Importance]:
    """On as many rows of `matrix` as `work` multiply-adds allow."""
    schema = features.schema
    with np.errstate(over="ignore", invalid="ignore"):
        squares = _squared_changes(features, machines, matrix, targets, work) if len(schema.used) > 1 else np.ones(1)
    total = squares.sum()
    shares = squares / total if 0 < total < np.inf else np.full(len(squares), 1 / len(squares))
    ranked = np.arange(len(shares)) if len(shares) <= MOST_LISTED else np.flatnonzero(shares)
    ranked = ranked[np.argsort(-shares[ranked], kind="stable")[:MOST_LISTED]]
    return [
        Importance(column=schema.name(position), importance=share)
        for position, share in zip(schema.used[ranked].tolist(), shares[ranked].tolist(), strict=True)
        if position != schema.spare
    ]


def _plan(machines: Machines, matrix: Matrix, n_columns: int, work: float) -> _Plan:
    n_held, n_machines, n_vectors = 1 + matrix.size // matrix.shape[0], len(machines.b), machines.vectors.shape[0]

    def affordable(each: int, fewest: int, most: int = _MOST) -> int:
        return min(max(int(work // each), fewest), most)

    if machines.uses_w:
        return _Plan(False, affordable((_WORK_OF_A_CELL + n_machines) * n_held, _FEWEST), n_held + n_machines)
    n_swaps = 1 + min(n_columns, 2 * n_held)
    to_predict = n_swaps * (machines.work_per_row + _WORK_OF_A_CELL * n_held)
    has_slopes = n_columns > _FEW_COLUMNS and not isinstance(machines, RegionalMachines)
    if _FEWEST_PREDICTED * to_predict <= work + _WORK_TO_START or not has_slopes:
        most = min(max(matrix.shape[0] // 2, _FEWEST_PREDICTED), _MOST_PREDICTED)
        return _Plan(True, affordable(to_predict, _FEWEST_PREDICTED, most), n_swaps * (n_held + n_machines))
    width = min(matrix.shape[1], 2 * _FEWEST * n_held)
    if not slopes.shares_a_pass(machines):
        return _Plan(False, affordable(4 * machines.work_per_row, _FEWEST_TERM_BY_TERM), width + n_vectors + n_machines)
    n_turns = min(max(n_vectors // (2 * width), 1), _MOST_TURNS)
    each = machines.work_per_row + _WORK_OF_A_VECTOR * n_vectors + _WORK_OF_A_CELL * n_turns * width
    return _Plan(False, affordable(each, _FEWEST), n_turns * width + n_vectors + n_machines, n_turns)


def _squared_changes(
    features: Features, machines: Machines, matrix: Matrix, targets: Targets, work: float
) -> np.ndarray:
    squares, running = np.zeros(len(features.schema.used)), np.cumsum(targets.weights)
    predicts, n_rows, cells_per_row, n_turns = _plan(machines, matrix, len(squares), work)
    # Each row is drawn as often as its weight says.
    steps = np.arange(0.5, n_rows * n_turns).reshape(n_turns, n_rows)
    own, others = (
        running.searchsorted(places % 1 * running[-1], "right")
        for places in (steps[0] * _OWN_STRIDE, steps * _OTHER_STRIDE)
    )
    labels = targets.values[own] if len(machines.b) > 1 else np.zeros(n_rows, np.intp)
    step = max(1, _MOST_CELLS // cells_per_row)
    for span in (slice(start, start + step) for start in range(0, n_rows, step)):
        some = matrix[own[span]], matrix[others[:, span].ravel()], labels[span]
        if predicts:
            columns, changes = _predicted(machines, features.owners, *some)
        else:
            columns, changes = _by_column(slopes.changes(machines, *some), features)
        squares += np.bincount(columns, changes**2, len(squares))
    return squares


def _by_column(changes: Matrix, features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Some columns, and a change for each, whose squares add up as those of the rows' changes do."""
    owners, n_columns = features.owners, len(features.schema.used)
    is_plain = len(owners) == n_columns and not features.encoders
    if sparse.issparse(changes):
        if not is_plain:
            changes = sparse.csr_array(
                (changes.data, owners[changes.indices], changes.indptr), (changes.shape[0], n_columns)
            )
            changes.sum_duplicates()
        return changes.indices, changes.data
    if not is_plain:
        places = np.arange(len(changes))[:, None] * n_columns + owners
        changes = np.bincount(places.ravel(), changes.ravel(), len(changes) * n_columns).reshape(len(changes), -1)
    return np.arange(n_columns), np.sqrt(np.einsum("ij,ij->j", changes, changes))


def _predicted(
    machines: Machines, owners: np.ndarray, rows: Matrix, others: Matrix, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column in which a row differs from the other, and what swapping it does to the value of its class."""
    steps, n_rows = others - rows, rows.shape[0]
    at, features = steps.nonzero()
    keys, swaps = np.unique(owners[features].astype(np.int64) * n_rows + at, return_inverse=True)
    columns, origins = np.divmod(keys, n_rows)
    origins = np.append(origins, np.arange(n_rows))  # The rows themselves come last.
    blends = rows[origins]
    if sparse.issparse(rows):
        blends = as_matrix(blends + sparse.csr_array((steps.data[steps.data != 0], (swaps, features)), blends.shape))
    else:
        blends[swaps, features] = others[at, features]
    values = (machines.values(blends) * machines.signs(labels[origins]).T).sum(axis=1)
    return columns, values[: len(keys)] - values[len(keys) + origins[: len(keys)]]
