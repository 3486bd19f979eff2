"""The tensors that a model takes, and the table that they make."""

import math
from collections.abc import Sequence

import numpy as np

from service.work.v2.messages import InputTensor, TensorMetadata
from service.work.v2.tensors import named
from svm_core.data.columns.schema import Schema
from svm_core.data.readers import limits
from svm_core.data.table import Table, spelled
from svm_core.errors import InvalidData
from svm_core.model.summary import MOST_LISTED


def described(schema: Schema) -> list[TensorMetadata]:
    """One input for each column that the model uses; but one matrix for numbers that are unnamed or many."""
    if not schema.feature_types and (schema.names is None or len(schema.used) > MOST_LISTED):
        return [TensorMetadata(name="features", datatype="FP64", shape=[-1, schema.n_features])]
    return [
        TensorMetadata(
            name=schema.feature_name(feature),
            datatype="BYTES" if feature in schema.feature_types else "FP64",
            shape=[-1, 1],
        )
        for feature in range(len(schema.used))
    ]


def check_shapes(inputs: Sequence[InputTensor]) -> None:
    first, n_rows = inputs[0], inputs[0].shape[0]
    n_cells = sum(math.prod(tensor.shape) for tensor in inputs)
    for count, most, what in (n_rows, limits.MOST_ROWS, "rows"), (n_cells, limits.MOST_CELLS, "cells"):
        if count > most:
            raise InvalidData(f"The inputs have {count:,} {what}, and the limit is {most:,}. Send fewer at a time.")
    for tensor in inputs:
        # With no rows, the number of cells does not bound the width.
        if not 1 <= (width := math.prod(tensor.shape[1:])) <= limits.MOST_SPARSE_COLUMNS:
            raise InvalidData(
                f"{named(tensor)} has the shape {tensor.shape}, which gives each row {spelled(width)} columns. "
                f"Give it from 1 to {limits.MOST_SPARSE_COLUMNS:,}."
            )
    for tensor in inputs if len(inputs) > 1 else ():
        if math.prod(tensor.shape[1:]) > 1:
            raise InvalidData(
                f"{named(tensor)} has the shape {tensor.shape}, but each of several inputs is one column. "
                "Give it the shape [rows] or [rows, 1], or send one matrix alone."
            )
        if tensor.shape[0] != n_rows:
            raise InvalidData(
                f"{named(tensor)} has {tensor.shape[0]:,} rows, but {first.name!r:.60} has {n_rows:,}. "
                "Give every input the same rows."
            )


def table_for(schema: Schema, inputs: Sequence[InputTensor], arrays: Sequence[np.ndarray], is_frame: bool) -> Table:
    first = arrays[0]
    if len(arrays) > 1 or (first.shape[1] == 1 and (is_frame or _is_column(schema, inputs[0].name))):
        sent = Table(tuple(array[:, 0] for array in arrays), [tensor.name for tensor in inputs])
    elif first.shape[1] == 1 and schema.n_features > 1:
        raise InvalidData(
            f"{named(inputs[0])} of shape {inputs[0].shape} is one column, but the model takes {schema.n_features:,}. "
            f"Give it the shape [rows, {schema.n_features}], even for one row, or send one input for each column."
        )
    elif first.dtype != object and not schema.feature_types:
        return Table(_numbers(first))
    else:
        sent = Table(first)
    spelled_out = set(schema.locate(sent)[list(schema.feature_types)].tolist())
    columns = enumerate(sent.cells if isinstance(sent.cells, tuple) else first.T)
    return Table(tuple(_values(cells) if at in spelled_out else _numbers(cells) for at, cells in columns), sent.names)


def _is_column(schema: Schema, name: str) -> bool:
    if schema.names is not None:
        return any(column.casefold() == name.casefold() for column in schema.names)
    return Table(np.empty((0, schema.width))).find(name) is not None


def _numbers(cells: np.ndarray) -> np.ndarray:
    """Always a copy: compiled code wants it aligned and writable, which a view of the body is not."""
    with np.errstate(invalid="ignore"):  # A signalling NaN.
        return cells if cells.dtype == object else cells.astype(np.float64)


def _values(cells: np.ndarray) -> np.ndarray:
    """A category is known by its spelling: true is not 1.0, nor is 0.1 in float32 0.10000000149."""
    if cells.dtype.kind != "f":
        return cells.astype(object)
    if cells.dtype == np.float64:
        return _numbers(cells)
    values, codes = np.unique(cells, return_inverse=True)
    exact = _numbers(values)
    return np.asarray(np.where(exact == np.floor(exact), exact, values.astype(str).astype(np.float64))[codes])
