"""A first look at a file: its columns, their types, and a guess at what to predict."""

from itertools import islice

import numpy as np
from pydantic import BaseModel, Field

from service.errors import InvalidForm
from service.forms import Form, Payload, read_fields
from svm_core.data.columns import cells
from svm_core.data.columns.detection import detect
from svm_core.data.columns.identifiers import row_numbers
from svm_core.data.readers import Hints, read_file
from svm_core.data.table import Table, check_size
from svm_core.errors import InvalidData
from svm_core.params import ColumnType, FileOptions, TaskName

# Of a wider table both ends are shown, since a target is usually at one of them.
MOST_AT_EACH_END = 100
N_EXAMPLES, EXAMPLE_LENGTH, EXAMPLE_ROWS = 3, 60, 1000
MOST_LIKELY_CLASSES = 20
TARGET_NAMES = {"target", "label", "class", "y", "outcome", "species", "survived", "churn", "diagnosis"}


class ColumnPreview(BaseModel):
    name: str
    type: ColumnType | None = Field(description="As detected; null if the column is empty or cannot be read.")
    examples: list[str]
    n_distinct: int
    n_empty: int
    task: TaskName = Field(description="The likely task, were this column the target.")


class Preview(BaseModel):
    n_rows: int
    n_columns: int
    columns: list[ColumnPreview] = Field(description="Of more than 200, the first and the last 100.")
    target: str | None = Field(description="A guess; null if the file keeps its labels apart from its columns.")
    task: TaskName = Field(description="A guess.")


def preview(payload: Payload) -> Preview:
    if not isinstance(payload, Form):
        raise InvalidForm("A preview is of a file. Send one in a form: `curl -F file=@data.csv`.")
    contents = read_file(payload.file.path, read_fields(FileOptions, payload.fields), Hints(payload.file.name))
    table, labels = contents.table, contents.labels
    check_size(table)
    every = range(table.n_columns)
    alone = table.n_columns - (labels is None) == 1
    columns = [_column(table, at, alone) for at in sorted({*every[:MOST_AT_EACH_END], *every[-MOST_AT_EACH_END:]})]
    target = _likely_target(columns) if labels is None else _column(Table((labels.astype(object),)), 0, True)
    name = target.name if labels is None else None
    return Preview(n_rows=table.n_rows, n_columns=table.n_columns, columns=columns, target=name, task=target.task)


def _column(table: Table, position: int, alone: bool) -> ColumnPreview:
    if position in table.unreadable:
        name = table.name(position)
        return ColumnPreview(name=name, type=None, examples=[], n_distinct=0, n_empty=0, task="classification")
    try:
        kind = "id" if not alone and row_numbers(table, [position]) else detect(table, position, alone=alone)
    except InvalidData:  # Training will name the cell, unless the column is retyped or left out first.
        kind = "category"
    column = table.column_at(position)
    if column.dtype == object:
        texts = table.parsed(cells.texts, position)
        present = texts.codes[np.array(list(map(bool, texts.values)))[texts.codes]]
    else:
        present = column[~np.isnan(column)]
    n_distinct = len(np.unique(present))
    examples = dict.fromkeys(filter(None, map(cells.cell_text, column[:EXAMPLE_ROWS].tolist())))
    return ColumnPreview(
        name=table.name(position),
        type=kind,
        examples=[text[:EXAMPLE_LENGTH] for text in islice(examples, N_EXAMPLES)],
        n_distinct=n_distinct,
        n_empty=len(column) - len(present),
        task="regression" if kind == "number" and n_distinct > MOST_LIKELY_CLASSES else "classification",
    )


def _likely_target(columns: list[ColumnPreview]) -> ColumnPreview:
    """One that is named as a target; else the last that could be one."""
    return max(
        reversed(columns),
        key=lambda column: (column.name.lower() in TARGET_NAMES, column.type in ("number", "category")),
    )
