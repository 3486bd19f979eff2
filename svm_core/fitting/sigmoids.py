"""Platt's sigmoid, which turns a machine's decision value into a chance."""

import math

import numpy as np

from svm_core.runtime.compiled.jit import inlined, jit

_MOST_STEPS, _SHORTEST_STEP = 100, 1e-7
_RIDGE = 1e-12  # Keeps the Hessian regular where every chance is all but 0 or 1.

Line = tuple[float, float]


def fit_sigmoids(values: np.ndarray, positive: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """machines × (slope, offset) of P(positive) = expit(slope × value + offset), by maximum likelihood.

    The machines' rows lie end to end. `weights` count rows: class weights have no part in a true chance.
    """
    sigmoids, targets = np.empty((len(starts) - 1, 2)), np.empty(len(values))
    _fit_each(np.array(values, float), positive, np.array(weights, float), starts, targets, sigmoids)
    return sigmoids


@inlined
def _newton(values: np.ndarray, targets: np.ndarray, weights: np.ndarray, line: Line) -> tuple[float, Line]:
    """The loss at `line`, and Newton's step from there."""
    loss = pull = pull_by_value = bend = bend_by_value = bend_by_square = 0.0
    for row in range(len(values)):
        value, weight = values[row], weights[row]
        logit = line[0] * value + line[1]
        odds = math.exp(-abs(logit))
        loss += weight * (max(logit, 0.0) + math.log1p(odds) - targets[row] * logit)
        residual = weight * (targets[row] - (1.0 if logit > 0 else odds) / (1 + odds))
        curvature = weight * odds / (1 + odds) ** 2
        pull, pull_by_value = pull + residual, pull_by_value + residual * value
        bend, bend_by_value = bend + curvature, bend_by_value + curvature * value
        bend_by_square += curvature * value * value
    bend, bend_by_square = bend + _RIDGE, bend_by_square + _RIDGE
    determinant = bend * bend_by_square - bend_by_value**2
    slope = (bend * pull_by_value - bend_by_value * pull) / determinant
    return loss, (slope, (bend_by_square * pull - bend_by_value * pull_by_value) / determinant)


@inlined
def _fit(values: np.ndarray, positive: np.ndarray, weights: np.ndarray, targets: np.ndarray) -> Line:
    """Overwrites `values` with standardised ones, and `weights` with shares."""
    n_positive = n_negative = prior = middle = variance = 0.0
    for row in range(len(values)):
        n_positive += weights[row] * positive[row]
        n_negative += weights[row] * (not positive[row])
    rescale = max(1.0, len(weights) / (n_positive + n_negative))  # Weights that sum to 1 do not count rows.
    for row in range(len(values)):
        # Platt's targets stop short of 0 and 1, which keeps the slope finite on separable data.
        targets[row] = 1 - 1 / (rescale * n_positive + 2) if positive[row] else 1 / (rescale * n_negative + 2)
        weights[row] /= n_positive + n_negative
        prior, middle = prior + weights[row] * targets[row], middle + weights[row] * (values[row] - values[0])
    middle += values[0]
    for row in range(len(values)):
        variance += weights[row] * (values[row] - middle) ** 2
    flat = 0.0, math.log(prior / (1 - prior))
    spread = math.sqrt(variance)
    if not spread > 0:
        return flat
    for row in range(len(values)):
        values[row] = (values[row] - middle) / spread

    line, least, step, taken = flat, np.inf, (0.0, 0.0), 0
    while taken <= _MOST_STEPS:
        trial = line[0] + step[0], line[1] + step[1]
        if taken and not _SHORTEST_STEP < abs(step[0]) + abs(step[1]) < np.inf:
            line = trial
            break
        loss, onward = _newton(values, targets, weights, trial)
        if loss > least:
            step = step[0] / 2, step[1] / 2
        else:
            line, least, step, taken = trial, loss, onward, taken + 1
    # A falling sigmoid would contradict its machine, on no evidence but noise.
    return (line[0] / spread, line[1] - line[0] * middle / spread) if 0 < line[0] < np.inf else flat


@jit
def _fit_each(
    values: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    targets: np.ndarray,
    sigmoids: np.ndarray,
) -> None:
    for machine in range(len(sigmoids)):
        own = slice(starts[machine], starts[machine + 1])
        sigmoids[machine, 0], sigmoids[machine, 1] = _fit(values[own], positive[own], weights[own], targets[own])
