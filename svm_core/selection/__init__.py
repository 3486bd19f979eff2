"""Choosing and judging a model on rows that it has not seen: cross-validation, search and thresholds."""

from svm_core.selection.scoring import evaluate
from svm_core.selection.training import check_selection, train
from svm_core.selection.workers import Workers

__all__ = ["Workers", "check_selection", "evaluate", "train"]
