"""An RBF model imported from LIBSVM without a range file, whose distances count indices that it never saw."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_matrix
from svm_core.data.table import Table
from svm_core.features.pipeline import Oddity
from svm_core.model.results import ColumnEffects, Explanation
from svm_core.model.trained import TrainedModel
from svm_core.tasks.outcome import Outcome


class LibsvmRbfModel(TrainedModel):
    """LIBSVM text with such indices gets one more column: its length in them, where every vector is 0."""

    def _matrix(self, table: Table, oddities: list[Oddity]) -> Matrix:
        matrix = self.features.apply(table, oddities)
        if table.first_index is None:
            return matrix
        cells, first = sparse.coo_array(table.cells), self.schema.locate(table)[0] - self.schema.used[0]
        outside = (cells.col < first) | (cells.col >= first + self.schema.width)
        if not outside.any():
            return matrix
        lengths = np.sqrt(np.bincount(cells.row[outside], cells.data[outside] ** 2, table.n_rows))
        return as_matrix(sparse.hstack([sparse.csr_array(matrix), lengths[:, None]]))

    def outcome_of(self, matrix: Matrix, *settings: Any, **named: Any) -> Outcome:
        return TrainedModel.outcome_of(self._as_wide_as(matrix), matrix, *settings, **named)

    def _explain(self, table: Table, matrix: Matrix, outcome: Outcome, top: int) -> list[Explanation]:
        return TrainedModel._explain(self._as_wide_as(matrix), table, matrix, outcome, top)

    def _column_effects(self, matrix: Matrix, outcome: Outcome, n_threads: int) -> list[ColumnEffects]:
        return self._as_wide_as(matrix).effects.of(matrix, outcome, n_threads)

    def _as_wide_as(self, matrix: Matrix) -> TrainedModel:
        return self._widened if matrix.shape[1] > len(self.machines.centre) else self

    @cached_property
    def _widened(self) -> TrainedModel:
        vectors = sparse.csr_array(self.machines.vectors, copy=True)
        vectors.resize((vectors.shape[0], vectors.shape[1] + 1))
        return replace(
            self, machines=replace(self.machines, vectors=vectors, centre=np.append(self.machines.centre, 0))
        )
