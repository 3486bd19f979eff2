"""Rows and their labels, from a JSON request or from a file."""

from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

from service.readers import Contents, Hints
from service.schemas import LabelledRows
from svm_core.model import Model
from svm_core.params import FileOptions
from svm_core.table import Table, table_from_rows

# Enough to find a header by.
MOST_EXPECTED_NAMES = 1000


def warm_up_reading() -> None:
    """The readers import their libraries on first use."""
    import_module("service.readers.delimited")


def table_from_json(features: Any, options: FileOptions) -> Table:
    return with_spellings(table_from_rows(features), options)


def with_spellings(table: Table, options: FileOptions) -> Table:
    if options.decimal or options.date_format or options.missing:
        missing = frozenset(options.missing)
        return replace(table, decimal=options.decimal or ".", date_format=options.date_format, missing=missing)
    return table


def from_json(rows: LabelledRows, options: FileOptions) -> Contents:
    labels: Any = rows.labels  # A list, which the core takes as it does an array.
    return Contents(table_from_json(rows.features, options), labels)


def hints_for(model: Model, filename: str | None, verbatim: Iterable[str | None]) -> Hints:
    """For reading a file as the model's own was read, and some more columns just as they are spelled."""
    names = tuple(column.name for column in model.summary.columns[-MOST_EXPECTED_NAMES:])
    return Hints(filename, frozenset({*model.text_columns, *filter(None, verbatim)}), names)
