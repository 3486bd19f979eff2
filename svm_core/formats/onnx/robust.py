"""Robust scaling as ONNX operators."""

import numpy as np

from svm_core.features.robust import RobustScaling
from svm_core.features.warp import N_KNOTS
from svm_core.formats.onnx.graph import Graph


def warped(graph: Graph, scaling: RobustScaling, numbers: str) -> str:
    """As `warp` does it, but for the offset and the spread."""
    clipped = _asinh(graph, graph.Div(graph.Sub(numbers, scaling.mean), scaling.widths))
    return graph.Add(graph.Mul(_places(graph, scaling.knots, numbers), scaling.rises), clipped)


def _places(graph: Graph, knots: np.ndarray, numbers: str) -> str:
    """Among each column's knots, by a binary search of all the cells at once."""
    firsts, listed, gaps = np.arange(len(knots)) * N_KNOTS, graph.Identity(knots.ravel()), np.diff(knots, append=np.inf)
    found = graph.Expand(firsts, graph.Shape(numbers))
    for stride in N_KNOTS >> np.arange(1, N_KNOTS.bit_length()):
        tried = graph.Add(found, stride)
        found = graph.Where(graph.LessOrEqual(graph.Gather(listed, tried), numbers), tried, found)
    beyond = graph.Max(graph.Sub(numbers, graph.Gather(listed, found)), 0.0)
    share = graph.Div(beyond, graph.Gather(np.where(gaps > 0, gaps, np.inf).ravel(), found))
    return graph.Add(graph.as_numbers(graph.Sub(found, firsts)), share)


def _asinh(graph: Graph, values: str) -> str:
    """Runtimes have `Asinh` only in float32. A large value leaves the root, where its square would overflow."""
    sizes = graph.Abs(values)
    large, small = graph.Max(sizes, 1.0), graph.Min(sizes, 1.0)
    root = graph.Sqrt(graph.Add(graph.Mul(small, small), graph.Pow(large, -2.0)))
    return graph.Mul(graph.Sign(values), graph.Add(graph.Log(large), graph.Log(graph.Add(small, root))))
