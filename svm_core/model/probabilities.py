"""Decision values to probabilities: Platt's sigmoid for each machine, coupled across classes."""

import math

import numpy as np

from svm_core.runtime.compiled.jit import jit_reduction

# No pair of classes is certain, so that no single machine can veto a class.
LEAST_CHANCE = 1e-7
_MOST_CELLS = 1 << 20
# Elimination takes classes³ steps for each row. Past this many, conjugate gradients take fewer.
_MOST_ELIMINATED = 128


def class_probabilities(values: np.ndarray, sigmoids: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """classes × rows, from values that are machines × rows."""
    from scipy.special import expit  # Slow to import, and most models have no probabilities.

    n_classes = int(sides[-1, 1]) + 1
    if sides[0, 0] >= 0 and n_classes > _MOST_ELIMINATED:
        return np.column_stack([_couple_many(np.ascontiguousarray(row), sigmoids, n_classes) for row in values.T])
    logits = sigmoids[:, :1] * values + sigmoids[:, 1:]
    if len(sides) == 1:
        return np.asarray(expit(np.concatenate([-logits, logits])))
    wins = np.clip(expit(logits), LEAST_CHANCE, 1 - LEAST_CHANCE)
    if sides[0, 0] < 0:
        return np.asarray(wins / wins.sum(axis=0))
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


def _couple_many(values: np.ndarray, sigmoids: np.ndarray, n_classes: int) -> np.ndarray:
    """`_couple`'s system for one row, held as a number for each pair and each class."""
    from scipy.sparse.linalg import LinearOperator, cg

    products, squares, shape = np.empty(len(values)), np.zeros(n_classes), (n_classes, n_classes)
    _pair_terms(values, sigmoids, products, squares)

    def times(shares: np.ndarray) -> np.ndarray:
        result: np.ndarray = squares * shares + shares.sum()
        _subtract_pairs(products, shares, result)
        return result

    by_diagonal = LinearOperator(shape, lambda residuals: residuals / (squares + 1), dtype=float)
    shares, _ = cg(LinearOperator(shape, times, dtype=float), np.ones(n_classes), rtol=1e-13, M=by_diagonal)
    shares = np.maximum(shares, 0)
    return np.asarray(shares / shares.sum())


@jit_reduction
def _pair_terms(values: np.ndarray, sigmoids: np.ndarray, products: np.ndarray, squares: np.ndarray) -> None:
    """r[i, j] r[j, i] for each pair, and Σ r[j, i]² for each class i."""
    pair = 0
    for negative in range(len(squares)):
        for positive in range(negative + 1, len(squares)):
            logit = sigmoids[pair, 0] * values[pair] + sigmoids[pair, 1]
            win = min(max(1 / (1 + math.exp(min(-logit, 100.0))), LEAST_CHANCE), 1 - LEAST_CHANCE)
            products[pair] = win * (1 - win)
            squares[negative] += win * win
            squares[positive] += (1 - win) * (1 - win)
            pair += 1


@jit_reduction
def _subtract_pairs(products: np.ndarray, shares: np.ndarray, result: np.ndarray) -> None:
    start = 0
    for negative in range(len(shares)):
        own, total = shares[negative], 0.0
        pairs, later_shares, later = products[start:], shares[negative + 1 :], result[negative + 1 :]
        for other in range(len(later)):
            total += pairs[other] * later_shares[other]
            later[other] -= pairs[other] * own
        result[negative] -= total
        start += len(later)
