"""Why a model says what it says: its most telling features, and the parts of each decision value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.data.table import Table
from svm_core.features import Features
from svm_core.features.categories import Categories
from svm_core.features.text import shown
from svm_core.model.machines import Machines
from svm_core.model.regions import RegionalMachines
from svm_core.model.results import Explanation
from svm_core.model.summary import TopFeature
from svm_core.tasks.outcome import Outcome

_TOP_FEATURES, _MOST_MACHINES = 20, 100
_MOST_CELLS = 1 << 21

Parts = list[dict[str, Any]]


def feature_name(features: Features, column: int, term: str | None) -> str:
    """`column` counts the used columns."""
    name = features.schema.feature_name(column)
    if term is None:
        return name
    if isinstance(encoder := features.encoders.get(column), Categories):
        return f"{name}={term}"
    return shown(term) if encoder and encoder.is_wide else f"{name}: {term}"


def top_features(features: Features, machines: Machines) -> list[list[TopFeature]]:
    def ranked(w: np.ndarray) -> Iterator[TopFeature]:
        for index in np.argsort(-np.abs(w), kind="stable")[: np.count_nonzero(w)]:
            column, term = features.origin(int(index))
            if term is None or index < features.starts[0] or features.encoders[column].is_readable(term):
                name = feature_name(features, column, term)
                yield TopFeature(feature=name, column=features.schema.feature_name(column), weight=w[index])

    listed = machines.w_of(slice(_MOST_MACHINES))
    each = (as_dense(listed[number : number + 1])[0] for number in range(listed.shape[0]))
    return [list(islice(ranked(w), _TOP_FEATURES)) for w in each]


def by_features(
    features: Features, machines: Machines, table: Table, matrix: Matrix, mixes: Any, top: int
) -> Iterator[Parts]:
    """A number is measured from what fills its empty cells, unless the rows are sparse."""
    typical, positions = np.zeros(matrix.shape[1]), features.schema.locate(table)
    if isinstance(matrix, np.ndarray) or features.encoders:
        typical[: features.starts[0]] = features.scaling.scaled_means()
    always = np.flatnonzero(typical)
    cells = {column: table.column_at(positions[column]) for column in features.encoders}
    for row, mix in enumerate(mixes):
        values = sparse.csr_array(matrix[row : row + 1])
        indices = np.union1d(values.indices, always)
        offsets = -typical[indices]
        offsets[np.searchsorted(indices, values.indices)] += values.data
        if machines.uses_w:
            parts = offsets * (mix @ machines.w[:, indices])
        else:
            parts = offsets * ((machines.coefficients @ mix) @ machines.vectors[:, indices])
        n_numbers = np.searchsorted(indices, features.starts[0])
        named = {features.origin(int(indices[at])): parts[at] for at in _largest(parts[:n_numbers], top)}
        terms: dict[int, dict[Any, float]] = defaultdict(dict)
        for index, part in zip(indices[n_numbers:].tolist(), parts[n_numbers:].tolist(), strict=True):
            column, term = features.origin(index)
            terms[column][term] = part
        for column, own in terms.items():
            credits = features.encoders[column].credit(cells[column][row], own)
            named |= {(column, term): part for term, part in credits.items() if part}
        yield [
            {
                "feature": feature_name(features, column, term),
                "column": features.schema.feature_name(column),
                "contribution": float(part),
            }
            for (column, term), part in nlargest(top, named.items(), key=lambda item: abs(item[1]))
        ]


def by_vectors(
    machines: Machines, rows: np.ndarray, labels: Sequence[Any], matrix: Matrix, mixes: Any, top: int
) -> Iterator[Parts]:
    """`rows` and `labels` are those of the support vectors."""
    if not len(rows):
        yield from ([] for _ in mixes)
        return
    if isinstance(machines, RegionalMachines):
        yield from _by_local_vectors(machines, rows, labels, matrix, mixes, top)
        return
    # With a machine for each vector, the decision values are the kernel's.
    each = replace(machines, coefficients=sparse.eye_array(len(rows), format="csr"), b=np.zeros(len(rows)))
    step = max(1, _MOST_CELLS // len(rows))
    for start in range(0, matrix.shape[0], step):
        for kernel in each.values(matrix[start : start + step]):
            parts = kernel * (machines.coefficients @ next(mixes))
            yield [
                {"row": int(rows[at]), "label": labels[at], "contribution": float(parts[at])}
                for at in _largest(parts, top)
            ]


def _by_local_vectors(
    machines: RegionalMachines, rows: np.ndarray, labels: Sequence[Any], matrix: Matrix, mixes: Any, top: int
) -> Iterator[Parts]:
    """Only the vectors of a row's own region have a part in its value."""
    points = machines.points(matrix)
    for at, (number, mix) in enumerate(zip(machines.partition.regions_of(points).tolist(), mixes, strict=True)):
        if (region := machines.region(number)) is None:
            yield []
            continue
        own_labels, own_mix = [labels[vector] for vector in region.vectors.tolist()], iter([mix[region.numbers]])
        yield from by_vectors(region.machines, rows[region.vectors], own_labels, points[at : at + 1], own_mix, top)


def machine_mixes(machines: Machines, outcome: Outcome, matrix: Matrix) -> Iterator[np.ndarray]:
    """For each row, how much each machine counts in the decision value of its predicted class."""
    if len(machines.b) == 1:
        yield from (np.ones(1) for _ in outcome.predictions)
        return
    step = max(1, _MOST_CELLS // len(machines.b))
    for start in range(0, matrix.shape[0], step):
        span = slice(start, start + step)
        for predicted, values in zip(outcome.predictions[span], machines.values(matrix[span]), strict=True):
            signs = machines.signs(np.array([predicted]))[:, 0]
            # One against one, a class scores its votes plus this share of its machines' values.
            yield signs / (3 * (abs(signs @ values) + 1)) if machines.pairwise else signs


def explanations(parts: Iterator[Parts], outcome: Outcome) -> list[Explanation]:
    values = outcome.decision_values
    if values.ndim > 1:
        values = values[np.arange(len(values)), outcome.predictions]
    return [
        Explanation(contributions=listed, rest=value - sum(part["contribution"] for part in listed))
        for listed, value in zip(parts, values.tolist(), strict=True)
    ]


def _largest(parts: np.ndarray, top: int) -> np.ndarray:
    return np.argsort(-np.abs(parts), kind="stable")[: min(top, np.count_nonzero(parts))]
