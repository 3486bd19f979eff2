"""The tensors that a model gives: its predictions first, then its scores."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from service.work.v2.messages import Datatype, InferenceRequest, TensorMetadata
from svm_core.data.labels import label_text
from svm_core.errors import InvalidSetting
from svm_core.model.trained import TrainedModel
from svm_core.workflows.answers import Answer


class Output(NamedTuple):
    name: str  # The field of `/predict`'s answer that holds it.
    datatype: Datatype
    per_class: bool = False
    binary: bool = False


def described(model: TrainedModel) -> list[TensorMetadata]:
    return [
        TensorMetadata(name=name, datatype=datatype, shape=[-1, len(model.classes)] if per_class else [-1])
        for name, datatype, per_class, _ in _offered(model)
    ]


def chosen(model: TrainedModel, request: InferenceRequest) -> list[Output]:
    binary = bool(request.parameters and request.parameters.binary_data_output)
    offered = {output.name: output._replace(binary=binary) for output in _offered(model)}
    wanted = {}
    for requested in request.outputs or ():
        if requested.name not in offered:
            hint = " A classifier has probabilities if it is trained with probability true."
            raise InvalidSetting(
                f"outputs asks for {requested.name!r:.60}, which this model does not give. "
                f"Choose from {', '.join(map(repr, offered))}.{hint * (requested.name == 'probabilities')}"
            )
        own = requested.parameters.binary_data if requested.parameters else None
        wanted[requested.name] = offered[requested.name]._replace(binary=binary if own is None else own)
    return list((wanted or offered).values())


def for_no_rows(model: TrainedModel) -> Answer:
    """The protocol allows an empty batch, which `/predict` refuses."""
    answer: Answer = {"classes": model.classes} if model.classes else {}
    for output in _offered(model):
        answer[output.name] = np.empty((0, len(model.classes))) if output.per_class else []
    return answer


def tensors_of(output: Output, answer: Answer, is_frame: bool) -> Iterator[tuple[str, list[int], Any]]:
    """Each one's name, shape and flat cells. A data frame holds no matrix, so it gets a column for each class."""
    cells = answer[output.name]
    if not output.per_class:
        # Numbers that no numeric datatype holds exactly are spelled out.
        is_spelled = output.datatype == "BYTES" and not isinstance(answer["classes"][0], str)
        yield output.name, [len(cells)], list(map(label_text, cells)) if is_spelled else cells
    elif is_frame:
        for label, column in zip(answer["classes"], cells.T, strict=True):
            yield f"{output.name}_{label_text(label)}", [len(cells)], column.copy()
    else:
        yield output.name, list(cells.shape), cells.ravel()


def _offered(model: TrainedModel) -> Iterator[Output]:
    yield Output("predictions", _label_datatype(model))
    yield Output("decision_values", "FP64", len(model.classes) > 2)
    if model.machines.sigmoids is not None:
        yield Output("probabilities", "FP64", True)


def _label_datatype(model: TrainedModel) -> Datatype:
    if not (classes := model.classes):
        return "FP64" if model.task.continuous else "INT64"
    if isinstance(classes[0], str | bool):
        return "BYTES" if isinstance(classes[0], str) else "BOOL"
    if all(isinstance(label, int) for label in classes):
        if max(classes) < 2**63:
            return "INT64"
        if min(classes) >= 0:
            return "UINT64"
    return "FP64" if all(float(label) == label for label in classes) else "BYTES"
