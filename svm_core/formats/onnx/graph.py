"""A short way to write an ONNX graph: `graph.Add(x, array)` adds a node, and names its result."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Shape = list[int | str]
ML_DOMAIN = "ai.onnx.ml"
ROWS = "rows"  # The name of the dimension that each batch sets.


class Graph:
    def __init__(self, prefix: str = "") -> None:
        self._names = (f"{prefix}t{number}" for number in count())
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        """An operand is a name, or else a constant: float64 from a float, and int64 from an int."""

        def add(*operands: Any, **attributes: Any) -> str:
            names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
            self._nodes.append(helper.make_node(operator, names, [result := next(self._names)], **attributes))
            return result

        return add

    def input(self, name: str, dtype: Any, shape: Shape) -> str:
        self._inputs.append(_described(name, dtype, shape))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: Shape) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_described(name, dtype, shape))

    def as_numbers(self, truths: str) -> str:
        return self.Cast(truths, to=TensorProto.DOUBLE)

    def finished(self, name: str) -> GraphProto:
        return helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)

    def _constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), name := next(self._names)))
        return name


def _described(name: str, dtype: Any, shape: Shape) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
