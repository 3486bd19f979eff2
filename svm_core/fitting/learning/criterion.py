"""How well a kernel predicts a block of rows, and the slope of that along each entry of its matrix.

An SVM with squared slack is close to kernel ridge regression, where two measures have a closed form: the error on
each row when it is left out, and a Gaussian process's evidence. The first knows that a row beyond the margin costs
nothing. The second is steadier. Both are taken as logarithms, so that they can be mixed.
"""

from typing import NamedTuple

import numpy as np

from svm_core.fitting.learning.examples import Block
from svm_core.fitting.learning.symmetric import add_products, invert, mirror
from svm_core.kernels.formulas import LOG2_E, matern_distance
from svm_core.runtime.compiled.exponential import exp2
from svm_core.runtime.compiled.jit import jit
from svm_core.runtime.compiled.lanes import lane_count, load, store
from svm_core.runtime.compiled.scratch import whole_lanes

_LEFT_OUT_SHARE = 0.9
_LEAST_LOSS = 1e-3
# A block is judged against its own loss and, by this share, the usual one: a block of one class has none of its own.
_USUAL_SHARE = 0.2
_LOCAL_SHARES = 0.95, 0.9  # Both of those, where every block is a neighbourhood, and many hold one class.
_NORMAL_KURTOSIS = 3
_FREE_INTERCEPT = 1.0  # The variance of b.
_FARTHEST = 30 * LOG2_E  # Products of smaller kernel values would be subnormal, and slow.


class Slopes(NamedTuple):
    by_entry: np.ndarray  # Twice the gain from raising an entry of the kernel matrix.
    by_noise: float  # Of the loss, by the logarithm of the noise.
    losses: np.ndarray  # Without the rows, and with them.


def matern(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel matrix at a gamma of 1; and exp(-r), to which its slope by the squared distance is proportional."""
    count = len(points)
    kernel, decay = np.zeros((2, whole_lanes(count * count, np.dtype(np.float32))), np.float32)
    matrices = kernel[: count * count].reshape(count, count), decay[: count * count].reshape(count, count)
    np.matmul(points, points.T * np.float32(6 * LOG2_E**2), out=matrices[0])
    _finish_matern(matrices[0].diagonal() / 2, kernel, decay)
    return matrices


@jit
def _finish_matern(halves: np.ndarray, kernel: np.ndarray, decay: np.ndarray) -> None:
    """`kernel` comes with the points' products, and `halves` are half of each one's with itself."""
    for row in range(len(halves)):
        own, half = kernel[row * len(halves) :], halves[row]
        for column in range(len(halves)):
            own[column] -= half + halves[column]
    for at in range(0, len(kernel), lane_count(kernel)):
        distance = matern_distance(load(kernel, at))
        falling = exp2(0.0 - min(distance, _FARTHEST))
        store(decay, at, falling)
        store(kernel, at, (distance * (1 / LOG2_E) + 1.0) * falling)


def slopes(
    kernel: np.ndarray, noise: float, block: Block, usual: np.ndarray | None, *, is_local: bool = False
) -> Slopes | None:
    """None if float32 cannot factor the matrix, of which the lower triangle counts, and which is overwritten.

    `usual` are the losses of recent blocks.
    """
    count, noises = len(kernel), noise / np.clip(block.weights, 1e-3, 30)
    kernel += _FREE_INTERCEPT
    kernel.flat[:: count + 1] += noises
    if not invert(inverse := kernel):
        return None
    alphas, diagonal = inverse @ block.targets, inverse.diagonal()[:, None]
    misses = alphas / diagonal
    counted = misses * (misses * block.slack_side >= 0) * np.sqrt(block.weights)[:, None]
    losses = np.array([np.vdot(counted, misses), np.vdot(alphas, block.targets)], np.float64) + _LEAST_LOSS
    left_out_share, usual_share = _LOCAL_SHARES if is_local else (_LEFT_OUT_SHARE, _USUAL_SHARE)
    scales = losses if usual is None else losses + usual_share * (usual - losses)
    trust = (
        1.0
        if is_local or not block.slack_side.any()
        else _trust(np.einsum("ij,ij->i", counted, misses).astype(np.float64))
    )
    left_out, fitted = (trust * count * np.array([left_out_share, 1 - left_out_share]) / scales).tolist()
    pulls = counted * left_out / diagonal
    halves = inverse @ pulls + fitted / 2 * alphas
    by_entry = np.hstack([halves, alphas]) @ np.hstack([alphas, halves]).T
    add_products(inverse * np.sqrt(2 * (pulls * misses).sum(axis=1)), -1.0, by_entry)
    inverse *= trust * (1 - left_out_share)
    by_entry -= inverse
    mirror(by_entry)
    return Slopes(by_entry, -0.5 * float(by_entry.diagonal() @ noises), losses)


def _trust(losses: np.ndarray) -> float:
    """Where classes lie well apart, the loss rests on a few misses, which prove little. Normal errors give 1."""
    effective_rows = float(losses.sum() ** 2 / (losses @ losses + 1e-30))
    return min(1.0, _NORMAL_KURTOSIS * effective_rows / len(losses))
