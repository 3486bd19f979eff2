"""A regression that is fitted to the logarithm of its target. It predicts factor × exp(decision value)."""

import math
from typing import Literal

import numpy as np

from svm_core.data.table import LARGEST_VALUE
from svm_core.data.targets import Targets
from svm_core.params import Params

LARGEST_LOG = math.log(LARGEST_VALUE)
_SKEWED, _NEAR_SYMMETRIC = 1.0, 0.7
_MOST_OVERSHOOT = 2  # Times the largest target.


def choose_target_scale(targets: Targets, params: Params) -> Literal["linear", "log"]:
    """`log` for a target that is positive and skewed, and near symmetric in logarithms; but what is given is kept."""
    if params.target_scale != "auto":
        return params.target_scale
    values, weights = targets.values[targets.weights > 0], targets.weights[targets.weights > 0]
    # A given epsilon is in the target's own units, and so is C if the target is not scaled.
    if not params.scales_target or params.epsilon is not None or values.min() <= 0:
        return "linear"
    is_skewed = _skewness(values, weights) > _SKEWED
    return "log" if is_skewed and abs(_skewness(np.log(values), weights)) < _NEAR_SYMMETRIC else "linear"


def _skewness(values: np.ndarray, weights: np.ndarray) -> float:
    deviations = (values - np.average(values, weights=weights)) / (np.ptp(values) or np.inf)
    second, third = (np.average(deviations**power, weights=weights) for power in (2, 3))
    return float(third / max(second**1.5, np.finfo(float).tiny))


def logarithms(values: np.ndarray) -> np.ndarray:
    """Only a row without weight may have a target that is not positive. It gets 0."""
    return np.asarray(np.log(np.where(values > 0, values, 1.0)))


def unbiasing_factor(fitted: np.ndarray, logs: np.ndarray, weights: np.ndarray) -> float:
    """It gives the training rows' predictions the mean of their targets: exp of a mean of logarithms falls short."""
    fitted, logs, weights = (each[weights > 0] for each in (fitted, logs, weights))
    top = logs.max()
    # One far-out row must not shrink the predictions of all the others.
    predicted = np.exp(np.minimum(fitted - top, math.log(_MOST_OVERSHOOT)))
    total = np.exp(logs - top) @ weights
    return float(total / max(predicted @ weights, total / LARGEST_VALUE))


def in_target_units(decision_values: np.ndarray, factor: float) -> np.ndarray:
    return np.asarray(np.exp(np.minimum(decision_values + math.log(factor), LARGEST_LOG)))
