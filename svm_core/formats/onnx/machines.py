"""Kernels and the values of machines as ONNX operators."""

from typing import Any

import numpy as np

from svm_core.data.matrix import as_dense
from svm_core.formats.onnx.curves import mapped
from svm_core.formats.onnx.graph import Graph
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.precision import joint_parts
from svm_core.model.machines import Machines

_FARTHEST = 700.0  # Of the Matérn kernel's r. It keeps an infinite distance from making ∞ × 0.


def is_linear(machines: Machines) -> bool:
    return machines.kernel.is_linear or not machines.coefficients.nnz


def machine_values(graph: Graph, machines: Machines, rows: str) -> str:
    """rows × machines, for a model without regions."""
    if is_linear(machines):
        sums = _product(graph, graph.Sub(rows, machines.centre), as_dense(machines.w_of(slice(None))).T)
    elif machines.pairwise:
        sums = _sums_by_class(graph, machines, _kernel(graph, machines, rows))
    else:
        sums = _product(graph, _kernel(graph, machines, rows), machines.coefficients.toarray())
    if (embedding := machines.kernel.embedding) and embedding.additive.nnz:
        w = embedding.collapsed(machines.vectors, machines.coefficients)
        sums = graph.Add(sums, mapped(graph, embedding.curves, w, rows))
    return graph.Add(sums, machines.b)


def _sums_by_class(graph: Graph, machines: Machines, kernel: str) -> str:
    """A vector counts only where its class meets another, so vectors × machines would be nearly all zeros."""
    sides, coefficients, n_classes = machines.sides, machines.coefficients, int(machines.sides[-1, 1]) + 1
    counts = np.diff(coefficients.indptr)
    used = np.flatnonzero(counts)
    # The class that a vector's first and last machines share. If they are one machine, either of its classes will do.
    first, last = (
        sides[coefficients.indices[at]] for at in (coefficients.indptr[used], coefficients.indptr[used + 1] - 1)
    )
    classes = np.where((first[:, :1] == last).any(axis=1), first[:, 0], first[:, 1])
    parts, places = list[str](), np.full((n_classes, n_classes), -1)
    for own in np.unique(classes).tolist():
        vectors = used[classes == own]
        entries, block = coefficients[vectors].tocoo(), np.zeros((len(vectors), n_classes))
        block[entries.row, sides[entries.col].sum(axis=1) - own] = entries.data
        places[own] = len(parts) * n_classes + np.arange(n_classes)
        parts.append(_product(graph, graph.Gather(kernel, vectors, axis=1), block))
    sums = graph.Pad(graph.Concat(*parts, axis=1), [0, 0, 0, 1])  # Place -1 is 0, for a class without vectors.
    return graph.Add(*(graph.Gather(sums, places[own, other], axis=1) for own, other in (sides.T, sides.T[::-1])))


def _product(graph: Graph, left: str, right: np.ndarray) -> str:
    # Not MatMul, with which onnxruntime fuses a scalar factor beside it, rounded to float32.
    return graph.Gemm(left, right)


def _kernel(graph: Graph, machines: Machines, rows: str) -> str:
    """rows × vectors, without an additive part."""
    embedding, size = machines.kernel.embedding, float(np.linalg.norm(machines.coefficients.data))
    if not embedding:
        return _named_kernel(graph, machines.kernel, machines.centre, as_dense(machines.vectors), rows, size)
    points, terms = mapped(graph, embedding.curves, embedding.joint, rows), []
    each = zip(embedding.shares, embedding.parts, joint_parts(machines.kernel, machines.vectors), strict=True)
    for share, part, (kernel, centre, vectors, _) in each:
        own = graph.Slice(points, [part.start], [part.stop], [1])
        values = _named_kernel(graph, kernel, centre, as_dense(vectors), own, size)
        terms.append(values if share == 1 else graph.Mul(values, share))
    return graph.Sum(*terms)


def _named_kernel(graph: Graph, kernel: Kernel, centre: np.ndarray, vectors: np.ndarray, rows: str, size: float) -> str:
    """`size` is the norm of the coefficients."""
    if kernel.name == "linear":
        return _product(graph, rows, vectors.T)
    if kernel.name in ("poly", "sigmoid"):
        argument = graph.Add(_product(graph, rows, kernel.gamma * vectors.T), float(kernel.coef0))
        return graph.Pow(argument, float(kernel.degree)) if kernel.name == "poly" else graph.Tanh(argument)
    centred = vectors - centre
    norms = np.einsum("ij,ij->i", centred, centred)
    # A squared distance as a difference of squared norms is far faster, but cancels when they are large.
    if kernel.name in ("rbf", "matern") and kernel.gamma * norms.max() <= max(8, 1e6 / (1 + size)):
        rows = graph.Sub(rows, centre)
        sums = graph.Add(graph.Add(graph.ReduceSumSquare(rows, axes=[1]), norms), _product(graph, rows, -2 * centred.T))
    else:
        sums = graph.Scan(rows, body=_sums_for_a_row(kernel.name, vectors), num_scan_inputs=1)
    if kernel.name == "matern":
        r = graph.Sqrt(graph.Min(graph.Max(graph.Mul(sums, 3.0 * kernel.gamma), 0.0), _FARTHEST**2))
        return graph.Mul(graph.Add(r, 1.0), graph.Exp(graph.Neg(r)))
    return sums if kernel.name == "intersection" else graph.Exp(graph.Mul(sums, -float(kernel.gamma)))


def _sums_for_a_row(kernel: str, vectors: np.ndarray) -> Any:
    """Term by term. For all rows at once, that would take rows × vectors × columns of memory."""
    graph = Graph("row.")
    row, stored = graph.input("row", float, [vectors.shape[1]]), graph.Identity(vectors)
    if kernel == "intersection":
        terms = graph.Min(stored, row)
    else:
        differences = graph.Sub(stored, row)
        terms = graph.Abs(differences) if kernel == "laplacian" else graph.Mul(differences, differences)
    if kernel == "chi2":
        terms = graph.Div(terms, graph.Max(graph.Add(stored, row), np.finfo(float).tiny))
    graph.output("row.sums", graph.ReduceSum(terms, [1], keepdims=0), float, [len(vectors)])
    return graph.finished("row")
