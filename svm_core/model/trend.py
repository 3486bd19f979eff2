"""The additive SVM of all the rows, which the local SVMs of a model with regions refine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense
from svm_core.kernels.curves import Curves
from svm_core.kernels.embedding import BasisMap


@dataclass(frozen=True, eq=False)
class Trend:
    """It has one output or, with more than two classes, one for each class against the rest."""

    curves: Curves
    w: np.ndarray  # basis × outputs.
    b: np.ndarray

    @cached_property
    def _sums(self) -> BasisMap:
        return BasisMap(self.curves, sparse.csr_array(self.w))

    def values(self, rows: Matrix) -> np.ndarray:
        """rows × outputs."""
        return np.asarray(as_dense(self._sums(rows)) + self.b)


def for_machines(outputs: np.ndarray, rows: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """From a trend's `outputs`, its value at each of `rows` for the machine of `sides[k]`. The two broadcast."""
    if outputs.shape[1] == 1:
        return np.asarray(outputs[rows, 0])
    negative, positive = sides.T
    own = outputs[rows, positive]
    return np.asarray(np.where(negative < 0, own, (own - outputs[rows, negative]) / 2))
