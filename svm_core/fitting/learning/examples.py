"""The rows that a kernel is learned from, and the small blocks of them that each step looks at."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.fitting.distinct import Distinct, merge_repeats
from svm_core.fitting.learning.wild_targets import tamed

# A rare class counts for as much as this many times its rows would, in a table of even classes.
_WORTH_OF_RARE_ROWS = 4
_RECURRING = 5  # Rows, on average, for each different one.
_MOST_SPELLED_OUT = 8192  # Rows that weights stand for.


class Map(NamedTuple):
    """Where the rows lie, for some kernel."""

    points: Matrix
    squared_norms: np.ndarray


class Block(NamedTuple):
    columns: np.ndarray  # Those of the matrix that `rows` holds.
    rows: np.ndarray
    targets: np.ndarray  # rows × outputs, standardised.
    weights: np.ndarray
    # 1 where a higher prediction than the target does no harm, -1 where a lower one does none, and else 0.
    slack_side: np.ndarray


@dataclass(frozen=True)
class Examples:
    matrix: Matrix
    targets: Matrix  # rows × outputs: measurements, or each class's share of the row.
    weights: np.ndarray  # Their mean is 1.
    has_classes: bool = False
    weight_unit: float = 1.0  # What the weights were divided by.
    offsets: np.ndarray | None = None  # Like `targets`: what is predicted already, which the kernel is to refine.

    @classmethod
    def of(cls, matrix: Matrix, distinct: Distinct, n_classes: int) -> "Examples":
        """Equal rows become one, with their mean target: a row that its copy predicts would teach only that.

        But where rows recur as a rule, as in a table of a few categories, new ones will too, and twins stay apart.
        """
        rows, values = matrix[distinct.rows], distinct.targets if n_classes else tamed(distinct.targets)
        merged, total = merge_repeats(rows, np.zeros(len(values)), distinct.weights), float(distinct.weights.sum())
        sizes = np.diff(merged.starts)
        if merged.weights[sizes > 1].sum() > total / 2 or len(distinct.members) >= _RECURRING * len(sizes):
            count = int(max(len(values), min(total, _MOST_SPELLED_OUT)))
            members = np.searchsorted(np.cumsum(distinct.weights), (np.arange(count) + 0.5) * total / count)
            firsts, owners, shares = members, np.arange(count), np.ones(count)
            weights = np.full(count, min(1, total / count))
        else:
            members, firsts, weights = merged.members, merged.rows, merged.weights
            owners = np.repeat(np.arange(len(sizes)), sizes)
            shares = distinct.weights[members] / weights[owners]
        if n_classes > 2:
            targets = sparse.csr_array((shares, (owners, values[members])), (len(firsts), n_classes))
        else:
            targets = np.bincount(owners, shares * values[members])[:, None]
        return cls(rows[firsts], targets, weights / weights.mean(), bool(n_classes), float(weights.mean()))

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, chosen: np.ndarray) -> "Examples":
        return replace(self, matrix=self.matrix[chosen], targets=self.targets[chosen], weights=self.weights[chosen])

    @cached_property
    def chances(self) -> np.ndarray:
        """How readily each row is drawn. A rare class is drawn more, or a block would hold too little of it."""
        if not self.has_classes:
            return np.ones(len(self))
        return np.asarray(self._class_shares @ np.maximum(self._class_shares.sum(axis=0), 1) ** -0.5)

    @cached_property
    def worth(self) -> float:
        """About how many rows of even classes would tell as much."""
        if not self.has_classes:
            return len(self)
        return float(min(len(self), _WORTH_OF_RARE_ROWS * (len(self) - self._class_shares.sum(axis=0).max()) + 1))

    @cached_property
    def _class_shares(self) -> Matrix:
        return self.targets if self.targets.shape[1] > 1 else np.hstack([1 - self.targets, self.targets])

    @cached_property
    def moments(self) -> tuple[np.ndarray, float]:
        """Each output's mean among the rows as they are drawn, and the outputs' deviation."""
        chances = self.chances / self.chances.sum()
        means = chances @ self.targets
        variance = np.mean(chances @ (self.targets * self.targets) - means**2)
        return means, float(np.sqrt(variance)) if variance > 1e-12 else 1.0

    def draw(self, size: int, random: np.random.Generator, near: Map | None = None) -> np.ndarray:
        """Rows by their chances; if given a map, from the twice as many that lie nearest to one."""
        if size >= len(self):
            return np.arange(len(self))
        turns = random.exponential(size=len(self)) / self.chances
        if near and 2 * size < len(self):
            distances = near.squared_norms - 2 * (near.points @ as_dense(near.points[[turns.argmin()]])[0])
            turns[np.argpartition(distances, 2 * size)[2 * size :]] = np.inf
        return np.argpartition(turns, size)[:size]

    def block(self, chosen: np.ndarray, needed: np.ndarray) -> Block:
        """Of a sparse matrix it has only the `needed` columns, and those that these rows use."""
        rows, targets, (means, deviation) = self.matrix[chosen], as_dense(self.targets[chosen]), self.moments
        columns = np.arange(rows.shape[1])
        if sparse.issparse(rows):
            columns = np.union1d(rows.indices, needed)
            rows = rows[:, columns].toarray()
        means = means if self.offsets is None else self.offsets[chosen]
        if self.has_classes and targets.shape[1] > 1:
            present = targets.any(axis=0)
            targets, means = targets[:, present], means[..., present]
        side = np.subtract(targets > 1 - 1e-9, targets < 1e-9, dtype=np.float32) * self.has_classes
        standardised = ((targets - means) / deviation).astype(np.float32)
        return Block(columns, rows, standardised, self.weights[chosen].astype(np.float32), side)
