"""From a table to the matrix that a kernel sees. Fitted on training rows, and applied to every query."""

from svm_core.features.pipeline import Features, fit_features

__all__ = ["Features", "fit_features"]
