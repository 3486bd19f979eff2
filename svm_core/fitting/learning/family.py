"""The kernels that learning chooses among, each given by a vector of logarithms that starts at 0."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.matrix import as_dense, column_variances, sample_of
from svm_core.fitting.learning import criterion
from svm_core.fitting.learning.examples import Examples
from svm_core.fitting.learning.ramps import Ramps
from svm_core.fitting.learning.symmetric import add_products
from svm_core.kernels.embedding import Embedding

# Where learning starts, beside a joint kernel of size 1: gamma × the rows' variance; the additive part's; the noise.
_FIRST_SPREAD, _FIRST_ADDITIVE, _FIRST_NOISE = 1.0, 0.5, 0.5
_LEAST_NOISE = 1e-3
_MOST_SAMPLED = 4096  # Rows, for quantiles and variances.


@dataclass(frozen=True)
class Recipe:
    learns_weights: bool = True  # And a warp for each number.
    additive: bool = True
    parts: int = 1  # Of the joint kernel, each with weights of its own.
    weights: np.ndarray | None = None  # For each group of columns: to keep, or to start from.
    heaviest: float = np.inf  # A greater weight than this does not make the first kernel any wider.
    is_local: bool = False  # Whether it is for regions, and so learned on neighbourhoods alone.


class Logs(NamedTuple):
    """Views of one vector. All but the last three have a row for each part."""

    weights: np.ndarray  # For each group.
    warps: np.ndarray  # For each ramp: how much it stretches its column there.
    gamma: np.ndarray
    share: np.ndarray
    additive_weights: np.ndarray  # For each group.
    additive: np.ndarray
    noise: np.ndarray


class Family:
    """`groups` numbers the columns that share a weight, as `Features.groups` does."""

    def __init__(self, examples: Examples, groups: np.ndarray, recipe: Recipe) -> None:
        sample, sizes = examples.matrix[sample_of(np.arange(len(examples)), _MOST_SAMPLED)], np.bincount(groups)
        self.examples, self.groups, self.recipe, self.n_groups = examples, groups, recipe, len(sizes)
        lone = np.flatnonzero((sizes[groups] == 1) & (recipe.learns_weights or recipe.additive))
        self.ramps = ramps = Ramps.of(sample, lone)
        self.variances = column_variances(sample)
        self._given = np.ones(len(groups)) if recipe.weights is None else recipe.weights[groups]
        if recipe.learns_weights:  # Two categories start as far apart as the values of a flag.
            self._given = self._given * np.where(sizes[groups] > 1, 0.5**0.5, 1)
        self._first_gamma = _FIRST_SPREAD / (self.variances @ np.minimum(self._given, recipe.heaviest) ** 2 or 1)
        spreads = np.bincount(ramps.columns, ramps.heights(as_dense(sample[:, ramps.columns])).var(axis=0), len(groups))
        self._is_straight = spreads == 0
        total = np.where(self._is_straight, self.variances, 1) @ self._given**2 or 1
        self._first_additive = self._given * np.sqrt(_FIRST_ADDITIVE / total / np.where(spreads, spreads, 1))
        shapes = [(recipe.parts, count) for count in (len(sizes), len(ramps.columns), 1, 1)]
        self._shapes = [*shapes, (len(sizes),), (1,), (1,)]
        self._ends = np.cumsum([0, *map(np.prod, self._shapes)]).tolist()
        self.size = self._ends[-1]

    def named(self, vector: np.ndarray) -> Logs:
        spans = zip(self._ends, self._ends[1:], self._shapes, strict=False)
        return Logs(*(vector[start:stop].reshape(shape) for start, stop, shape in spans))

    def noise(self, logs: Logs) -> float:
        return _FIRST_NOISE * float(np.exp(logs.noise[0])) + _LEAST_NOISE

    def joint_factors(self, logs: Logs) -> np.ndarray:
        """parts × columns."""
        return np.asarray(self._given * np.sqrt(self._first_gamma * np.exp(logs.weights + logs.gamma))[:, self.groups])

    def _additive_factors(self, logs: Logs) -> np.ndarray:
        return np.asarray(self._first_additive * np.exp((logs.additive_weights + logs.additive) / 2)[self.groups])

    def _shares(self, logs: Logs) -> np.ndarray:
        return np.asarray(np.exp(logs.share[:, 0]) / np.exp(logs.share).sum())

    def gradient(
        self, logs: Logs, chosen: np.ndarray, usual: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Of the criterion on the `chosen` rows, with their losses. None if it needs more noise to be computed."""
        ramps, block = self.ramps, self.examples.block(chosen, self.ramps.curves.columns)
        columns, places = block.columns, np.searchsorted(block.columns, ramps.columns)
        # Centred on the block, so that float32 keeps the small distances within a neighbourhood.
        rows, heights = (block.rows - block.rows.mean(axis=0)).astype(np.float32), ramps.heights(block.rows[:, places])
        heights -= heights.mean(axis=0)
        factors, shares = self.joint_factors(logs)[:, columns].astype(np.float32), self._shares(logs).tolist()
        stretches, firsts = ramps.widths * np.exp(logs.warps), np.flatnonzero(np.diff(places, prepend=-1))
        parts = []
        for own_factors, own_stretches in zip(factors, stretches, strict=True):
            points = rows.copy()
            if len(firsts):
                moves = heights * (own_stretches - ramps.widths).astype(np.float32)
                points[:, places[firsts]] += np.add.reduceat(moves, firsts, axis=1)
            points *= own_factors
            parts.append((points, *criterion.matern(points)))
        kernel = parts[0][1]  # It is overwritten, but a lone part's is not needed again.
        if len(parts) > 1:
            kernel = np.asarray(sum(share * matrix for share, (_, matrix, _) in zip(shares, parts, strict=True)))
        if self.recipe.additive:
            owners = np.concatenate([columns[straight := self._is_straight[columns]], ramps.columns])
            curves = np.hstack([rows[:, straight], heights]) * self._additive_factors(logs)[owners].astype(np.float32)
            add_products(np.ascontiguousarray(curves), 1.0, kernel)
        if (found := criterion.slopes(kernel, self.noise(logs), block, usual, is_local=self.recipe.is_local)) is None:
            return None
        slopes = self.named(gradient := np.zeros(self.size))
        slopes.noise[:] = found.by_noise
        if self.recipe.additive:
            by_curve = -0.5 * np.einsum("ij,ij->j", curves, found.by_entry @ curves)
            slopes.additive_weights[:] = np.bincount(self.groups[owners], by_curve, self.n_groups)
            slopes.additive[:] = by_curve.sum()
        for part, (points, matrix, pulls) in enumerate(parts):
            pulls *= found.by_entry
            by_point = (points * pulls.sum(axis=1)[:, None] - pulls @ points) * (3 * shares[part])
            by_column = 0.5 * np.einsum("ij,ij->j", points, by_point)
            slopes.weights[part] = np.bincount(self.groups[columns], by_column, self.n_groups)
            by_ramp = np.einsum("ij,ij->j", heights, by_point[:, places])
            slopes.warps[part], slopes.gamma[part] = by_ramp * factors[part, places] * stretches[part], by_column.sum()
            slopes.share[part] = -0.5 * np.vdot(found.by_entry, matrix) * shares[part] if len(parts) > 1 else 0
        slopes.share[:, 0] -= slopes.share.sum() * np.array(shares)
        return gradient, found.losses

    def embedding(self, logs: Logs, gamma: float) -> Embedding:
        """For a kernel with this `gamma`."""
        ramps, width, joint = self.ramps, len(self.groups), []
        by_column = (np.arange(len(ramps.columns)), ramps.columns)
        for factors, warps in zip(self.joint_factors(logs) / np.sqrt(gamma), logs.warps, strict=True):
            moves = sparse.csr_array((ramps.widths * np.expm1(warps), by_column), (len(warps), width))
            warped = sparse.vstack([sparse.eye_array(width), ramps.from_hats(centred=False) @ moves], "csr")
            joint.append((warped * factors).tocsr()[:, np.flatnonzero(factors)])
        additive = sparse.csr_array((joint[0].shape[0], 0))
        if self.recipe.additive:
            factors = self._additive_factors(logs)
            terms = np.concatenate([factors * self._is_straight, factors[ramps.columns]])
            curves = sparse.block_diag([sparse.eye_array(width), ramps.from_hats(centred=True)], "csr")
            additive = (curves * terms).tocsr()[:, np.flatnonzero(terms)]
        starts = np.cumsum([0, *(part.shape[1] for part in joint)])
        extra = (starts, self._shares(logs)) if len(joint) > 1 else ()
        return Embedding(ramps.curves, sparse.hstack(joint, "csr"), additive, *extra)
