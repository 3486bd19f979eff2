"""A table with its labels and weights, checked against the settings before any training starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from svm_core.data import labels as labelling
from svm_core.data.columns import cells, dates
from svm_core.data.columns.marks import sentinels
from svm_core.data.columns.novelty import novelty_labels
from svm_core.data.columns.schema import Schema
from svm_core.data.columns.survey import make_schema
from svm_core.data.labels import label_text as label_text
from svm_core.data.table import LARGEST_VALUE, Guess, Table, check_size, is_number, spelled
from svm_core.data.targets import Targets, check_weights, class_targets
from svm_core.data.unlabelled import only_labelled
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import Params, Task

_LEAST_SUMMED = 10


@dataclass(frozen=True)
class Dataset:
    table: Table
    targets: Targets
    schema: Schema
    task: Task
    order: np.ndarray | None = None
    guesses: tuple[Guess, ...] = ()  # The reader's, and those made since.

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


def make_dataset(table: Table, labels: Any, sample_weight: Any, params: Params) -> Dataset:
    """`labels` and `sample_weight` are parsed JSON or arrays; or None, if `params` names their columns."""
    check_size(table)
    table = replace(
        table,
        decimal=params.decimal or table.decimal,
        date_format=params.date_format or table.date_format,
        missing=table.missing.union(params.missing),
    )
    if params.task == "novelty" and (labels is not None or params.target is not None):
        raise InvalidData(
            "task 'novelty' learns from normal rows alone. Send only those, and remove labels "
            "(or list their column in ignore, not as the target)."
        )
    if sample_weight is not None and params.sample_weight is not None:
        raise InvalidSetting("Give sample_weight as a list or as a column's name, not both.")
    target = None if params.task == "novelty" else _target(table, labels, params.target)
    guesses, placeholders = list[Guess](), list[float]()
    if params.task != "novelty":
        verbatim = _is_verbatim(table, target, params)
        if params.task == "classification":
            labels = _labels(table, labels, target, verbatim)
        else:
            labels = _measurements(table, labels, target, None)
            if target is not None and not verbatim and not params.all_rows:
                placeholders = sentinels(labels, is_date=False)
                labels = np.where(np.isin(labels, placeholders), np.nan, labels)
        if not params.all_rows:
            table, labels, sample_weight = only_labelled(table, target, labels, sample_weight)
    weights = _weights(table, params.sample_weight if sample_weight is None else sample_weight)
    if params.task == "classification":
        if table.is_file and not verbatim:
            labels, guesses = labelling.with_spellings_joined(labels, None if target is None else table.name(target))
        targets = _class_targets(table, labels, target, weights, params, verbatim)
    elif params.task == "regression":
        targets = Targets(_complete("labels", labels, table, target), weights)
        if not params.all_rows:
            _refuse_total(table, targets.values)
    else:
        targets = Targets(np.zeros(table.n_rows, np.uint16), weights)
    if params.group_by is not None:
        targets = replace(targets, groups=cells.texts(table, table.position(params.group_by, "group_by")).codes)
    schema, about_columns = make_schema(table, params, target, targets)
    if placeholders and target is not None:
        schema = replace(schema, marks=schema.marks | {target: list(map(repr, placeholders))})
    order = _order(table, schema, params)
    return Dataset(table, targets, schema, params.task, order, (*table.guesses, *guesses, *about_columns))


def labelled(
    trained: Trained, table: Table, labels: Any, sample_weight: Any = None, target: str | None = None
) -> Dataset:
    """Other labelled rows, in a training set's numbering of classes. Novelty needs no labels."""
    check_size(table)
    schema = trained.schema
    table = schema.marked(table)
    if labels is None and target is None and schema.target is not None:
        if table.names is not None and schema.names is not None:
            target = schema.name(schema.target)
        elif table.n_columns == schema.width:
            target = table.name(schema.target)
    if trained.task == "novelty" and labels is None and target is None:
        targets = Targets(np.zeros(table.n_rows, np.uint16), _weights(table, sample_weight))
        return Dataset(table, targets, schema, "novelty", guesses=table.guesses)
    position = _target(table, labels, target)
    if trained.task == "regression":
        own = -1 if schema.target is None else schema.target
        labels = _measurements(table, labels, position, schema.units.get(own))
        labels = np.where(np.isin(labels, list(map(float, schema.marks.get(own, ())))), np.nan, labels)
    else:
        labels = _labels(table, labels, position, schema.target in schema.verbatim, trained.classes)
    table, labels, sample_weight = only_labelled(table, position, labels, sample_weight)
    weights = _weights(table, sample_weight)
    if trained.task == "classification":
        values = labelling.number_like(trained.classes, labels, table)
    elif trained.task == "novelty":
        values = novelty_labels(labels, table, position)
    else:
        values = _complete("labels", labels, table, position)
    by_position = table.names is None or schema.names is None
    in_place = position == schema.target and table.n_columns == schema.width
    if position is not None and by_position and not in_place:
        table = table.without(position)
    schema.locate(table)
    targets = Targets(values, weights, trained.classes, np.ones(len(trained.classes)))
    return Dataset(table, targets, schema, trained.task, guesses=table.guesses)


def _target(table: Table, labels: Any, name: str | None) -> int | None:
    if labels is not None and name is not None:
        raise InvalidSetting(f"target names the column {name!r:.60}, but the rows came with labels. Remove target.")
    if name is not None:
        return table.position(name, "target")
    if labels is None and table.names is not None:
        raise InvalidSetting(
            f"target is missing. Set it to the column that holds the labels, such as {table.names[-1]!r:.60}."
        )
    return table.n_columns - 1 if labels is None and table.lines is not None else None


