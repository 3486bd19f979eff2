"""A model from a file must be one that training could have made: the compiled loops check no bounds."""

from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter
from scipy import sparse

from svm_core.data.matrix import Matrix
from svm_core.data.table import LARGEST_VALUE, Table
from svm_core.errors import InvalidModelFile
from svm_core.features import Features
from svm_core.kernels.curves import Curves
from svm_core.kernels.embedding import Embedding
from svm_core.model.machines import Machines
from svm_core.model.trained import TRACE_WIDTH, TrainedModel

LARGEST = 1e250
# Shifting sparse vectors fills them in. Training never lets them grow by more than the second figure.
_ALWAYS_FILLED, _MOST_GROWTH = 2**26, 1024
_MOST_PARTS = 16  # Of an embedding. A search averages a few.


def inconsistent(part: str) -> InvalidModelFile:
    return InvalidModelFile(
        f"The model file is inconsistent in its {part}, so svm-service did not write it as it is. "
        "Get the original, or train the model again."
    )


def require(holds: Any, part: str) -> None:
    if not holds:
        raise inconsistent(part)


def checked_csr(part: str, values: np.ndarray, columns: np.ndarray, starts: np.ndarray, shape: Any) -> Matrix:
    n_rows, width = shape
    require(values.dtype == np.float64 and values.ndim == 1, part)
    require(
        are_indices(columns, values.shape, width) and are_indices(starts, (n_rows + 1,), len(values) + 1),
        part,
    )
    require(columns.dtype.kind == starts.dtype.kind == "i" and width < 2**31, part)
    require(starts[0] == 0 and starts[-1] == len(values) and (starts[1:] >= starts[:-1]).all(), part)
    if len(values) < 2**31:  # The type that the loops were compiled for.
        columns, starts = columns.astype(np.int32, copy=False), starts.astype(np.int32, copy=False)
    matrix = sparse.csr_array((values, columns, starts), shape=shape)
    require(matrix.has_canonical_format, part)
    return matrix


def check_types(part: Any) -> None:
    """Of a dataclass's fields."""
    for field in fields(part):
        _adapter(field.type).validate_python(getattr(part, field.name))  # type: ignore[arg-type]


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(strict=True, arbitrary_types_allowed=True))


def check_vectors(table: Table, features: Features, centre: np.ndarray, are_kept: bool) -> None:
    cells, part = table.cells, "support vectors"
    require(are_numbers(centre, (features.starts[-1],)) and (len(centre) or not table.n_rows), "centre")
    if not are_kept:
        require(isinstance(cells, np.ndarray) and cells.ndim == 2 and not len(cells), part)
    elif isinstance(cells, tuple):
        require(all(column.shape == (table.n_rows,) and column.dtype in (object, float) for column in cells), part)
    else:
        require(cells.ndim == 2 and cells.dtype == np.float64 and not features.encoders, part)
    require(table.n_columns == len(features.schema.used), part)
    if isinstance(cells, sparse.csr_array):
        moved = table.n_columns if features.scaling.shifts else np.count_nonzero(centre)
        check_filling(table.n_rows, int(moved), cells.nnz)


def check_curves(curves: Curves, width: int) -> None:
    columns, starts, knots = curves.columns, curves.starts, curves.knots
    require(are_indices(columns, (len(columns),), width) and are_numbers(knots, (len(knots),), 1e150), "kernel")
    require(are_indices(starts, (len(columns) + 1,), len(knots) + 1), "kernel")
    require(starts[0] == 0 and starts[-1] == len(knots) and (starts[1:] > starts[:-1]).all(), "kernel")
    require(np.isin(np.flatnonzero(knots[1:] < knots[:-1]) + 1, starts).all(), "kernel")


def check_embedding(embedding: Embedding) -> None:
    for weights in (embedding.joint, embedding.additive):
        require(are_numbers(weights.data, (weights.nnz,), 1e150), "kernel")
        # Each dimension takes memory for every vector, so the file must have paid for it.
        require(weights.shape[1] <= len(embedding.shares) * weights.shape[0] + weights.nnz, "kernel")
    bounds, shares, dimensions = embedding.part_starts, embedding.shares, embedding.joint.shape[1]
    assert bounds is not None
    require(are_numbers(shares, (len(bounds) - 1,), 1) and 0 < len(shares) <= _MOST_PARTS, "kernel")
    require(shares.min() >= 0 and abs(shares.sum() - 1) < 1e-9, "kernel")
    require(are_indices(bounds, (len(bounds),), dimensions + 1) and (bounds[1:] > bounds[:-1]).all(), "kernel")
    require(bounds[0] == 0 and bounds[-1] == dimensions, "kernel")


