"""The one `train`, and how it chooses and judges a model on rows that it has not seen."""

from svm_core.selection.training import Plan, train
from svm_core.selection.workers import Workers

__all__ = ["Plan", "Workers", "train"]
