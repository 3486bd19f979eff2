"""A table with its labels and weights, checked against the settings before any training starts."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_core.errors import InvalidData, InvalidSetting
from svm_core.params import Params
from svm_core.summary import Label
from svm_core.table import Table, is_number, spelled
from svm_core.targets import Targets, check_weights, class_targets

_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "a string"}


@dataclass(frozen=True)
class Dataset:
    table: Table
    targets: Targets
    groups: np.ndarray | None = None
    order: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Dataset":
        targets = replace(self.targets, values=self.targets.values[rows], weights=self.targets.weights[rows])
        return Dataset(self.table.take(rows), targets)


def text_columns(params: Params) -> set[str]:
    typed = {name for name, kind in params.types.items() if kind != "number"}
    return typed | {name for name in (params.target, params.group_by) if name is not None}


def labelled(
    trained: Any, table: Table, labels: Any, sample_weight: Any = None, target: str | None = None
) -> Dataset:
    classes = trained.targets.classes if isinstance(trained, Dataset) else trained.summary.classes
    labels = _one_per_row("labels", labels, table)
    values = np.array([classes.index(label) for label in labels]) if classes else _numbers("labels", labels)
    weights = np.ones(table.n_rows) if sample_weight is None else _numbers("sample_weight", sample_weight)
    return Dataset(table, Targets(values, weights, classes or ()))


def make_dataset(table: Table, labels: Any, sample_weight: Any, params: Params) -> Dataset:
    """`labels` and `sample_weight` are parsed JSON, or None."""
    weights = np.ones(table.n_rows)
    if sample_weight is not None:
        weights = check_weights(
            _numbers("sample_weight", _one_per_row("sample_weight", sample_weight, table))
        )
    if params.task == "novelty":
        if labels is not None:
            raise InvalidData(
                "task 'novelty' learns from normal rows alone. Send only those, and remove labels."
            )
        return Dataset(table, Targets(np.zeros(table.n_rows, np.uint16), weights))
    labels = _one_per_row("labels", labels, table)
    if params.task == "regression":
        return Dataset(table, Targets(_numbers("labels", labels), weights))
    classes = _classes(labels)
    if "task" not in params.model_fields_set and _are_measurements(classes, len(labels)):
        raise InvalidData(
            f"The labels look like measurements: {len(classes):,} different numbers in {len(labels):,} rows. "
            "Set task to 'regression', or to 'classification' if each number is a class."
        )
    number_of = {label: number for number, label in enumerate(classes)}
    numbers = np.fromiter(map(number_of.__getitem__, labels), np.intp, len(labels))
    return Dataset(table, class_targets(classes, numbers, weights, _class_weight(params, classes)))


def label_text(label: Label) -> str:
    return label if isinstance(label, str) else json.dumps(label)


def _one_per_row(name: str, values: Any, table: Table) -> list[Any]:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list):
        found = "missing" if values is None else spelled(values)
        raise InvalidData(
            f"{name} is {found}. Send a list with one entry for each of the {table.n_rows:,} rows."
        )
    if len(values) != table.n_rows:
        raise InvalidData(
            f"{name} has {len(values):,} entries for {table.n_rows:,} rows. Send one for each row."
        )
    return values


def _numbers(name: str, values: list[Any]) -> np.ndarray:
    for row, value in enumerate(values):
        if not is_number(value):
            raise InvalidData(f"{name} is {spelled(value)} in row {row}. Replace it with a finite number.")
    return np.array(values, np.float64)


def _classes(labels: list[Any]) -> list[Any]:
    kinds = {_KINDS.get(kind) for kind in set(map(type, labels))}
    if len(kinds) == 1 and None not in kinds:
        classes = set(labels)
        if not any(map(_fault, classes)):
            return sorted(classes)
    for row, label in enumerate(labels):
        if fault := _fault(label):
            raise InvalidData(f"The label in row {row} is {spelled(label)}. {fault}")
        if _KINDS[type(label)] != _KINDS[type(labels[0])]:
            raise InvalidData(
                f"The labels mix types: row {row} is {_KINDS[type(label)]} ({spelled(label)}), "
                f"but row 0 is {_KINDS[type(labels[0])]} ({spelled(labels[0])}). Use one type for all."
            )
    raise AssertionError("refused labels have a bad one")


def _fault(label: Any) -> str | None:
    if label is None or label == "" or label != label:
        return "A label is missing there. Fill it in, or remove the row."
    if type(label) not in _KINDS:
        return "Use a string, a number, or true or false."
    if not isinstance(label, str) and not -(2**63) < label < 2**64:
        return "A number that large cannot be returned exactly. Send the labels as strings."
    return None


def _are_measurements(classes: list[Any], n_rows: int) -> bool:
    if isinstance(classes[0], str | bool) or len(classes) <= 2:
        return False
    if any(label != int(label) for label in classes):
        return len(classes) > min(20, n_rows / 2)
    return len(classes) > max(20, n_rows / 4)


def _class_weight(params: Params, classes: list[Any]) -> str | dict[int, float] | None:
    if not isinstance(params.class_weight, dict):
        return params.class_weight
    number_of = {label_text(label): number for number, label in enumerate(classes)}
    if not isinstance(classes[0], str | bool):  # 1 and 1.0 are one class.
        whole = [(int(label), number) for number, label in enumerate(classes) if label == int(label)]
        number_of |= {f"{label}{ending}": number for label, number in whole for ending in ("", ".0")}
    for key in params.class_weight.keys() - number_of.keys():
        known = ", ".join(f"{label_text(label)!r:.40}" for label in classes[:20])
        raise InvalidSetting(
            f"class_weight names {key!r:.60}, which is no label. Use these as its keys: {known}."
        )
    return {number_of[key]: weight for key, weight in params.class_weight.items()}
