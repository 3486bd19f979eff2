"""One of our models as plain ONNX operators on float64. ONNX's own SVM operators would round to float32."""

from typing import Any

import numpy as np
import orjson
from onnx import helper

from svm_core.errors import CannotExport
from svm_core.formats.onnx import regions
from svm_core.formats.onnx.classes import probabilities_of, votes
from svm_core.formats.onnx.features import features_of
from svm_core.formats.onnx.graph import ML_DOMAIN, ROWS, Graph
from svm_core.formats.onnx.machines import is_linear, machine_values
from svm_core.model.regions import RegionalMachines
from svm_core.model.trained import TrainedModel
from svm_core.tasks.log_target import LARGEST_LOG

# Old enough for the runtimes in use.
_IR_VERSION, _OPSETS = 8, {"": 17, ML_DOMAIN: 2}
_MOST_CELLS = 100_000_000  # An ONNX file ends at 2 GiB.
_MOST_ADDED = 25_000_000  # So that a small model cannot ask for gigabytes.
_MOST_NAMES = 100_000


def dumps(model: TrainedModel) -> bytes:
    _check_expressible(model)
    graph, machines, n_classes = Graph(), model.machines, len(model.classes)
    rows = features_of(graph, model.features)
    if isinstance(machines, RegionalMachines):
        values = regions.regional_values(graph, machines, rows)
    else:
        values = machine_values(graph, machines, rows)
    scores = votes(graph, machines, values, n_classes) if machines.pairwise else values
    if len(machines.b) == 1:
        scores = graph.Squeeze(scores, [1])
    probabilities = None if machines.sigmoids is None else probabilities_of(graph, machines, values, n_classes)
    labels = _labels(model)
    if model.task.continuous:
        graph.output("predictions", _in_target_units(graph, scores, machines.target_factor), float, [ROWS])
    else:
        graph.output(
            "predictions", graph.Gather(labels, _chosen(graph, model, scores, probabilities)), labels.dtype, [ROWS]
        )
    graph.output("decision_values", scores, float, [ROWS, n_classes] if n_classes > 2 else [ROWS])
    if probabilities:
        graph.output("probabilities", probabilities, float, [ROWS, n_classes])
    opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items() if model.features.encoders or not opset[0]]
    proto = helper.make_model(
        graph.finished("svm"), ir_version=_IR_VERSION, opset_imports=opsets, producer_name="svm-service"
    )
    helper.set_model_props(proto, _metadata(model))
    return bytes(proto.SerializeToString())


def _in_target_units(graph: Graph, values: str, factor: float | None) -> str:
    return values if factor is None else graph.Exp(graph.Min(graph.Add(values, np.log(factor)), LARGEST_LOG))


def _check_expressible(model: TrainedModel) -> None:
    schema, machines, n_classes = model.schema, model.machines, len(model.classes)
    for feature, kind in schema.feature_types.items():
        if kind != "category" or model.features.encoders[feature].is_wide:
            raise CannotExport(
                f"ONNX cannot read the {kind} column {schema.feature_name(feature)!r:.60} as this service does. "
                "Use the native format, or train on numbers and categories."
            )
    width, n_machines = len(machines.centre), len(machines.b)
    embedding = machines.kernel.embedding
    per_vector = (embedding.joint.shape[1] if embedding else width) + (n_classes if machines.pairwise else n_machines)
    cells = width * n_machines if is_linear(machines) else machines.vectors.shape[0] * per_vector
    if isinstance(machines, RegionalMachines):
        cells = regions.count_cells(machines)
    if embedding:
        cells += embedding.joint.shape[0] * (embedding.joint.shape[1] + n_machines * bool(embedding.additive.nnz))
    if (cells := cells + 3 * width + 8 * n_classes**2 * machines.pairwise) > _MOST_CELLS:
        raise CannotExport(
            f"ONNX stores every 0, so this model would take {cells:,} numbers, and the limit is {_MOST_CELLS:,}. "
            "Export it as libsvm, or use the native format."
        )
    own = machines.vectors.size + machines.coefficients.nnz if machines.stored_w is None else machines.stored_w.size
    if cells - own > _MOST_ADDED:
        raise CannotExport(
            f"ONNX stores every 0, so it would add {cells - own:,} numbers to this model's own, and the limit is "
            f"{_MOST_ADDED:,}. Export it as libsvm, or use the native format."
        )


def _metadata(model: TrainedModel) -> dict[str, str]:
    schema = model.schema
    names: dict[str, Any] = {"classes": model.classes}
    if schema.n_features <= _MOST_NAMES and schema.occurring is None:
        names["features"] = list(map(schema.feature_name, schema.numeric))
        names["categories"] = list(map(schema.feature_name, schema.feature_types))
    return {key: orjson.dumps(listed).decode() for key, listed in names.items() if listed}


def _chosen(graph: Graph, model: TrainedModel, scores: str, probabilities: str | None) -> str:
    """Each row's position among the labels."""
    threshold = model.summary.params["threshold"] if model.task.has_classes else 0.0
    if threshold is not None:
        scores = graph.Gather(probabilities, 1, axis=1) if probabilities else scores
        return graph.Where(graph.GreaterOrEqual(scores, float(threshold)), 1, 0)
    if probabilities and model.machines.class_weights is not None:
        probabilities = graph.Mul(probabilities, model.machines.class_weights)
    if probabilities or len(model.classes) > 2:
        return graph.ArgMax(probabilities or scores, axis=1, keepdims=0)
    return graph.Where(graph.Greater(scores, 0.0), 1, 0)


def _labels(model: TrainedModel) -> np.ndarray:
    classes = list(model.classes) or [-1, 1]
    labels = np.array(classes, object if isinstance(classes[0], str) else np.uint64 if _unsigned(classes) else None)
    if labels.tolist() != classes:
        raise CannotExport("No one type of ONNX holds all of this model's labels exactly. Train on them as strings.")
    return labels


def _unsigned(classes: list[Any]) -> bool:
    return all(type(label) is int and label >= 0 for label in classes) and max(classes) >= 2**63
