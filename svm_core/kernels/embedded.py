"""The kernel matrices of an `Embedding`: the named kernel of the joint points, plus the additive part."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.kernels.additive import AdditivePart
from svm_core.kernels.embedding import BasisMap, Embedding
from svm_core.kernels.matrices import KernelMatrix
from svm_core.kernels.point_matrices import PointMatrix


class SumMatrix(KernelMatrix):
    """The kernel of the joint points, plus the additive part."""

    worth_storing = True

    def __init__(self, joint: KernelMatrix, additive: AdditivePart, sensitivity: np.ndarray | None = None) -> None:
        self._joint, self._additive, self.sensitivity = joint, additive, sensitivity
        self.dtype, self.n_rows = joint.dtype, joint.n_rows
        self.work_per_entry = joint.work_per_entry  # Of `multiply`, in which the additive part is all but free.

    @cached_property
    def diagonal(self) -> np.ndarray:
        return np.asarray(self._joint.diagonal + self._additive.diagonal)

    def tile(self, targets: np.ndarray, sources: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        tile = self._joint.tile(targets, sources, out)
        self._additive.add_to(tile, targets, sources)
        return tile

    def multiply(self, targets: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
        out = self._joint.multiply(targets, sources, weights)
        out[0] += self._additive.multiply(targets, sources, weights)
        return out


class EmbeddedVectors:
    """Support vectors, for prediction. Their additive part collapses to one curve for each column and machine."""

    def __init__(self, embedding: Embedding, vectors: Matrix, joint: PointMatrix) -> None:
        self._embedding, self._vectors, self._joint = embedding, vectors, joint
        self.n_rows, self.work_per_entry = joint.n_rows, joint.work_per_entry
        self._to_joint = BasisMap(embedding.curves, embedding.joint)
        # By the id of the coefficients, which are held so that the id stays theirs.
        self._collapsed: dict[int, tuple[Any, BasisMap]] = {}

    def project(self, queries: Matrix, coefficients: Any) -> np.ndarray:
        """See `PointMatrix.project`."""
        sums = self._joint.project(self._to_joint(queries), coefficients)
        if self._embedding.additive.shape[1]:
            sums += as_dense(self._to_sums(coefficients)(queries)).T
        return sums

    def _to_sums(self, coefficients: Any) -> BasisMap:
        if id(coefficients) not in self._collapsed:
            curves, additive = self._embedding.curves, self._embedding.additive
            w = additive.T @ (curves.basis(self._vectors).T @ coefficients)
            self._collapsed[id(coefficients)] = coefficients, BasisMap(curves, sparse.csr_array(additive @ w))
        return self._collapsed[id(coefficients)][1]
