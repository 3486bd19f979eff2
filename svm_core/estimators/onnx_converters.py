"""Teach skl2onnx our estimators. They get the outputs and options of scikit-learn's, computed in float64."""

from typing import Any

import numpy as np
from onnx import TensorProto, compose, helper, version_converter
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import Int64TensorType, StringTensorType, guess_numpy_type
from sklearn.base import is_classifier, is_regressor

from svm_core.errors import CannotExport
from svm_core.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from svm_core.estimators.base import BaseSVM
from svm_core.estimators.classifiers import BaseSVC
from svm_core.estimators.spaces import Space
from svm_core.formats.onnx.classes import probabilities_of, votes
from svm_core.formats.onnx.graph import Graph
from svm_core.formats.onnx.machines import machine_values

_OPSET = 13  # The oldest that has `exporting`'s operators as it writes them.
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


def _set_shapes(operator: Any) -> None:
    model, n_rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    if is_classifier(model):
        labels = StringTensorType if isinstance(model.classes_[0], str) else Int64TensorType
        operator.outputs[0].type = labels([n_rows])
        operator.outputs[1].type.shape = [n_rows, None if model._gives_pairs() else len(model.classes_)]
    else:
        for output in operator.outputs:
            output.type.shape = [n_rows, 1]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model: BaseSVM = operator.raw_operator
    fitted, graph = model._fitted(), Graph()
    if type(fitted.space) is not Space:
        raise CannotExport("ONNX cannot compute a precomputed, callable or spectrum kernel. Use a kernel of numbers.")
    columns = [
        graph.as_numbers(graph.input(f"input{at}", guess_numpy_type(given.type), ["rows", f"width{at}"]))
        for at, given in enumerate(operator.inputs)
    ]
    values = machine_values(graph, fitted.machines, graph.Concat(*columns, axis=1))
    if isinstance(model, BaseSVC):
        results = _classified(graph, model, values, container.get_options(model, {"raw_scores": None, "zipmap": True}))
    elif is_regressor(model):
        results = [values]
    else:
        results = [graph.Where(graph.GreaterOrEqual(values, 0.0), 1, -1), values]
    for at, (result, output) in enumerate(zip(results, operator.outputs, strict=True)):
        dtype = np.dtype(object if isinstance(output.type, StringTensorType) else guess_numpy_type(output.type))
        if (kind := helper.np_dtype_to_tensor_dtype(dtype)) != TensorProto.STRING:
            result = graph.Cast(result, to=kind)
        graph.output(f"output{at}", result, dtype, [])
    _add_graph(container, operator, graph, scope.get_unique_variable_name("svm") + ".")


def _classified(graph: Graph, model: BaseSVC, values: str, options: dict[str, Any]) -> list[str]:
    """The labels; and the probabilities, or else the scores."""
    machines, n_classes = model._fitted().machines, len(model.classes_)
    if n_classes == 2:
        scores = graph.Mul(values, [-1.0, 1.0])
    else:
        scores = votes(graph, machines, values, n_classes) if machines.pairwise else values
    deciding = scores
    if machines.sigmoids is not None:
        deciding = probabilities_of(graph, machines, values, n_classes)
    weighted = deciding if machines.class_weights is None else graph.Mul(deciding, machines.class_weights)
    classes = model.classes_.astype(object if isinstance(model.classes_[0], str) else np.int64)
    labels = graph.Gather(classes, graph.ArgMax(weighted, axis=1, keepdims=0))
    if machines.sigmoids is not None and not options["raw_scores"]:
        return [labels, deciding]
    if model._gives_pairs() and options["zipmap"] is False:  # A map has an entry for each class.
        return [labels, graph.Neg(values)]
    # Of two classes, skl2onnx's own converter puts the decision value first. An estimator that holds this one
    # sets `raw_scores`, and reads the second column as the second class's.
    return [labels, graph.Neg(scores) if n_classes == 2 and options["raw_scores"] is None else scores]


def _add_graph(container: Any, operator: Any, graph: Graph, prefix: str) -> None:
    """Between the operator's inputs and outputs, in the container's opset."""
    part = helper.make_model(graph.finished("svm"), opset_imports=[helper.make_opsetid("", _OPSET)])
    part = version_converter.convert_version(part, container.target_opset)
    finished = compose.add_prefix_graph(part.graph, prefix)
    for constant in finished.initializer:
        container.add_initializer(
            constant.name, constant.data_type, list(constant.dims), list(constant.string_data) or constant
        )
    joints = [
        *zip(operator.input_full_names, (given.name for given in finished.input), strict=True),
        *zip((output.name for output in finished.output), operator.output_full_names, strict=True),
    ]
    nodes = [*finished.node, *(helper.make_node("Identity", [source], [target]) for source, target in joints)]
    for number, node in enumerate(nodes):
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        inputs, outputs, name = list(node.input), list(node.output), f"{prefix}{node.op_type}{number}"
        container.add_node(node.op_type, inputs, outputs, op_version=container.target_opset, name=name, **attributes)


for _class in (SVC, NuSVC, SVR, NuSVR, OneClassSVM):
    _options = _CLASSIFIER_OPTIONS if issubclass(_class, BaseSVC) else None
    update_registered_converter(_class, f"SvmCore{_class.__name__}", _set_shapes, _convert, options=_options)