def _is_verbatim(table: Table, target: int | None, params: Params) -> bool:
    named = [name for name, kind in params.types.items() if kind != "number"] + list(params.verbatim)
    return target is not None and any(table.find(name) == target for name in named)


def _class_targets(
    table: Table, labels: list[Any], target: int | None, weights: np.ndarray, params: Params, verbatim: bool
) -> Targets:
    if target is not None and table.lines is not None and not verbatim:
        labels = labelling.as_numbers(labels, table.decimal)
    classes = labelling.classes_of(labels, table)
    amounts = classes
    if target is not None and not verbatim and (unit := table.parsed(cells.common_unit, target)):
        amounts = [cells.cell_number(label, table.decimal, unit) or 0 for label in classes]
    if "task" not in params.model_fields_set and labelling.are_measurements(amounts, len(labels)):
        raise InvalidData(
            f"The labels look like measurements: {len(classes):,} different numbers in {len(labels):,} rows. "
            "Set task to 'regression', or to 'classification' if each number is a class."
        )
    classes = labelling.positive_last(classes, params)
    number_of = {label: number for number, label in enumerate(classes)}
    numbers = np.fromiter(map(number_of.__getitem__, labels), np.intp, len(labels))
    targets = class_targets(classes, numbers, weights, labelling.class_weights(classes, params))
    if params.positive_class is not None and len(targets.classes) > 2:
        raise InvalidSetting(
            f"positive_class is for two classes, but the labels hold {len(targets.classes):,}. Remove it."
        )
    return targets


def _refuse_total(table: Table, values: np.ndarray) -> None:
    """A spreadsheet's last row may add up the others. In classification, it has no label."""
    parts = values[:-1]
    if table.lines is None or table.names is None or (parts > 0).sum() < _LEAST_SUMMED:
        return
    if values[-1] > 2 * np.abs(parts).max() and np.isclose(values[-1], parts.sum(), rtol=1e-4, atol=0):
        raise InvalidData(
            f"The target in {table.place(len(parts))} is the total of the rows above it. Remove that row."
        )


def _labels(table: Table, labels: Any, position: int | None, verbatim: bool, classes: Sequence[Any] = ()) -> list[Any]:
    if position is not None:
        labels = table.column_at(position)
    if isinstance(labels, np.ndarray):
        labels = labelling.labels_of(labels, table, classes, verbatim=verbatim)
    listed = _one_per_row("labels", labels, table)
    if not table.missing:
        return listed
    is_marked = cells.marker(table)
    return [None if is_marked(label) else label for label in listed]


def _measurements(table: Table, labels: Any, position: int | None, unit: str | None) -> np.ndarray:
    """NaN where a row has none."""
    if position is not None:
        values = table.parsed(cells.numbers, position, unit or table.parsed(cells.common_unit, position))
    elif isinstance(labels, np.ndarray) and labels.dtype.kind in "fiub" and labels.shape == (table.n_rows,):
        values = cells.without_marked(labels.astype(np.float64), table)
    else:
        listed = _one_per_row("labels", labels.tolist() if isinstance(labels, np.ndarray) else labels, table)
        values = cells.without_marked(_listed_numbers("labels", listed, table, or_none=True), table)
    return values


def _weights(table: Table, given: Any) -> np.ndarray:
    if given is None:
        return np.ones(table.n_rows)
    position = table.position(given, "sample_weight") if isinstance(given, str) else None
    return check_weights(_numbers("sample_weight", table, given, position))


def _order(table: Table, schema: Schema, params: Params) -> np.ndarray | None:
    if params.order_by is None:
        return None
    position = table.position(params.order_by, "order_by")
    if schema.types.get(position) != "date":
        return _numbers("order_by", table, None, position)
    days = dates.days(table, position, table.date_format)
    return _complete("order_by", days, table, position)


def _numbers(name: str, table: Table, values: Any, position: int | None, unit: str | None = None) -> np.ndarray:
    """From the column at `position`, in the `unit` or else in its own; or from `values`."""
    if position is not None:
        unit = unit or table.parsed(cells.common_unit, position)
        return _complete(name, table.parsed(cells.numbers, position, unit), table, position)
    listed = _one_per_row(name, values.tolist() if isinstance(values, np.ndarray) else values, table)
    return _listed_numbers(name, listed, table)


def _listed_numbers(name: str, values: list[Any], table: Table, *, or_none: bool = False) -> np.ndarray:
    for row, value in enumerate(values):
        if not is_number(value) and not (or_none and value is None):
            raise InvalidData(f"{name} is {spelled(value)} in {table.place(row)}. Replace it with a finite number.")
    return np.array(values, np.float64)


def _complete(name: str, values: np.ndarray, table: Table, position: int | None) -> np.ndarray:
    if not (valid := np.abs(values) <= LARGEST_VALUE).all():
        row = int(valid.argmin())
        found = "empty" if np.isnan(values[row]) else f"{values[row]:g}"
        raise InvalidData(f"{name} is {found} in {table.place(row, position)}. Give a finite value, or remove the row.")
    return values


def _one_per_row(name: str, values: Any, table: Table) -> list[Any]:
    if not isinstance(values, list):
        found = "missing" if values is None else spelled(values)
        raise InvalidData(f"{name} is {found}. Send a list with one entry for each of the {table.n_rows:,} rows.")
    if len(values) != table.n_rows:
        raise InvalidData(f"{name} has {len(values):,} entries for {table.n_rows:,} rows. Send one for each row.")
    return values
