"""Support vector classification."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, compute_class_weight
from sklearn.utils.metaestimators import available_if

from svm_core.data.targets import Targets, class_targets
from svm_core.errors import InvalidSetting
from svm_core.estimators import inputs
from svm_core.estimators.base import BaseSVM

_OFF = (False, "deprecated")  # The second is what scikit-learn's `get_params` gives by default.


@dataclass(kw_only=True, repr=False, eq=False)
class BaseSVC(ClassifierMixin, BaseSVM):  # type: ignore[misc]
    class_weight: Mapping[Any, float] | str | None = None
    multiclass: str = "ovo"
    probability: bool | str = False
    decision_function_shape: str = "ovr"
    random_state: int | np.random.RandomState | None = None
    break_ties: bool = False  # Ignored: the decision values always break a tie.

    _task = "classification"

    def predict(self, X: Any) -> np.ndarray:
        numbers = self._outcome(X).predictions
        return np.asarray(self.classes_[numbers])

    def decision_function(self, X: Any) -> np.ndarray:
        """A value per row for two classes; else one per class or, with shape "ovo", per pair of classes."""
        if self._gives_pairs():
            machines, rows, n_threads = self._query(X)
            return np.asarray(self._fitted().sign * machines.values(rows, n_threads))
        return self._outcome(X).decision_values

    def _gives_pairs(self) -> bool:
        return self._fitted().machines.pairwise and self.decision_function_shape == "ovo"

    def _has_probabilities(self) -> bool:
        if self.probability in _OFF:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = self._outcome(X).probabilities
        if probabilities is None:
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return probabilities

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return np.asarray(np.log(self.predict_proba(X)))

    def _settings(self) -> dict[str, Any]:
        shapes = ("ovr",) if self.multiclass == "ovr" else ("ovr", "ovo")
        if self.decision_function_shape not in shapes:
            raise InvalidSetting(
                f"'decision_function_shape' cannot be {self.decision_function_shape!r} with multiclass "
                f"{self.multiclass!r}. It should be {' or '.join(map(repr, shapes))}."
            )
        settings = super()._settings()
        if self.probability in _OFF:
            settings["probability"] = False
        if isinstance(self.class_weight, Mapping):
            settings["class_weight"] = {str(label): weight for label, weight in self.class_weight.items()}
        if isinstance(self.random_state, Integral):
            settings["seed"] = self.random_state
        elif self.random_state is not None:
            settings["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        return settings

    def _targets(self, y: Any, weights: np.ndarray) -> Targets:
        y = inputs.labels(y, len(weights))
        classes, numbers = np.unique(y, return_inverse=True)
        class_weight = self.class_weight
        if isinstance(class_weight, Mapping):
            class_weight = dict(enumerate(compute_class_weight(dict(class_weight), classes=classes, y=y)))
        targets = class_targets(classes.tolist(), numbers, weights, class_weight)
        self.classes_, self.class_weight_ = np.array(targets.classes, classes.dtype), targets.class_weights
        return targets


@dataclass(kw_only=True, repr=False, eq=False)
class SVC(BaseSVC):
    """C-support vector classification, in place of scikit-learn's. `C=np.inf` is the hard margin."""

    C: float = 1.0
    loss: str = "hinge"


@dataclass(kw_only=True, repr=False, eq=False)
class NuSVC(BaseSVC):
    """nu-support vector classification: at most a share `nu` of the rows violate the margin."""

    nu: float = 0.5
