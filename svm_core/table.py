"""An import that the first release's manual shows."""

from svm_core.data.json_rows import table_from_rows

__all__ = ["table_from_rows"]
