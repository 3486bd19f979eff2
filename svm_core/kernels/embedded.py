"""The kernel matrices of an `Embedding`: the named kernel of each joint part, plus the additive part."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from svm_core.data.matrix import Matrix, as_dense, as_matrix
from svm_core.kernels.additive import AdditivePart
from svm_core.kernels.embedding import BasisMap, Embedding, in_strips
from svm_core.kernels.matrices import KernelMatrix
from svm_core.kernels.point_matrices import PointMatrix
from svm_core.runtime.compiled.scratch import scratch

_WIDEST_FILLED = 1024  # Sparse queries up to this width are quicker to embed as dense ones.
_RUN = 512  # Queries that are embedded at once.


class SumMatrix(KernelMatrix):
    """Σ share × part, plus the additive part."""

    worth_storing = True

    def __init__(
        self,
        parts: Sequence[KernelMatrix],
        shares: np.ndarray,
        additive: AdditivePart | None,
        sensitivity: np.ndarray | None = None,
    ) -> None:
        self._parts, self._additive = list(zip(shares.tolist(), parts, strict=True)), additive
        self.dtype, self.n_rows, self.sensitivity = parts[0].dtype, parts[0].n_rows, sensitivity
        # Of `multiply`, in which the additive part is all but free.
        self.work_per_entry = sum(part.work_per_entry for part in parts)

    @cached_property
    def diagonal(self) -> np.ndarray:
        joint = sum(share * part.diagonal for share, part in self._parts)
        return np.asarray(joint + self._additive.diagonal if self._additive else joint)

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        (first_share, first), *others = self._parts
        tile = first.tile(targets, sources, out)
        if first_share != 1:
            tile *= first_share
        for share, part in others:
            more = part.tile(targets, sources, scratch("part", tile.size, self.dtype).reshape(tile.shape))
            more *= share
            tile += more
        if self._additive:
            self._additive.add_to(tile, targets, sources)
        return tile

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        out = np.asarray(sum(share * part.multiply(targets, sources, weights) for share, part in self._parts))
        if self._additive:
            out[0] += self._additive.multiply(targets, sources, weights)
        return out


class EmbeddedVectors:
    """Support vectors, for prediction. Their additive part collapses to one curve for each column and machine."""

    def __init__(self, embedding: Embedding, vectors: Matrix, parts: Sequence[PointMatrix]) -> None:
        self._embedding, self._vectors, self._map = embedding, vectors, BasisMap(embedding.curves, embedding.joint)
        self._parts = list(zip(embedding.shares.tolist(), embedding.parts, parts, strict=True))
        self.n_rows, self.work_per_entry = parts[0].n_rows, sum(part.work_per_entry for part in parts)
        # By the id of the coefficients, which are held so that the id stays theirs; and by whether it is in strips.
        self._collapsed: dict[tuple[int, bool], tuple[Any, Matrix]] = {}

    def project(self, queries: Matrix, coefficients: Any) -> np.ndarray:
        """See `PointMatrix.project`."""
        if not isinstance(queries, np.ndarray) and queries.shape[1] > _WIDEST_FILLED:
            added = self._embedding.curves.basis(queries) @ self._additive(coefficients, False)
            return self._summed(self._map(queries), added.toarray(), coefficients)
        strips = self._additive(coefficients, True)
        if queries.shape[0] <= _RUN:
            return self._summed(*self._map.with_sums(as_dense(queries), strips), coefficients)
        runs = (queries[first : first + _RUN] for first in range(0, queries.shape[0], _RUN))
        return np.hstack([self.project(run, coefficients) for run in runs])

    def _summed(self, points: Matrix, added: np.ndarray, coefficients: Any) -> np.ndarray:
        if len(self._parts) == 1:
            sums = self._parts[0][2].project(points, coefficients)
        else:
            each = (share * part.project(as_matrix(points[:, own]), coefficients) for share, own, part in self._parts)
            sums = np.asarray(sum(each))
        if added.shape[1]:
            sums += added.T[: len(sums)]
        return sums

    def _additive(self, coefficients: Any, cut_up: bool) -> Matrix:
        """basis × machines; or × 0, without an additive part."""
        if (key := (id(coefficients), cut_up)) not in self._collapsed:
            additive = self._embedding.additive
            w = self._embedding.collapsed(self._vectors, coefficients) if additive.nnz else additive[:, :0]
            self._collapsed[key] = coefficients, in_strips(w) if cut_up else w
        return self._collapsed[key][1]
