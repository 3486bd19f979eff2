"""A LIBSVM model as one of ours, which predicts as svm-predict does."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svm_core.data.columns.inference import narrowed
from svm_core.data.columns.schema import Schema
from svm_core.data.matrix import Matrix, as_dense, as_matrix
from svm_core.data.table import LARGEST_VALUE, Table, within_range
from svm_core.errors import InvalidModelFile, InvalidSetting
from svm_core.features import Features
from svm_core.features.scaling import Scaling
from svm_core.fitting.describe import describe_foreign
from svm_core.formats.libsvm.text import KERNELS, TASK_OF, ModelText, Ranges, read_model, read_ranges
from svm_core.formats.native import checks
from svm_core.kernels.points import choose_centre
from svm_core.model.libsvm_rbf import LibsvmRbfModel
from svm_core.model.machines import Machines
from svm_core.model.summary import Notice
from svm_core.model.trained import TRACE_WIDTH, SupportSet, TrainedModel
from svm_core.params import Params

# The spread of a column that svm-scale drops: it brings any value to all but 0.
DROPPED = LARGEST_VALUE**2
_NO_RANGES = Notice(
    code="no_range_file",
    detail="Rows are used as they are. If the training rows went through svm-scale, give its range file too.",
)


def loads(data: bytes, range_file: bytes | None = None, n_columns: int | None = None) -> TrainedModel:
    """`n_columns` is needed only if the last columns are 0 in every vector, so that the file omits them."""
    text, ranges = read_model(data), None if range_file is None else read_ranges(range_file)
    task, kernel, schema = TASK_OF[text.svm_type], text.kernel, _schema(text, ranges, n_columns)
    scaling = _scaling(kernel.name, schema, ranges)
    features, table = Features(schema, scaling, {}), Table(_unscaled(text.vectors, schema, scaling))
    vectors, rows = features.apply(table), np.arange(table.n_rows)
    # Centring the linear kernel would need coefficients that sum to exactly 0.
    centre = choose_centre(kernel, vectors, rows) if kernel.name == "rbf" and len(rows) else np.zeros(vectors.shape[1])
    machines = Machines(kernel, centre, vectors, sparse.csr_array(text.coefficients), -text.rho, np.array([[-1, -1]]))
    targets = np.full(len(rows), np.nan) if task.continuous else np.zeros(len(rows), np.intp)
    if text.labels:
        machines, targets = _with_classes(machines, text)
    if ranges and ranges.target is not None:
        if not task.continuous:
            raise InvalidModelFile("The range file scales the labels, but the model is no regression. Give its own.")
        offset, spread = _offset_and_spread(*ranges.target)
        machines = replace(machines, coefficients=machines.coefficients * float(spread), b=machines.b * spread + offset)
    settings: dict[str, Any] = {"task": task.name, "kernel": kernel.name}
    settings |= {name: getattr(kernel, name) for name in KERNELS[kernel.name][1]}
    settings |= {"loss": "hinge", "scale": scaling.method, "probability": machines.sigmoids is not None}
    warnings = [] if ranges else [_NO_RANGES]
    summary = describe_foreign(Params.model_construct(**settings), sorted(text.labels), features, machines, warnings)
    support = SupportSet(rows, table, targets, np.zeros(machines.coefficients.nnz, np.bool_))
    kind = LibsvmRbfModel if kernel.name == "rbf" and ranges is None else TrainedModel
    return kind(summary, features, machines, support, np.empty((0, TRACE_WIDTH)))


def _schema(text: ModelText, ranges: Ranges | None, n_columns: int | None) -> Schema:
    indices = np.concatenate([text.vectors.indices, ranges.indices if ranges else [], [1]]).astype(np.int64)
    first = int(indices.min())
    width = int(indices.max()) + 1 - first
    if n_columns is not None and n_columns < width:
        raise InvalidSetting(f"n_columns is {n_columns:,}, but the model uses {width:,}. Raise it, or remove it.")
    return narrowed(Schema(None, n_columns or width, None, {}, {}, {}, first_index=first), indices - first)


def _scaling(kernel: str, schema: Schema, ranges: Ranges | None) -> Scaling:
    """An empty cell is 0, as an absent index is. The training range is unknown, so no value is far outside it."""
    width = len(schema.used)
    offset, spread = np.zeros(width), np.full(width, DROPPED if ranges else 1.0)
    if ranges:
        varies = ranges.ends[:, 0] < ranges.ends[:, 1]
        columns = np.searchsorted(schema.used, ranges.indices[varies] - (schema.first_index or 0))
        offset[columns], spread[columns] = _offset_and_spread(ranges.limits, ranges.ends[varies].T)
    method = "minmax" if offset.any() or (spread != 1).any() else "none"
    highest = np.full(width, LARGEST_VALUE)
    return Scaling(kernel, method, offset, spread, np.zeros(width), -highest, highest)


def _offset_and_spread(limits: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = (ends[1] - ends[0]) / (limits[1] - limits[0])
    offset = ends[0] - limits[0] * spread
    if not (np.all(spread >= 1e-150) and within_range(np.append(offset, spread))):
        raise InvalidModelFile("The range file scales by too large a factor. Use the file that `svm-scale -s` wrote.")
    return offset, spread


def _unscaled(vectors: Matrix, schema: Schema, scaling: Scaling) -> Matrix:
    """A model keeps its vectors in the user's units."""
    indices = schema.used + (schema.first_index or 0)
    vectors = as_matrix(schema.numbers(Table(vectors, first_index=0), indices))
    if (dropped := scaling.spread[vectors.indices] == DROPPED).any():
        raise InvalidModelFile(
            f"The model uses index {indices[vectors.indices[dropped.argmax()]]}, for which the range "
            "file has no range. Give the range file that its training rows were scaled with, or none."
        )
    vectors.data *= scaling.spread[vectors.indices]
    if scaling.shifts or vectors.nnz >= 0.3 * np.prod(vectors.shape):
        checks.check_filling(vectors.shape[0], len(indices), vectors.nnz)
        vectors = as_dense(vectors) + scaling.offset
    if not within_range(vectors):
        raise InvalidModelFile("The model's vectors lie far outside the range file's ranges. Give its own range file.")
    return vectors


