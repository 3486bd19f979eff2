"""How well predictions match the truth. Rows count by their weight."""

import numpy as np


def classification_metrics(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    totals, hits = np.bincount(truth, weights), np.bincount(truth, weights * (truth == predicted))
    return {
        "accuracy": float(hits.sum() / totals.sum()),
        "balanced_accuracy": float(np.mean(hits[totals > 0] / totals[totals > 0])),
    }


def regression_metrics(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    squared_error = np.average((truth - predicted) ** 2, weights=weights)
    variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
    constant = np.ptp(truth[weights > 0]) == 0 or not variance
    return {
        "rmse": float(np.sqrt(squared_error)),
        "mae": float(np.average(np.abs(truth - predicted), weights=weights)),
        "r2": float(np.allclose(truth, predicted) if constant else 1 - squared_error / variance),
    }


def novelty_metrics(predicted: np.ndarray, weights: np.ndarray) -> dict[str, float]:
    return {"novel_share": float(np.average(predicted < 0, weights=weights))}
