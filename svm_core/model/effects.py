"""How far each of the user's columns moves a row's decision value from that of some typical rows."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.features import Features
from svm_core.model.background import mean_row, typical_vectors
from svm_core.model.machines import Machines
from svm_core.model.results import ColumnEffects
from svm_core.model.shapley import Coalitions, coalitions
from svm_core.model.summary import MOST_LISTED
from svm_core.runtime.threads import map_threads
from svm_core.tasks import Task
from svm_core.tasks.outcome import Outcome

_FEWEST_TYPICAL, _MOST_TYPICAL = 2, 16
_FEWEST_BLENDS, _MOST_BLENDS = 16, 256  # Of a row with each typical one.
# In multiply-adds for a row. Up to the first, it gets more blends; beyond the second, fewer typical rows.
_AMPLE_WORK, _HEAVY_WORK = 5 * 10**7, 2 * 10**9
_WORK_OF_A_ROW, _WORK_OF_A_PAIR, _WORK_OF_A_CELL = 10**6, 5 * 10**5, 30  # In Python and NumPy.
_MOST_CELLS = 1 << 20
_TIE = 1e-9  # Values closer than this differ by rounding.


class _Pair(NamedTuple):
    """A row and a typical one, at some features of the matrix. Both are 0 at all the others."""

    features: np.ndarray
    own: np.ndarray
    typical: np.ndarray


class Effects:
    """Shapley values. A coalition of columns is a blend: the row's cells in those, and a typical row's in the rest."""

    def __init__(self, features: Features, machines: Machines, task: Task, knows_means: bool) -> None:
        self._features, self._machines, self._task, self._knows_means = features, machines, task, knows_means
        self._n_columns, self._is_linear = len(features.schema.used), machines.kernel.is_linear
        # The last feature of an imported model may stand for all the columns that it never saw.
        self._owners = np.append(features.owners, self._n_columns)[: len(machines.centre)]

    def of(self, matrix: Matrix, outcome: Outcome, n_threads: int = 1) -> list[ColumnEffects]:
        """Each row is worked out alone, so that its batch changes nothing."""
        values = outcome.decision_values.reshape(matrix.shape[0], -1)
        classes = outcome.predictions if values.shape[1] > 1 else np.zeros(len(values), np.intp)

        def of_row(row: int) -> ColumnEffects:
            effects = self._named(self._shares(matrix[row : row + 1], int(classes[row])))
            return ColumnEffects(base=float(values[row, classes[row]]) - sum(effects.values()), effects=effects)

        return map_threads(of_row, range(len(values)), 1 if self._is_linear else n_threads)

    def work_per_row(self, n_held: int | None = None) -> int:
        """About how many multiply-adds. `n_held` is how many columns of a sparse row are not 0."""
        if self._is_linear:
            return 3 * self._machines.work_per_row + _WORK_OF_A_ROW + _WORK_OF_A_CELL * len(self._owners)
        n_differing = self._n_columns if n_held is None else min(self._n_columns, n_held + self._n_held)
        n_blends = max(min(self._n_blends, 2 ** min(n_differing, 30)), 2 * n_differing + 2)
        each = self._machines.work_per_row + _WORK_OF_A_CELL * max(n_differing, self._n_held)
        return _WORK_OF_A_ROW + self._n_typical * (_WORK_OF_A_PAIR + n_blends * each)

    def n_listed(self, n_held: int | None = None) -> int:
        """About how many effects a row has."""
        if n_held is None or self._n_columns <= MOST_LISTED:
            return self._n_columns
        return min(self._n_columns, n_held + int(self.background.size))

    @cached_property
    def _n_held(self) -> int:
        """By a support vector."""
        return int(self._machines.vectors.size // max(1, self._machines.vectors.shape[0]))

    @cached_property
    def _work_per_blend(self) -> int:
        return self._machines.work_per_row + _WORK_OF_A_CELL * self._n_held

    @cached_property
    def _n_typical(self) -> int:
        two_orders = 2 * max(1, min(self._n_columns, 2 * self._n_held)) * self._work_per_blend
        return min(max(_HEAVY_WORK // two_orders, _FEWEST_TYPICAL), _MOST_TYPICAL)

    @cached_property
    def _n_blends(self) -> int:
        return min(max(_AMPLE_WORK // (self._n_typical * self._work_per_blend), _FEWEST_BLENDS), _MOST_BLENDS)

    @cached_property
    def background(self) -> Matrix:
        features, vectors = self._features, self._machines.vectors
        if not self._is_linear and vectors.shape[0]:
            return typical_vectors(features, vectors, self._n_typical, self._knows_means)
        # Measured from their means, the thousands of columns that a sparse row lacks would each have an effect.
        if self._n_columns > MOST_LISTED and (sparse.issparse(vectors) or features.schema.first_index is not None):
            return sparse.csr_array((1, len(self._owners)))
        return sparse.csr_array(mean_row(features)) if features.is_wide else mean_row(features)

    @cached_property
    def _typical_values(self) -> tuple[np.ndarray, np.ndarray]:
        return self._values_and_scores(self.background)

    def _values_and_scores(self, rows: Matrix) -> tuple[np.ndarray, np.ndarray]:
        return self._machines.values(rows), self._machines.predict(rows, self._task).decision_values

    def _shares(self, row: Matrix, label: int) -> np.ndarray:
        own, mixes = self._mixes(row, label)
        pairs = list(_pairs(row, self.background))
        if self._is_linear:
            ((features, cells, typical),) = pairs
            parts = (cells - typical) * self._weights(own, mixes[0], features)
            return np.bincount(self._owners[features], parts, self._n_columns)
        random, games, shares = np.random.default_rng(0), [], np.zeros(self._n_columns + 1)
        for pair in pairs:
            players = np.unique(self._owners[pair.features[pair.own != pair.typical]])
            games.append((players, coalitions(len(players), self._n_blends, random)))
        blends = (piece for pair, game in zip(pairs, games, strict=True) for piece in self._blends(pair, *game))
        values = np.concatenate([self._machines.values(rows)[:, own] for rows in self._stacked(blends)])
        start = 0
        for (players, game), mix in zip(games, mixes, strict=True):
            shares[players] += game.shares(values[start : start + len(game)] @ mix)
            start += len(game)
        return shares / len(pairs)

    def _mixes(self, row: Matrix, label: int) -> tuple[np.ndarray, np.ndarray]:
        """The class's machines; and for each typical row, how much a change in each counts in the decision value."""
        machines = self._machines
        if not machines.pairwise:
            return np.array([label]), np.ones((self.background.shape[0], 1))
        # A vote that is won or lost is shared out as the change in its machine's value is. So is the tie-breaker.
        every_sign = machines.signs(np.array([label]))[:, 0]
        own, signs = np.flatnonzero(every_sign), every_sign[every_sign != 0]
        (values, scores), (typical_values, typical_scores) = self._values_and_scores(row), self._typical_values
        changes = values[:, own] - typical_values[:, own]
        votes = signs * ((values[:, own] > 0) * 1.0 - (typical_values[:, own] > 0))
        rest = scores[0, label] - typical_scores[:, label] - votes.sum(axis=1)
        return own, _ratios(votes, changes) + np.outer(_ratios(rest, changes @ signs), signs)

    def _weights(self, own: np.ndarray, mix: np.ndarray, features: np.ndarray) -> np.ndarray:
        machines = self._machines
        if machines.uses_w:
            return np.asarray(mix @ machines.w[np.ix_(own, features)])
        return np.asarray((machines.coefficients[:, own] @ mix) @ machines.vectors[:, features])

    def _blends(self, pair: _Pair, players: np.ndarray, game: Coalitions) -> Iterator[Matrix]:
        width, step = len(self._owners), max(1, _MOST_CELLS // (len(pair.features) + len(self._machines.b)))
        # A feature that is no player's is the same in both rows, so it may follow any.
        followed = np.searchsorted(players, self._owners[pair.features]).clip(max=len(players) - 1)
        for start in range(0, len(game), step):
            is_own = game.members(slice(start, start + step))[:, followed] if len(players) else [[True]]
            cells = np.where(is_own, pair.own, pair.typical)
            if isinstance(self.background, np.ndarray):
                yield cells
            else:
                rows, places = cells.nonzero()
                starts = np.searchsorted(rows, np.arange(len(cells) + 1))
                yield sparse.csr_array((cells[rows, places], pair.features[places], starts), (len(cells), width))

    def _stacked(self, pieces: Iterator[Matrix]) -> Iterator[Matrix]:
        """Small pieces are joined, since each call of the machines has a cost of its own."""
        waiting, n_cells = list[Matrix](), 0
        for piece in pieces:
            if n_cells > _MOST_CELLS:
                yield _stack(waiting)
                waiting, n_cells = [], 0
            waiting.append(piece)
            n_cells += piece.size + piece.shape[0] * len(self._machines.b)
        yield _stack(waiting)

    def _named(self, shares: np.ndarray) -> dict[str, float]:
        """Of a wide table, only the columns that have an effect. What has no name is left to the base."""
        if self._n_columns <= MOST_LISTED:
            columns = np.arange(self._n_columns)
        else:
            columns = np.flatnonzero(shares[: self._n_columns])
        schema = self._features.schema
        listed = zip(schema.used[columns].tolist(), (shares[columns] + 0.0).tolist(), strict=True)
        return {schema.name(position): share for position, share in listed if position != schema.spare}


def _pairs(row: Matrix, background: Matrix) -> Iterator[_Pair]:
    if isinstance(background, np.ndarray):
        own = as_dense(row)[0]
        yield from (_Pair(np.arange(len(own)), own, typical) for typical in background)
        return
    row = sparse.csr_array(row)
    for start, stop in pairwise(background.indptr):
        features = np.union1d(row.indices, background.indices[start:stop])
        pair = _Pair(features, *np.zeros((2, len(features))))
        pair.own[np.searchsorted(features, row.indices)] = row.data
        pair.typical[np.searchsorted(features, background.indices[start:stop])] = background.data[start:stop]
        yield pair


def _stack(pieces: list[Matrix]) -> Matrix:
    return sparse.vstack(pieces, "csr") if sparse.issparse(pieces[0]) else np.ascontiguousarray(np.concatenate(pieces))


def _ratios(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.asarray(np.divide(above, below, out=np.zeros(below.shape), where=np.abs(below) > _TIE))
