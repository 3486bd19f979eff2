"""Choosing and judging a model on rows that it has not seen: cross-validation, search and thresholds."""

from svm_core.selection.scoring import evaluate
from svm_core.selection.select import check_selection, select

__all__ = ["check_selection", "evaluate", "select"]
