"""A model's support vectors as a user reads them, a page at a time."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from svm_core.data.matrix import Matrix
from svm_core.errors import NoSupportVectors
from svm_core.model.machines import Machines
from svm_core.model.regions import RegionalMachines
from svm_core.model.summary import MOST_LISTED, MOST_MACHINES, optional
from svm_core.model.trained import TrainedModel, nulled
from svm_core.params import Label
from svm_core.tasks.log_target import logarithms

# A page ends once it holds this many numbers. So many letters of a text count as one.
_MOST_ON_A_PAGE, _LETTERS_PER_NUMBER = 250_000, 10
_SLACKS_AT_ONCE = 64  # Vectors.


class SupportVector(BaseModel):
    """One support vector. Each list but `vector` has an entry for each machine, or of `against` or `regions`."""

    row: int
    label: Label | None
    vector: list[float | Label | None] | dict[str, float | None] | str = Field(
        description="Its used columns, as they were sent. Of over 1,000 sparse ones, those that are not 0."
    )
    against: list[Label] | None = optional(
        "Only with over 5,000 machines: the other class of each machine that this row supports."
    )
    regions: list[int] | None = optional("Only with regions: the region of each local SVM that this row supports.")
    machines: list[int] | None = optional("Only with regions: the machine of each of those.")
    alpha: list[float] = Field(description="0 in a machine that this row does not support.")
    sign: list[int] = Field(description="y in Σ alpha × y × K + b: 1, -1, or 0 where alpha is.")
    slack: list[float | None]
    role: list[Literal["margin", "bound"] | None]


def support_page(model: TrainedModel, start: int, stop: int) -> list[SupportVector]:
    """A page: it ends before `stop` if it would take more than a few megabytes, but never before its first."""
    if not model.summary.keeps_support:
        raise NoSupportVectors(
            "This model was trained with support_vectors false, so it keeps only w and b, and no training row. "
            "To list its support vectors, train it again without that setting."
        )
    if start >= (stop := min(stop, len(model.support.rows))):
        return []
    page = slice(start, start + _page_length(model, start, stop))
    columns = {
        "row": model.support.rows[page].tolist(),
        "label": model.support_labels[page],
        "vector": _vectors(model, page),
        **_by_machine(model, page),
    }
    return [SupportVector(**dict(zip(columns, one, strict=True))) for one in zip(*columns.values(), strict=True)]


def _page_length(model: TrainedModel, start: int, stop: int) -> int:
    table, n_machines = model.support.table, len(model.machines.b)
    if sparse.issparse(cells := table.cells) and model.schema.n_features > MOST_LISTED:
        sizes = 2.0 * np.diff(cells.indptr[start : stop + 1])  # type: ignore[union-attr]
    else:
        stop = min(stop, start + 1 + _MOST_ON_A_PAGE // table.n_columns)
        sizes = np.full(stop - start, float(table.n_columns))
    for column in cells if isinstance(cells, tuple) else ():
        if column.dtype == object:
            sizes += [len(str(cell)) / _LETTERS_PER_NUMBER for cell in column[start:stop]]
    own = np.diff(model.machines.coefficients.indptr[start : stop + 1])
    sizes += (
        4 * n_machines if n_machines <= MOST_MACHINES and not isinstance(model.machines, RegionalMachines) else 6 * own
    )
    return max(1, int(np.searchsorted(np.cumsum(sizes), _MOST_ON_A_PAGE, side="right")))


def _vectors(model: TrainedModel, page: slice) -> list[Any]:
    cells = model.support.table.take(page).cells
    if isinstance(cells, tuple):
        rows = list(zip(*(column.tolist() for column in cells), strict=True))
    elif not sparse.issparse(cells):
        rows = cells.tolist()
    elif model.schema.n_features <= MOST_LISTED:
        rows = cells.toarray().tolist()
    else:
        return [
            dict(zip(map(model.schema.feature_name, row.indices), nulled(row.data.tolist()), strict=True))
            for row in cells
        ]
    return [row[0] if len(row) == 1 and isinstance(row[0], str) else nulled(row) for row in rows]


def _by_machine(model: TrainedModel, page: slice) -> dict[str, list[Any]]:
    """The lists that each of these vectors has for the machines."""
    machines, starts = model.machines, model.machines.coefficients.indptr[page.start : page.stop + 1]
    entries, rows = slice(starts[0], starts[-1]), np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    owners, coefficients = machines.coefficients.indices[entries], machines.coefficients.data[entries]
    signs, targets, is_bound = np.sign(coefficients), model.support.targets[page][rows], model.is_bound[entries]
    slacks = roles = np.full(len(rows), None)
    if not model.summary.is_foreign:  # Both depend on C.
        values = _values_at(machines, machines.vectors[page], rows, owners)
        fitted_to = targets if machines.target_factor is None else logarithms(targets)
        shortfalls = model.task.shortfalls(values, signs, fitted_to, model.summary.epsilon or 0)
        slacks, roles = np.where(is_bound, np.maximum(shortfalls, 0), 0.0), np.where(is_bound, "bound", "margin")
    lists = {"alpha": np.abs(coefficients), "sign": signs.astype(int), "slack": slacks, "role": roles}
    if is_regional := isinstance(machines, RegionalMachines):
        lists["regions"], lists["machines"] = np.divmod(owners, len(machines.b))
    elif len(machines.b) > MOST_MACHINES:
        lists["against"] = model.class_array[machines.sides[owners].sum(axis=1) - targets]
    if is_regional or len(machines.b) > MOST_MACHINES:
        ends = starts[1:-1] - starts[0]
        return {name: [part.tolist() for part in np.split(each, ends)] for name, each in lists.items()}
    grids = {}
    for (name, each), absent in zip(lists.items(), (0.0, 0, None, None), strict=True):
        grids[name] = np.full((len(starts) - 1, len(machines.b)), absent, object)
        grids[name][rows, owners] = each
    return {name: grid.tolist() for name, grid in grids.items()}


def _values_at(machines: Machines, vectors: Matrix, rows: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Machine `owners[k]` on vector `rows[k]`, without ever holding every machine's value on every vector."""
    if isinstance(machines, RegionalMachines):
        return machines.local_values(vectors, rows, owners)
    found = np.empty(len(rows))
    for first in range(0, vectors.shape[0], _SLACKS_AT_ONCE):
        entries = np.flatnonzero((rows >= first) & (rows < first + _SLACKS_AT_ONCE))
        entries = entries[np.argsort(owners[entries])]
        numbers, done = owners[entries].astype(np.intp), 0
        for _, values in machines.value_runs(vectors[first : first + _SLACKS_AT_ONCE]):
            own = entries[slice(*np.searchsorted(numbers, [done, done + len(values)]))]
            found[own] = values[owners[own] - done, rows[own] - first]
            done += len(values)
    return found
