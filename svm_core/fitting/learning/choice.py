"""What a problem's settings leave to be learned, and the learning of it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_core.features.pipeline import Features
from svm_core.fitting.learning.descent import Learned, learn, left_out_loss
from svm_core.fitting.learning.examples import Examples
from svm_core.fitting.learning.family import Family, Recipe
from svm_core.kernels.curves import Curves
from svm_core.kernels.embedding import Embedding
from svm_core.params import Params
from svm_core.runtime.progress import Monitor

# The squared slack's C is 1 / (2 × noise). A little less did better on held-out rows: the blocks flatter the noise.
_C_TIMES_NOISE = 0.4
_TUBE_IN_DEVIATIONS = 0.3
# On many alike columns, learned weights must cut the loss on rows that they have not seen to this share.
_CONVINCING, _TRIAL_STEPS, _HELD_BACK = 0.85, 20, 3


class Choice(NamedTuple):
    embedding: Embedding | None
    settings: dict[str, Any]  # For those that are open to the data. `epsilon` is for the standardised target.


def must_learn(params: Params) -> bool:
    """With regions, they do it themselves."""
    asked = params.column_weights == "learn" or params.additive is True or params.kernel_parts > 1
    return (asked or params.is_open_to_data) and not params.has_regions


def given_weights(features: Features, params: Params) -> np.ndarray | None:
    """For each of the features' groups, if the user gave any."""
    if not isinstance(given := params.column_weights, dict):
        return None
    owners = features.owners[np.flatnonzero(np.diff(features.groups, prepend=-1))]
    return np.array([given.get(features.schema.feature_name(owner), 1.0) for owner in owners.tolist()])


def weighted(weights: np.ndarray) -> Embedding:
    """It multiplies each column of the matrix by its weight, and no more."""
    joint = sparse.diags_array(weights, format="csr")[:, np.flatnonzero(weights)]
    return Embedding(Curves.none(), joint, sparse.csr_array((len(weights), 0)))


def choose(examples: Examples, features: Features, params: Params, monitor: Monitor, n_threads: int) -> Choice:
    is_doubtful, groups = params.column_weights == "auto", features.groups
    learns = params.column_weights == "learn"
    if is_doubtful:
        monitor = monitor.share(1 / 2)
        learns = _weights_help(examples, groups, params.seed, monitor, n_threads)
    additive = learns if params.additive == "auto" else params.additive
    recipe = Recipe(learns, additive, params.kernel_parts, given_weights(features, params))
    found = learn(Family(examples, groups, recipe), params.seed, monitor.part(1), n_threads)
    return Choice(found.embedding, settings_for(found, params.loss, learns_weights=learns, additive=additive))


def settings_for(found: Learned, loss: str, *, learns_weights: bool, additive: bool) -> dict[str, Any]:
    """As in a `Choice`. The hinge's C is the squared slack's pull on a row that misses by a usual amount."""
    slope = 1.0 if loss == "squared_hinge" else 2 * found.deviation
    return {
        "C": slope * _C_TIMES_NOISE / found.noise,
        "gamma": found.gamma,
        "epsilon": _TUBE_IN_DEVIATIONS * found.deviation,
        "column_weights": "learn" if learns_weights else "equal",
        "additive": additive,
    }


def _weights_help(examples: Examples, groups: np.ndarray, seed: int, monitor: Monitor, n_threads: int) -> bool:
    """Learn with and without them on most rows, and compare the two on the others."""
    order = np.random.default_rng(seed).permutation(len(examples))
    held_back, seen = np.split(order, [len(order) // _HELD_BACK])
    if len(held_back) < 2:
        return False
    losses = []
    for recipe in (plain := Recipe(learns_weights=False, additive=False), replace(plain, learns_weights=True)):
        family = Family(examples.take(seen), groups, recipe)
        found = learn(family, seed, monitor.part(1 / 2), n_threads, steps=_TRIAL_STEPS)
        losses.append(left_out_loss(found, examples.take(held_back)))
    return bool(losses[1] < _CONVINCING * losses[0])
