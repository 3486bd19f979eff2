"""A table with its labels and weights, checked against the settings before any training starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from svm_core.data.columns import cells, dates
from svm_core.data.columns.inference import make_schema
from svm_core.data.columns.schema import Schema
from svm_core.data.labelled import LabelledRows, column_of_numbers, complete
from svm_core.data.table import Guess, Table, check_size
from svm_core.data.targets import Targets
from svm_core.errors import InvalidSetting
from svm_core.params import DETECTED, FileOptions, Params
from svm_core.tasks import TASKS, Task


@dataclass(frozen=True)
class Dataset:
    table: Table
    targets: Targets
    schema: Schema
    task: Task
    order: np.ndarray | None = None
    guesses: tuple[Guess, ...] = ()  # The reader's, and those made since.
    options: FileOptions = DETECTED  # Those that it was read with.

    @property
    def classes(self) -> Sequence[Any]:
        return self.targets.classes

    @property
    def groups(self) -> np.ndarray | None:
        return self.targets.groups

    def take(self, rows: np.ndarray) -> "Dataset":
        """With the same classes and numbering, even if one is absent from those rows."""
        targets = replace(
            self.targets,
            values=self.targets.values[rows],
            weights=self.targets.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )
        order = None if self.order is None else self.order[rows]
        return replace(self, table=self.table.take(rows), targets=targets, order=order)


class Trained(Protocol):
    """A model, or its training set."""

    @property
    def schema(self) -> Schema: ...
    @property
    def task(self) -> Task: ...
    @property
    def classes(self) -> Sequence[Any]: ...


def text_columns(params: Params) -> set[str]:
    """The columns that a reader must give as text, since 01 and 1 may differ there."""
    typed = {name for name, kind in params.types.items() if kind != "number"} | set(params.verbatim)
    return typed | {name for name in (params.target, params.group_by) if name is not None}


def make_dataset(
    table: Table, labels: Any, sample_weight: Any, params: Params, options: FileOptions = DETECTED
) -> Dataset:
    """`labels` and `sample_weight` are parsed JSON or arrays; or None, if `params` names their columns."""
    check_size(table)
    table = replace(
        table,
        decimal=options.decimal or table.decimal,
        date_format=options.date_format or table.date_format,
        missing=table.missing.union(options.missing),
    )
    if sample_weight is not None and params.sample_weight is not None:
        raise InvalidSetting("Give sample_weight as a list or as a column's name, not both.")
    task, weights = TASKS[params.task], params.sample_weight if sample_weight is None else sample_weight
    target = _target(table, labels, params.target) if task.supervised else None
    given = LabelledRows(table, target, labels, weights, _is_verbatim(table, target, params), options.all_rows)
    rows, targets = task.training_targets(given, params)
    table = rows.table
    if params.group_by is not None:
        targets = replace(targets, groups=cells.texts(table, table.position(params.group_by, "group_by")).codes)
    schema, about_columns = make_schema(table, params, target, targets)
    if rows.marks and target is not None:
        schema = replace(schema, marks=schema.marks | {target: list(rows.marks)})
    guesses = *table.guesses, *rows.guesses, *about_columns
    return Dataset(table, targets, schema, task, _order(table, schema, params), guesses, options)


def labelled(
    trained: Trained, table: Table, labels: Any, sample_weight: Any = None, target: str | None = None
) -> Dataset:
    """Other labelled rows, in a training set's numbering of classes. Novelty needs no labels."""
    check_size(table)
    schema, task, classes = trained.schema, trained.task, trained.classes
    table = schema.marked(table)
    if labels is None and target is None and schema.target is not None:
        if table.names is not None and schema.names is not None:
            target = schema.name(schema.target)
        elif table.n_columns == schema.width:
            target = table.name(schema.target)
    position = _target(table, labels, target) if task.supervised or target is not None else None
    given = LabelledRows(table, position, labels, sample_weight, schema.target in schema.verbatim)
    rows, values = task.scoring_targets(given, schema, classes)
    table, targets = rows.table, Targets(values, rows.weights(), classes, np.ones(len(classes)))
    by_position = table.names is None or schema.names is None
    in_place = position == schema.target and table.n_columns == schema.width
    if position is not None and by_position and not in_place:
        table = table.without(position)
    schema.locate(table)
    return Dataset(table, targets, schema, task, guesses=(*table.guesses, *rows.guesses))


def _target(table: Table, labels: Any, name: str | None) -> int | None:
    if labels is not None and name is not None:
        raise InvalidSetting(f"target names the column {name!r:.60}, but the rows came with labels. Remove target.")
    if name is not None:
        return table.position(name, "target")
    if labels is None and table.names is not None:
        raise InvalidSetting(
            f"target is missing. Set it to the column that holds the labels, such as {table.names[-1]!r:.60}."
        )
    return table.n_columns - 1 if labels is None and table.from_file else None


def _is_verbatim(table: Table, target: int | None, params: Params) -> bool:
    named = [name for name, kind in params.types.items() if kind != "number"] + list(params.verbatim)
    return target is not None and any(table.find(name) == target for name in named)


def _order(table: Table, schema: Schema, params: Params) -> np.ndarray | None:
    if params.order_by is None:
        return None
    position = table.position(params.order_by, "order_by")
    if schema.types.get(position) != "date":
        return column_of_numbers("order_by", table, position)
    return complete("order_by", dates.days(table, position, table.date_format), table, position)
