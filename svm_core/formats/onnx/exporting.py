"""One of our models as plain ONNX operators on float64. ONNX's own SVM operators would round to float32."""

from typing import Any

import numpy as np
import orjson
from onnx import helper

from svm_core.data.columns.cells import marked_numbers
from svm_core.data.matrix import as_dense
from svm_core.errors import CannotExport
from svm_core.features import Features
from svm_core.features.categories import Categories
from svm_core.features.pipeline import NORMS
from svm_core.features.robust import RobustScaling
from svm_core.formats.onnx import regions
from svm_core.formats.onnx.curves import mapped
from svm_core.formats.onnx.graph import ML_DOMAIN, Graph
from svm_core.formats.onnx.robust import warped
from svm_core.kernels.formulas import Kernel
from svm_core.kernels.precision import joint_parts
from svm_core.model.machines import Machines
from svm_core.model.probabilities import LEAST_CHANCE
from svm_core.model.regions import RegionalMachines
from svm_core.model.trained import TrainedModel
from svm_core.params import NON_NEGATIVE_KERNELS
from svm_core.tasks.log_target import LARGEST_LOG

ROWS = "rows"
# Old enough for the runtimes in use.
_IR_VERSION, _OPSETS = 8, {"": 17, ML_DOMAIN: 2}
_MOST_CELLS = 100_000_000  # An ONNX file ends at 2 GiB.
_MOST_ADDED = 25_000_000  # So that a small model cannot ask for gigabytes.
_MOST_NAMES = 100_000
_FARTHEST = 700.0  # Of the Matérn kernel's r. It keeps an infinite distance from making ∞ × 0.


def dumps(model: TrainedModel) -> bytes:
    _check_expressible(model)
    graph, machines, n_classes = Graph(), model.machines, len(model.classes)
    values = machine_values(graph, machines, _features(graph, model.features))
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
    cells = width * n_machines if _is_linear(machines) else machines.vectors.shape[0] * per_vector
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


def _features(graph: Graph, features: Features) -> str:
    scaling, parts = features.scaling, []
    if len(scaling.mean):
        numbers = _numbers(graph, features)
        is_empty = graph.IsNaN(numbers)
        numbers = graph.Where(is_empty, scaling.mean, numbers)
        if isinstance(scaling, RobustScaling):
            numbers = warped(graph, scaling, numbers)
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


def _is_linear(machines: Machines) -> bool:
    return machines.kernel.is_linear or not machines.coefficients.nnz


def machine_values(graph: Graph, machines: Machines, rows: str) -> str:
    """rows × machines."""
    if isinstance(machines, RegionalMachines):
        return regions.regional_values(graph, machines, rows, machine_values)
    if _is_linear(machines):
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
