"""From the values of machines to the votes and probabilities of classes, as ONNX operators."""

import numpy as np

from svm_core.formats.onnx.graph import Graph
from svm_core.model.machines import Machines
from svm_core.model.probabilities import LEAST_CHANCE


def votes(graph: Graph, machines: Machines, values: str, n_classes: int) -> str:
    """As `Machines` counts them."""
    places, won = graph.Identity(_places(machines.sides, n_classes)), graph.as_numbers(graph.Greater(values, 0.0))

    def totals(for_positive: str, for_negative: str) -> str:
        both = graph.Pad(graph.Concat(for_positive, for_negative, axis=1), [0, 0, 0, 1])
        return graph.ReduceSum(graph.Gather(both, places, axis=1), [2], keepdims=0)

    wins, sums = totals(won, graph.Sub(1.0, won)), totals(values, graph.Neg(values))
    shares = graph.Div(sums, graph.Mul(graph.Add(graph.Abs(sums), 1.0), 3.0))
    if machines.ranks is not None:
        shares = graph.Div(graph.Sub(shares, machines.ranks.astype(float)), float(n_classes))
    return graph.Add(wins, shares)


def _places(sides: np.ndarray, n_classes: int) -> np.ndarray:
    """Where class i meets class j, in a list of the machines' positive sides, their negative sides, and a 0."""
    places = np.full((n_classes, n_classes), 2 * len(sides))
    places[sides[:, 1], sides[:, 0]] = np.arange(len(sides))
    places[sides[:, 0], sides[:, 1]] = np.arange(len(sides)) + len(sides)
    return places


def probabilities_of(graph: Graph, machines: Machines, values: str, n_classes: int) -> str:
    """As `class_probabilities` finds them."""
    assert machines.sigmoids is not None
    logits = graph.Add(graph.Mul(values, machines.sigmoids[:, 0]), machines.sigmoids[:, 1])
    if n_classes == 2:
        logits = graph.Mul(logits, [-1.0, 1.0])
    shares = graph.Div(1.0, graph.Add(graph.Exp(graph.Neg(logits)), 1.0))
    if n_classes == 2:
        return shares
    shares = graph.Min(graph.Max(shares, LEAST_CHANCE), 1 - LEAST_CHANCE)
    if machines.pairwise:
        shares = graph.Max(_coupled(graph, shares, machines.sides, n_classes), 0.0)
    return graph.Div(shares, graph.ReduceSum(shares, [1]))


def _coupled(graph: Graph, wins: str, sides: np.ndarray, n_classes: int) -> str:
    """ONNX has no solver. The system is positive definite, so Gauss-Jordan elimination needs no pivoting."""
    both, identity = graph.Pad(graph.Concat(wins, graph.Sub(1.0, wins), axis=1), [0, 0, 0, 1]), np.eye(n_classes)
    beats = graph.Gather(both, _places(sides, n_classes), axis=1)
    system = graph.Sub(1.0, graph.Mul(beats, graph.Transpose(beats, perm=[0, 2, 1])))
    system = graph.Add(system, graph.Mul(graph.ReduceSumSquare(beats, axes=[1]), identity))
    system = graph.Pad(system, [0, 0, 0, 0, 0, 1], 1.0)
    for step in range(n_classes):
        row = graph.Gather(system, [step], axis=1)
        row = graph.Div(row, graph.Gather(row, [step], axis=2))
        column = graph.Sub(graph.Gather(system, [step], axis=2), identity[:, [step]])
        system = graph.Sub(system, graph.Mul(column, row))
    return graph.Gather(system, n_classes, axis=2)