def _with_classes(machines: Machines, text: ModelText) -> tuple[Machines, np.ndarray]:
    """LIBSVM orders classes as it met them, and we sort them. Also returns each vector's class."""
    ranks, n_classes = np.argsort(text.labels), len(text.labels)
    sides = np.column_stack(np.triu_indices(n_classes, 1))
    pairs, signs = their_pairs(sides, ranks)
    own = np.repeat(np.arange(n_classes), text.counts)
    entries = machines.coefficients.tocoo()
    pair = _pair_number(own[entries.row], entries.col + (entries.col >= own[entries.row]), n_classes)
    owners = np.argsort(pairs)[pair]
    coefficients = sparse.csr_array((entries.data * signs[owners], (entries.row, owners)), (len(own), len(sides)))
    sigmoids = None
    if text.probabilities is not None:
        slopes, offsets = -text.probabilities[:, pairs]
        sigmoids = np.column_stack([slopes, offsets * signs])
    b = machines.b[pairs] * signs
    machines = replace(machines, coefficients=coefficients, b=b, sides=sides, sigmoids=sigmoids, ranks=ranks)
    return machines, np.argsort(ranks)[own]


def their_pairs(sides: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each machine, its number and its sign in a LIBSVM file that puts class c at place `ranks[c]`."""
    negative, positive = ranks[sides].T
    return _pair_number(negative, positive, len(ranks)), np.where(positive < negative, 1.0, -1.0)


def _pair_number(one: np.ndarray, other: np.ndarray, n_classes: int) -> np.ndarray:
    first, second = np.minimum(one, other), np.maximum(one, other)
    return np.asarray(first * (2 * n_classes - first - 1) // 2 + second - first - 1)
