"""Find a kernel of the family by stochastic gradient steps, each on a few small blocks of rows.

A block's cost grows with the cube of its rows, so many small ones see far more of a table than one large one can.
Half the blocks are neighbourhoods, where rows lie as close as they do for the final fit.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from svm_core.data.matrix import as_dense
from svm_core.fitting.learning import criterion
from svm_core.fitting.learning.examples import Examples, Map
from svm_core.fitting.learning.family import Family, Logs
from svm_core.kernels.embedding import Embedding
from svm_core.runtime.progress import Report
from svm_core.runtime.threads import map_threads

BLOCK_ROWS = 256
_BLOCKS_IN_A_STEP = 2
_STEPS, _FEW_STEPS = 50, 25  # Few suffice on a table of one block, or without weights to learn.
_MORE_STEPS = 0.4  # For each further part, as a share.
_RATE, _MOMENTUM, _MEMORY = 0.3, 0.7, 0.9  # Adam's step, and how long it remembers the slopes and their squares.
_STEPS_BETWEEN_MAPS = 8  # Neighbours are found by a kernel that is at most so old.
_LOSS_MEMORY = 0.75
_MOST_CHECKED = 2048  # Rows.
# The priors' precisions. That of the weights grows with the groups for each row: few rows cannot tell many apart.
_WEIGHT_PULL, _PULL_PER_GROUP, _WARP_PULL, _SIZE_PULL = 0.1, 60, 4, 1.0


class Learned(NamedTuple):
    embedding: Embedding | None  # None if it would change nothing. It leaves the rows' variance about as it is.
    gamma: float
    noise: float  # Its variance for a row of weight 1, beside a joint kernel of size 1.
    deviation: float  # Of the noise, in the target's units.


def learn(family: Family, seed: int, report: Report, n_threads: int = 1, *, steps: int = 0) -> Learned:
    """The result does not depend on `n_threads`. BLAS is to be serial."""
    random, is_one_block = np.random.default_rng(seed), len(family.examples) <= BLOCK_ROWS
    is_quick = is_one_block or not family.recipe.learns_weights
    steps = steps or round((_FEW_STEPS if is_quick else _STEPS) * (1 + _MORE_STEPS * (family.recipe.parts - 1)))
    draw, (rates, pulls) = _Blocks(family, steps), _rates_and_pulls(family)
    vector, mean, mean_square, total = np.zeros((4, family.size))
    logs, usual = family.named(vector), None
    if family.recipe.parts > 1:  # Parts that start alike would stay alike.
        logs.gamma[:, 0] = np.linspace(1, -1, family.recipe.parts)
        logs.weights[:] = random.normal(0, 0.5, logs.weights.shape) * family.recipe.learns_weights
    for step in range(1, steps + 1):
        blocks = [draw(random, step, logs) for _ in range(1 if is_one_block else _BLOCKS_IN_A_STEP)]
        if found := list(filter(None, map_threads(partial(family.gradient, logs, usual=usual), blocks, n_threads))):
            gradient, losses = (np.mean(each, axis=0) for each in zip(*found, strict=True))
            usual = losses if usual is None else losses + _LOSS_MEMORY * (usual - losses)
            gradient += pulls * vector
            mean += (1 - _MOMENTUM) * (gradient - mean)
            mean_square += (1 - _MEMORY) * (gradient**2 - mean_square)
            direction = mean / (1 - _MOMENTUM**step) / (np.sqrt(mean_square / (1 - _MEMORY**step)) + 1e-6)
            vector -= rates * min(1, 2.1 - 2 * step / steps) * direction
        else:
            logs.noise[:] += 0.5
        total += vector * (step > steps // 2)  # The mean of the later steps is steadier than the last.
        report(step / steps)
    return _read_off(family, family.named(total / (steps - steps // 2)), 1.0 if usual is None else usual[1])


def left_out_loss(found: Learned, examples: Examples) -> float:
    """Of a kernel with one part and no additive one, over a few blocks of other rows than it was learned from."""
    embedding, total = found.embedding, 0.0
    for start in range(0, min(len(examples), _MOST_CHECKED), 2 * BLOCK_ROWS):
        chosen = np.arange(start, min(start + 2 * BLOCK_ROWS, len(examples)))
        points = as_dense(embedding.joint_points(examples.matrix[chosen]) if embedding else examples.matrix[chosen])
        kernel = criterion.matern(((points - points.mean(axis=0)) * math.sqrt(found.gamma)).astype(np.float32))[0]
        block = examples.block(chosen, np.empty(0, np.intp))
        slopes = criterion.slopes(kernel, found.noise / examples.weight_unit, block, None)
        total += slopes.losses[0] if slopes else math.inf
    return total


def _read_off(family: Family, logs: Logs, loss: float) -> Learned:
    examples, recipe, noise = family.examples, family.recipe, family.noise(logs)
    squares = np.mean(family.joint_factors(logs) ** 2, axis=0)
    kept = 1.0 if recipe.learns_weights or recipe.weights is None else recipe.weights[family.groups] ** 2
    variance = float(np.sum(family.variances * kept))
    gamma = float(family.variances @ squares) / variance if variance else 1.0
    is_plain = not recipe.learns_weights and not recipe.additive and recipe.weights is None and recipe.parts == 1
    deviation = math.sqrt(noise * loss / min(len(examples), BLOCK_ROWS)) * examples.moments[1]
    return Learned(None if is_plain else family.embedding(logs, gamma), gamma, noise * examples.weight_unit, deviation)


def _rates_and_pulls(family: Family) -> tuple[np.ndarray, np.ndarray]:
    """For each logarithm: Adam's step, and the prior's share in the gradient of one block."""
    examples, vectors = family.examples, np.full((2, family.size), [[_RATE], [_SIZE_PULL]])
    rates, pulls = map(family.named, vectors)
    rates.warps[:] /= 2
    for weights in () if family.recipe.learns_weights else (rates.weights, rates.warps, rates.additive_weights):
        weights[:] = 0
    pulls.weights[:] = pulls.additive_weights[:] = pull = (
        _WEIGHT_PULL + _PULL_PER_GROUP * family.n_groups / examples.worth
    )
    pulls.warps[:] = _WARP_PULL + pull
    return vectors[0], vectors[1] * min(1, BLOCK_ROWS / examples.worth)


class _Blocks:
    """Random rows at first. Once the weights mean something, every second block is a neighbourhood; or all are."""

    def __init__(self, family: Family, steps: int) -> None:
        self._family, self._next_map, self._count = family, 0 if family.recipe.is_local else steps // 4, 0
        self._map: Map | None = None

    def __call__(self, random: np.random.Generator, step: int, logs: Logs) -> np.ndarray:
        family, self._count = self._family, self._count + 1
        if step > self._next_map and len(family.examples) > 2 * BLOCK_ROWS:
            points = (family.examples.matrix * family.joint_factors(logs)[0]).astype(np.float32)
            points = points if isinstance(points, np.ndarray) else points.tocsr()
            self._map = Map(points, (points * points).sum(axis=1))
            self._next_map += _STEPS_BETWEEN_MAPS
        return family.examples.draw(
            BLOCK_ROWS, random, self._map if family.recipe.is_local or self._count % 2 else None
        )
