"""Models from, and as, a file of any of the formats."""

from importlib.util import find_spec
from typing import Literal

import numpy as np

from svm_core.errors import CannotExport, InvalidData, InvalidModelFile, InvalidSetting
from svm_core.formats import native
from svm_core.formats.libsvm import exporting, importing
from svm_core.formats.libsvm.text import is_model
from svm_core.model.trained import TrainedModel

Format = Literal["native", "libsvm", "libsvm-range", "onnx"]


def dumps(model: TrainedModel, format: Format, *, number_classes: bool = False) -> bytes:
    if format == "libsvm":
        return exporting.dumps(model, number_classes=number_classes)
    if format == "libsvm-range":
        return exporting.dumps_ranges(model)
    if number_classes:
        raise InvalidSetting(f"number_classes is for the format libsvm: {format} keeps the labels. Remove it.")
    if format == "native":
        return native.dumps(model)
    if find_spec("onnx") is None:
        raise CannotExport("Writing ONNX needs the package onnx, which is not installed. Run `pip install onnx`.")
    import svm_core.formats.onnx.exporting

    return svm_core.formats.onnx.exporting.dumps(model)


def loads(data: bytes, range_file: bytes | None = None, n_columns: int | None = None) -> TrainedModel:
    """Our own file or LIBSVM's, from anyone. The other arguments are for LIBSVM's."""
    if is_model(data):
        with np.errstate(over="ignore", invalid="ignore"):
            data = native.dumps(importing.loads(data, range_file, n_columns))
        try:
            return _tried(native.loads(data))
        except InvalidModelFile:
            raise InvalidModelFile(
                "The LIBSVM model's numbers are too extreme to compute with. Scale the rows, and train again."
            ) from None
    if data[8:9] != b"{":
        raise InvalidModelFile(
            "This is not an svm-service model file, nor a LIBSVM model, which starts with `svm_type`. "
            "Use a file that `svm train`, GET /models/{id}/file or LIBSVM's svm-train wrote."
        )
    if range_file is not None or n_columns is not None:
        raise InvalidSetting("range and n_columns are for a LIBSVM model: our own file holds both. Remove them.")
    return _tried(native.loads(data))


def _tried(model: TrainedModel) -> TrainedModel:
    """A model that overflows on its own vectors is of no use."""
    if len(model.support.rows):
        try:
            with np.errstate(over="ignore", invalid="ignore"):
                model.outcome_of(model.machines.vectors[:1])
        except InvalidData:
            raise InvalidModelFile(
                "The model overflows on its own support vectors. Scale the rows, and train again."
            ) from None
    return model
