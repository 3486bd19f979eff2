"""Sums of the curves of an embedding's basis."""

import numpy as np
from scipy import sparse

from svm_core.data.matrix import Matrix
from svm_core.formats.onnx.graph import Graph
from svm_core.kernels.curves import Curves


def mapped(graph: Graph, curves: Curves, weights: Matrix, rows: str) -> str:
    """basis(rows) @ weights."""
    weights, width = sparse.csr_array(weights), weights.shape[0] - len(curves.knots)
    sums = graph.Gemm(rows, weights[:width].toarray())
    if not weights[width:].nnz:
        return sums
    return graph.Add(sums, graph.Gemm(_hats(graph, curves, rows), weights[width:].toarray()))


def _hats(graph: Graph, curves: Curves, rows: str) -> str:
    """rows × knots. A bisection finds the two knots around each cell."""
    columns, starts, knots = curves.compiled
    first, last, stored = starts[:-1], starts[1:] - 1, graph.Identity(knots)
    cells = graph.Min(graph.Max(graph.Gather(rows, columns, axis=1), knots[first]), knots[last])
    lower, counts = graph.Expand(first, graph.Shape(cells)), last - first
    while (halves := counts // 2).any():
        middle = graph.Add(lower, halves)
        lower = graph.Where(graph.LessOrEqual(graph.Gather(stored, middle), cells), middle, lower)
        counts -= halves
    upper = graph.Add(lower, counts)
    below, above = graph.Gather(stored, lower), graph.Gather(stored, upper)
    share = graph.Div(graph.Sub(cells, below), graph.Max(graph.Sub(above, below), np.finfo(float).tiny))
    hats = graph.Expand(0.0, graph.Concat(graph.Shape(cells, end=1), [len(knots)], axis=0))
    # The lower hat comes last, as a lone knot is both.
    return graph.ScatterElements(
        graph.ScatterElements(hats, upper, share, axis=1), lower, graph.Sub(1.0, share), axis=1
    )
