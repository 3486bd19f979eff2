"""An import that the first release's manual shows."""

from svm_core.selection import train

__all__ = ["train"]