def check_filling(n_rows: int, n_filled: int, n_stored: int) -> None:
    if n_rows * n_filled > max(_ALWAYS_FILLED, _MOST_GROWTH * (n_stored + n_rows)):
        raise InvalidModelFile(
            f"The model's scaling would fill in {n_rows:,} sparse vectors to {n_filled:,} columns each, which is "
            "too many. Check that the range file is this model's, or scale with `svm-scale -l 0`."
        )


def check_model(model: TrainedModel) -> None:
    machines, support, n_classes = model.machines, model.support, len(model.classes)
    _check_kernel(machines, model.features.scaling.kernel)
    _check_machines(machines, n_classes)
    each, coefficients = (machines.vectors.shape[0],), machines.coefficients
    require(are_indices(support.rows, each, 2**62), "support vectors")
    require(support.at_bound.dtype == bool and support.at_bound.shape == (coefficients.nnz,), "coefficients")
    if model.task.continuous:
        require(are_numbers(np.nan_to_num(support.targets), each), "labels")
    else:
        require(are_indices(support.targets, each, max(n_classes, 1)), "labels")
    if n_classes and machines.sides[0, 0] >= 0:
        narrow = np.min_scalar_type(n_classes)  # There may be tens of millions of coefficients.
        own = np.repeat(support.targets.astype(narrow), np.diff(coefficients.indptr))
        sides = np.tile(machines.sides.T.astype(narrow), coefficients.shape[1] // len(machines.b))  # For each region.
        negative, positive = (side[coefficients.indices] == own for side in sides)
        require((negative | positive).all(), "coefficients")
    require((machines.stored_w is None) == model.summary.keeps_support, "weights")
    trace = model.trace
    require(trace.dtype == np.float64 and trace.shape[1:] == (TRACE_WIDTH,) and not np.isnan(trace).any(), "trace")
    require(are_numbers(trace[:, :4], (len(trace), 4), 2**53) and not (trace[:, :4] % 1).any(), "trace")


def _check_kernel(machines: Machines, setting: str) -> None:
    kernel = machines.kernel
    require(kernel.name == setting.replace("spectrum", "linear") != "auto" and kernel.function is None, "kernel")
    require(type(kernel.degree) is int and type(kernel.gamma) is type(kernel.coef0) is float, "kernel")
    require(0 <= kernel.degree <= 100 and 0 < kernel.gamma <= LARGEST_VALUE >= abs(kernel.coef0), "kernel")
    require(kernel.name in ("linear", "rbf", "matern") or not machines.centre.any(), "centre")


def _check_machines(machines: Machines, n_classes: int) -> None:
    sides, n_machines, vectors = machines.sides, len(machines.b), machines.vectors
    if not n_classes:
        expected = np.array([[-1, -1]])
    elif n_classes > 2 and sides[0, 0] < 0:
        expected = np.column_stack([np.full(n_classes, -1), np.arange(n_classes)])
    else:
        require(n_machines == n_classes * (n_classes - 1) // 2 > 0, "classes")
        expected = np.column_stack(np.triu_indices(n_classes, 1))
    require(sides.dtype == np.int64 and np.array_equal(sides, expected), "classes")
    require(are_numbers(machines.b, (len(sides),)), "intercepts")
    require(are_numbers(machines.coefficients.data, (machines.coefficients.nnz,), 1e150), "coefficients")
    values = vectors.data if sparse.issparse(vectors) else vectors
    require(are_numbers(values, values.shape, 1e150), "support vectors")
    if machines.sigmoids is not None:
        require(n_classes and are_numbers(machines.sigmoids, (n_machines, 2)), "probabilities")
    if (weights := machines.class_weights) is not None:
        require(machines.sigmoids is not None and are_numbers(weights, (n_classes,)) and weights.min() > 0, "classes")
    if (w := machines.stored_w) is not None:
        require(machines.kernel.is_linear and are_numbers(w, (n_machines, len(machines.centre))), "weights")
    if (ranks := machines.ranks) is not None:
        require(are_indices(ranks, (n_classes,), n_classes) and len(set(ranks)) == n_classes, "classes")


def are_numbers(array: np.ndarray, shape: tuple[int, ...], largest: float = LARGEST) -> bool:
    if array.dtype != np.float64 or array.shape != shape:
        return False
    return bool(-largest <= array.min(initial=0) and array.max(initial=0) <= largest)  # NaN fails both.


def are_indices(array: np.ndarray, shape: tuple[int, ...], end: int) -> bool:
    if array.dtype not in (np.int32, np.int64, np.uint8, np.uint16, np.uint32) or array.shape != shape:
        return False
    return not array.size or (int(array.min()) >= 0 and int(array.max()) < end)
