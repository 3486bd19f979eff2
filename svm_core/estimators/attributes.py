"""A fit in scikit-learn's layouts and signs. Each is made on first use, so `fit` does not wait for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config

from svm_core.estimators.spaces import Space
from svm_core.model.machines import Machines


@dataclass(frozen=True)
class Fitted:
    space: Space
    machines: Machines
    rows: np.ndarray  # Of X, for each of the machines' vectors.
    classes: np.ndarray  # The class number of each; 0 if there are no classes.

    @property
    def sign(self) -> int:
        """scikit-learn's positive class is the second of two classes, but the first of each of many pairs."""
        return -1 if self.machines.pairwise else 1

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.classes, kind="stable")

    @cached_property
    def support(self) -> np.ndarray:
        return np.asarray(self.rows[self._order], np.int32)

    @cached_property
    def n_support(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=max(self.machines.sides.max() + 1, 1)).astype(np.int32)

    @cached_property
    def support_vectors(self) -> Any:
        return self._like_input(self.space.support_vectors(self.machines, self._order))

    @cached_property
    def dual_coef(self) -> Any:
        entries = self.machines.coefficients[self._order].tocoo()
        lines, n_lines = entries.col, len(self.machines.b)
        if self.machines.pairwise:  # A line for each class that a vector's own class is paired with.
            own = self.classes[self._order][entries.row]
            other = self.machines.sides[entries.col].sum(axis=1) - own
            lines, n_lines = other - (other > own), self.machines.sides.max()
        table = np.zeros((n_lines, len(self.rows)))
        table[lines, entries.row] = self.sign * entries.data
        return self._like_input(table)

    @cached_property
    def intercept(self) -> np.ndarray:
        return np.asarray(self.sign * self.machines.intercepts)

    @cached_property
    def coef(self) -> Any:
        coef = self._like_input(self.sign * self.machines.w_of(slice(None)))
        (coef.data if sparse.issparse(coef) else coef).flags.writeable = False
        return coef

    def _like_input(self, table: Any) -> Any:
        if type(self.space) is not Space or not sparse.issparse(self.machines.vectors):
            return table
        return (sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix)(table)
