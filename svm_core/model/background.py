"""The few typical rows that a prediction is compared with. They come from what a model holds anyway."""

import numpy as np

from svm_core.data.matrix import Matrix, as_dense, sample_of
from svm_core.features import Features
from svm_core.features.cycles import Cycles

_MOST_CANDIDATES = 1024


def mean_row(features: Features) -> np.ndarray:
    """Numbers at their training mean; no category and no word; and a date at the centre of its cycles."""
    row = np.zeros((1, features.starts[-1]))
    row[0, : features.starts[0]] = features.scaling.scaled_means()
    for feature, encoder in features.encoders.items():
        if isinstance(encoder, Cycles):
            row[0, features.spans[feature]] = 0.5
    return row


def typical_vectors(features: Features, vectors: Matrix, count: int, knows_means: bool) -> Matrix:
    """So many support vectors. Each is the one that brings their mean closest to that of the training rows."""
    candidates = vectors[sample_of(np.arange(vectors.shape[0]), _MOST_CANDIDATES)]
    wanted, chosen = np.asarray(candidates.mean(axis=0)), list[int]()
    if knows_means:
        n_numbers = len(features.schema.numeric)
        wanted[:n_numbers] = features.scaling.scaled_means()[:n_numbers]
    squares, shortfall = np.asarray((candidates**2).sum(axis=1)), np.zeros(len(wanted))
    for _ in range(min(count, len(squares))):
        shortfall += wanted
        distances = squares - 2 * (candidates @ shortfall)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
        shortfall -= as_dense(candidates[chosen[-1:]])[0]
    return candidates[chosen]
