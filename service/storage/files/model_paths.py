"""A model that a user keeps in a file: ours, or LIBSVM's with its range file beside it."""

from pathlib import Path

from svm_core.formats import files
from svm_core.formats.libsvm import text as libsvm_text
from svm_core.model.trained import TrainedModel


def range_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.range")


def read_model(path: Path) -> TrainedModel:
    data, beside = path.read_bytes(), range_path(path)
    return files.loads(data, beside.read_bytes() if libsvm_text.is_model(data) and beside.exists() else None)
