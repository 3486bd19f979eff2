"""The rows of a run, of which a process needs one copy for all its tasks."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from svm_core.data import folds
from svm_core.data.targets import Targets
from svm_core.dataset import Dataset
from svm_core.features.pipeline import Encoded, fit_features
from svm_core.fitting.calibration import FOLDS
from svm_core.fitting.models import check_size
from svm_core.params import Params


class SharedRows:
    def __init__(self, dataset: Dataset, validation: Dataset | None) -> None:
        self.dataset, self.validation = dataset, validation
        self._last: dict[tuple[Any, ...], Encoded] = {}
        self._encoding = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedRows, (self.dataset, self.validation)

    def encoded(self, params: Params) -> Encoded:
        """The matrix of all the training rows. The last is kept: a search and its final fit may both need it."""
        with self._encoding:
            if (key := feature_settings(params)) not in self._last:
                self._last.clear()
                self._last[key] = fit_features(self.dataset, params)
            check_size(self.dataset, self._last[key], params)
            return self._last[key]

    def forget_matrix(self) -> None:
        with self._encoding:
            self._last.clear()


def feature_settings(params: Params) -> tuple[Any, ...]:
    """Those that a search may vary, and that change the matrix."""
    return params.kernel, params.scale, params.degree


def grouped_targets(dataset: Dataset) -> Targets:
    """They tell calibration which rows to keep together: a group's, or a stretch of time's."""
    if dataset.order is None:
        return dataset.targets
    return replace(dataset.targets, groups=folds.in_order(dataset.order, np.full(FOLDS, 1 / FOLDS)))
