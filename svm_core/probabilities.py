"""Decision values to probabilities: Platt's sigmoid for each machine, coupled across classes."""

import numpy as np
from scipy.special import expit

# No pair of classes is certain, so that no single machine can veto a class.
LEAST_CHANCE = 1e-7
_MOST_CELLS = 1 << 20


def fit_sigmoid(values: np.ndarray, positive: np.ndarray, weights: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """(slope, offset) of P(positive) = expit(slope × value + offset), by maximum likelihood.

    `weights` count rows; `class_weights` only tilt the fit. Platt's targets stop short of 0 and 1, which keeps
    the slope finite on separable data.
    """
    n_positive, n_negative = weights[positive].sum(), weights[~positive].sum()
    rescale = max(1.0, len(weights) / (n_positive + n_negative))  # Weights that sum to 1 do not count rows.
    targets = np.where(positive, 1 - 1 / (rescale * n_positive + 2), 1 / (rescale * n_negative + 2))
    weights = weights * class_weights / (weights @ class_weights)
    prior = float(weights @ targets)
    flat = np.array([0.0, np.log(prior / (1 - prior))])
    middle = weights @ values
    if not (spread := np.sqrt(weights @ (values - middle) ** 2)) > 0:
        return flat
    design = np.stack([(values - middle) / spread, np.ones(len(values))])

    def loss(line: np.ndarray) -> float:
        logits = line @ design
        return float(weights @ (np.logaddexp(0, logits) - targets * logits))

    line, least = flat, loss(flat)
    for _ in range(100):
        fitted = expit(line @ design)
        hessian = (design * (weights * fitted * (1 - fitted))) @ design.T + 1e-12 * np.eye(2)
        step = np.linalg.solve(hessian, design @ (weights * (targets - fitted)))
        while (size := np.abs(step).max()) > 1e-7 and (trial := loss(line + step)) > least:
            step /= 2
        line = line + step
        if size <= 1e-7:
            break
        least = trial
    # A falling sigmoid would contradict its machine, on no evidence but noise.
    return np.array([line[0] / spread, line[1] - line[0] * middle / spread]) if line[0] > 0 else flat


def class_probabilities(values: np.ndarray, sigmoids: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """classes × rows, from values that are machines × rows."""
    logits = sigmoids[:, :1] * values + sigmoids[:, 1:]
    if len(sides) == 1:
        return np.asarray(expit(np.concatenate([-logits, logits])))
    wins = np.clip(expit(logits), LEAST_CHANCE, 1 - LEAST_CHANCE)
    if sides[0, 0] < 0:
        return np.asarray(wins / wins.sum(axis=0))
    n_classes = int(sides.max()) + 1
    run = max(1, _MOST_CELLS // n_classes**2)
    return np.hstack([_couple(wins[:, at : at + run], sides, n_classes) for at in range(0, wins.shape[1], run)])


def _couple(wins: np.ndarray, sides: np.ndarray, n_classes: int) -> np.ndarray:
    """The p, summing to 1, that minimises Σ (r[j, i] p[i] - r[i, j] p[j])², where r[i, j] is P(i | i or j).

    This is the second method of Wu, Lin and Weng (2004).
    """
    beats = np.zeros((wins.shape[1], n_classes, n_classes))
    beats[:, sides[:, 1], sides[:, 0]], beats[:, sides[:, 0], sides[:, 1]] = wins.T, 1 - wins.T
    # Adding 1 to each entry is constant where p sums to 1, and makes the matrix regular.
    system = 1 - beats * beats.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    system[:, diagonal, diagonal] += np.einsum("rji,rji->ri", beats, beats)
    shares = np.maximum(np.linalg.solve(system, np.ones(n_classes)), 0).T
    return np.asarray(shares / shares.sum(axis=0))
