"""An import that the first release's manual shows."""

from svm_core.fitting.models import train

__all__ = ["train"]
