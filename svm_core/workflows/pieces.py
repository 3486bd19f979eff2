"""A table is predicted a piece at a time, so that its features and its scores are never all in memory."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.table import Table
from svm_core.features.pipeline import DENSE_FEATURES_PER_NUMBER, MOST_DENSE_FEATURES, MOST_ODD_COLUMNS, Oddity
from svm_core.model.notices import MOST_NOTICES, drift_notices
from svm_core.model.trained import TrainedModel
from svm_core.workflows.answers import Answer

PIECE_BYTES = 2**27
# About what each takes while its piece is predicted, copies included.
ROW_BYTES, FEATURE_BYTES, CLASS_BYTES, CHARACTER_BYTES = 200, 32, 32, 100
WORDY = ("text", "sequence")


def pieces(model: TrainedModel, table: Table, answer_bytes: int = 0) -> Iterator[tuple[slice, Table]]:
    """Each piece, with its rows in `table`. `answer_bytes` is what a row's answer takes on the way."""
    if table.n_rows == 1:
        yield slice(0, 1), table
        return
    each = ROW_BYTES + FEATURE_BYTES * _width(model, table) + CLASS_BYTES * len(model.classes) + answer_bytes
    totals = np.cumsum(each + CHARACTER_BYTES * _characters(model, table))
    start = 0
    while start < table.n_rows:
        before = totals[start - 1] if start else 0
        stop = max(start + 1, int(np.searchsorted(totals, before + PIECE_BYTES, "right")))
        yield slice(start, stop), table if stop - start == table.n_rows else table.keeping(slice(start, stop))
        start = stop


class Warnings:
    """Adds up the warnings of a table's pieces, to what the whole table would have been given."""

    def __init__(self, model: TrainedModel) -> None:
        self._schema, self._about_the_file, self._counts = model.schema, list[Any](), Counter[Oddity]()

    def add(self, piece: Answer) -> None:
        self._about_the_file += piece.get("notices", ())
        for oddity in piece["oddities"]:
            self._counts[oddity._replace(n_rows=0)] += oddity.n_rows

    def listed(self) -> list[dict[str, Any]]:
        """A piece names only its first few columns, so only the counts of the first few are whole."""
        totals = sorted(oddity._replace(n_rows=count) for oddity, count in self._counts.items())
        whole = (one for _, found in groupby(totals, attrgetter("check")) for one in islice(found, MOST_ODD_COLUMNS))
        return (self._about_the_file + drift_notices(self._schema, whole))[:MOST_NOTICES]


def _width(model: TrainedModel, table: Table) -> int:
    """How many features a row holds in memory."""
    if sparse.issparse(table.cells) and sparse.issparse(model.machines.vectors) and not model.schema.feature_types:
        return int(table.cells.size // table.n_rows)  # type: ignore[union-attr]
    n_numbers, width = len(model.schema.numeric), int(model.features.starts[-1])
    spread = min(width, max(MOST_DENSE_FEATURES, DENSE_FEATURES_PER_NUMBER * n_numbers))
    return max(spread, len(model.schema.used))


def _characters(model: TrainedModel, table: Table) -> np.ndarray:
    """For each row, in its texts and sequences."""
    lengths = np.zeros(table.n_rows, np.int64)
    wordy = [feature for feature, kind in model.schema.feature_types.items() if kind in WORDY]
    for position in model.schema.locate(table)[wordy].tolist() if wordy else ():
        lengths += [len(cell) if isinstance(cell, str) else 0 for cell in table.column_at(position).tolist()]
    return lengths
