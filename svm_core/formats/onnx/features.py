"""A graph's inputs, and the features that they become."""

import numpy as np

from svm_core.data.columns.cells import marked_numbers
from svm_core.features import Features
from svm_core.features.categories import Categories
from svm_core.features.pipeline import NORMS
from svm_core.features.robust import RobustScaling
from svm_core.features.warp import N_KNOTS
from svm_core.formats.onnx.graph import ML_DOMAIN, ROWS, Graph
from svm_core.params import NON_NEGATIVE_KERNELS


def features_of(graph: Graph, features: Features) -> str:
    scaling, parts = features.scaling, []
    if len(scaling.mean):
        numbers = _numbers(graph, features)
        is_empty = graph.IsNaN(numbers)
        numbers = graph.Where(is_empty, scaling.mean, numbers)
        if isinstance(scaling, RobustScaling):
            numbers = _warped(graph, scaling, numbers)
        if scaling.method != "none":
            numbers = graph.Div(graph.Sub(numbers, scaling.offset), scaling.spread)
        parts.append(graph.Max(numbers, 0.0) if scaling.kernel in NON_NEGATIVE_KERNELS else numbers)
        if len(scaling.flagged):
            parts.append(graph.Gather(graph.as_numbers(is_empty), scaling.flagged, axis=1))
    if features.encoders:
        cells = graph.input("categories", object, [ROWS, len(features.encoders)])
    for column, encoder in enumerate(features.encoders.values()):
        assert isinstance(encoder, Categories)
        known = encoder.spellings() | dict.fromkeys(features.schema.missing, encoder.feature_of(""))
        found = graph.LabelEncoder(
            graph.Gather(cells, [column], axis=1),
            domain=ML_DOMAIN,
            keys_strings=list(known),
            values_int64s=list(known.values()),
            default_int64=-1,
        )
        parts.append(graph.as_numbers(graph.Equal(found, np.arange(len(encoder.terms)))))
    return graph.Concat(*parts, axis=1)


def _numbers(graph: Graph, features: Features) -> str:
    """The input, as the schema reads it."""
    schema, n_numbers = features.schema, len(features.scaling.mean)
    numbers = given = graph.input("features", float, [ROWS, n_numbers + schema.n_features - len(schema.used)])
    if schema.occurring is not None:
        numbers = graph.Gather(given, schema.places, axis=1)
        if norm := NORMS.get(features.scaling.kernel):
            is_spare = schema.used == schema.spare
            # The graph spreads the mask out itself, so the file lists only the columns that occur.
            known, nothing = schema.places[~is_spare], graph.Expand(0.0, [schema.n_features])
            is_known = graph.Greater(graph.ScatterElements(nothing, known, np.ones(len(known))), 0.0)
            sums = graph.ReduceSum(graph.Pow(graph.Abs(graph.Where(is_known, 0.0, given)), float(norm)), [1])
            numbers = graph.Where(is_spare, graph.Pow(sums, 1 / norm), numbers)
    for mark in marked_numbers(schema.missing):
        numbers = graph.Where(graph.Equal(numbers, mark), np.nan, numbers)
    for column, value, instead in schema.replacements:
        numbers = graph.Where(
            graph.Equal(numbers, np.where(np.arange(n_numbers) == column, value, np.nan)), instead, numbers
        )
    return numbers


def _warped(graph: Graph, scaling: RobustScaling, numbers: str) -> str:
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
