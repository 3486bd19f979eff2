"""Novelty detection."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from svm_core.data.targets import Targets
from svm_core.estimators.base import BaseSVM
from svm_core.runtime.progress import Report


@dataclass(kw_only=True, repr=False, eq=False)
class OneClassSVM(OutlierMixin, BaseSVM):  # type: ignore[misc]
    """A boundary that leaves out at most a share `nu` of the rows, in place of scikit-learn's."""

    nu: float = 0.5

    _task = "novelty"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, on_progress: Report | None = None) -> Self:
        """`y` is ignored."""
        return super().fit(X, y, sample_weight, on_progress=on_progress)

    def predict(self, X: Any) -> np.ndarray:
        """1 for a normal row, -1 for a novel one."""
        return self._outcome(X).predictions

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for a novel row."""
        return self._outcome(X).decision_values

    def score_samples(self, X: Any) -> np.ndarray:
        return np.asarray(self.decision_function(X) + self.offset_)

    @property
    def offset_(self) -> np.ndarray:
        return np.asarray(-self.intercept_)

    def _targets(self, y: Any, weights: np.ndarray) -> Targets:
        return Targets(np.zeros(len(weights)), weights)
