"""Support vector regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from svm_core.data.targets import Targets
from svm_core.estimators import inputs
from svm_core.estimators.base import BaseSVM


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVR(RegressorMixin, BaseSVM):  # type: ignore[misc]
    C: float = 1.0

    _task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        return self._outcome(X).predictions

    def _targets(self, y: Any, weights: np.ndarray) -> Targets:
        return Targets(inputs.measurements(y, len(weights)), weights)


@dataclass(kw_only=True, repr=False, eq=False)
class SVR(BaseSVR):
    """Regression where an error within `epsilon` costs nothing, in place of scikit-learn's."""

    epsilon: float = 0.1
    loss: str = "hinge"


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVR(BaseSVR):
    """Regression where at most a share `nu` of the rows lie outside the tube, in place of scikit-learn's."""

    nu: float = 0.5
