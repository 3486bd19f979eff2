"""How well a kernel predicts a block of rows, and the slope of that along each entry of its matrix.

An SVM with squared slack is close to kernel ridge regression, where two measures have a closed form: the error on
each row when it is left out, and a Gaussian process's evidence. The first knows that a row beyond the margin costs
nothing. The second is steadier. Both are taken as logarithms, so that they can be mixed.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from svm_core.fitting.learning.examples import Block

_LEFT_OUT_SHARE = 0.75
_LEAST_LOSS = 1e-3
# A block is judged against its own loss and, by this share, the usual one: a block of one class has none of its own.
_USUAL_SHARE = 0.2
_FREE_INTERCEPT = 1.0  # The variance of b.


class Slopes(NamedTuple):
    by_entry: np.ndarray  # Twice the gain from raising an entry of the kernel matrix.
    by_noise: float  # Of the loss, by the logarithm of the noise.
    losses: np.ndarray  # Without the rows, and with them.


def matern(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel matrix at a gamma of 1; and exp(-r), to which its slope by the squared distance is proportional."""
    radii = points @ (-6 * points.T)
    halves = -0.5 * radii.diagonal()
    radii += halves
    radii += halves[:, None]
    np.sqrt(np.maximum(radii, 0, out=radii), out=radii)
    decay = np.exp(-np.minimum(radii, 30))  # Subnormal numbers are slow.
    radii += 1
    radii *= decay
    return radii, decay


def slopes(kernel: np.ndarray, noise: float, block: Block, usual: np.ndarray | None) -> Slopes | None:
    """None if float32 cannot factor the matrix, which is overwritten. `usual` are the losses of recent blocks."""
    count, noises = len(kernel), noise / np.clip(block.weights, 1e-3, 30)
    kernel += _FREE_INTERCEPT
    kernel.flat[:: count + 1] += noises
    factor, failed = lapack.spotrf(kernel.T, lower=True, overwrite_a=True)
    if failed:
        return None
    root = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    inverse = root.T @ root
    alphas, diagonal = inverse @ block.targets, inverse.diagonal()[:, None]
    misses = alphas / diagonal
    counted = misses * (misses * block.slack_side >= 0) * np.sqrt(block.weights)[:, None]
    losses = np.array([np.vdot(counted, misses), np.vdot(alphas, block.targets)], np.float64) + _LEAST_LOSS
    scales = losses if usual is None else losses + _USUAL_SHARE * (usual - losses)
    left_out, fitted = (count * np.array([_LEFT_OUT_SHARE, 1 - _LEFT_OUT_SHARE]) / scales).tolist()
    pulls = counted * left_out / diagonal
    halves = inverse @ pulls + fitted / 2 * alphas
    by_entry = np.hstack([halves, alphas]) @ np.hstack([alphas, halves]).T
    by_entry -= (inverse * (2 * (pulls * misses).sum(axis=1))) @ inverse
    inverse *= 1 - _LEFT_OUT_SHARE
    by_entry -= inverse
    return Slopes(by_entry, -0.5 * float(by_entry.diagonal() @ noises), losses)
