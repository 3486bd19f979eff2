"""An import that the first release's manual shows."""

from svm_core.data.dataset import make_dataset

__all__ = ["make_dataset"]
