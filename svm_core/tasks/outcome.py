"""What a model makes of some rows, as arrays."""

from typing import NamedTuple

import numpy as np


class Outcome(NamedTuple):
    predictions: np.ndarray  # Numbers of classes; or measurements; or 1 for normal and -1 for novel.
    decision_values: np.ndarray  # One for each row or, with more than two classes, for each row and class.
    probabilities: np.ndarray | None

    @property
    def scores(self) -> np.ndarray:
        """What ranks the rows, and what a threshold applies to: the probabilities, if there are any."""
        if self.probabilities is None:
            return self.decision_values
        return self.probabilities[:, 1] if self.decision_values.ndim == 1 else self.probabilities

    def with_threshold(self, threshold: float | None) -> "Outcome":
        return self if threshold is None else self._replace(predictions=(self.scores >= threshold).astype(np.intp))
