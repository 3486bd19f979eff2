"""What a model makes of some rows, as arrays."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np


class Outcome(NamedTuple):
    predictions: np.ndarray  # Numbers of classes; or measurements; or 1 for normal and -1 for novel.
    decision_values: np.ndarray  # One for each row or, with more than two classes, for each row and class.
    probabilities: np.ndarray | None

    @classmethod
    def joined(cls, outcomes: Iterable["Outcome"], n_rows: int) -> "Outcome":
        """Of consecutive runs of rows, which are never all held beside the whole."""
        whole, done = list[Any](), 0
        for outcome in outcomes:
            if (count := len(outcome.predictions)) == n_rows:
                return outcome
            whole = whole or [
                None if part is None else np.empty((n_rows, *part.shape[1:]), part.dtype) for part in outcome
            ]
            for array, part in zip(whole, outcome, strict=True):
                if array is not None:
                    array[done : done + count] = part
            done += count
        return cls(*whole)

    @property
    def scores(self) -> np.ndarray:
        """What ranks the rows, and what a threshold applies to: the probabilities, if there are any."""
        if self.probabilities is None:
            return self.decision_values
        return self.probabilities[:, 1] if self.decision_values.ndim == 1 else self.probabilities

    def with_threshold(self, threshold: float | None) -> "Outcome":
        return self if threshold is None else self._replace(predictions=(self.scores >= threshold).astype(np.intp))
