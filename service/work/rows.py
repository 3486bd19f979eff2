"""Rows and their labels, from a JSON request or from a file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from service.readers import Contents, Hints
from svm_core.model import Model
from svm_core.params import FileOptions
from svm_core.table import table_from_rows

# Enough to find a header by.
MOST_EXPECTED_NAMES = 1000


def from_json(features: Any, labels: Any, options: FileOptions) -> Contents:
    table = table_from_rows(features)
    if options.decimal or options.date_format:
        table = replace(table, decimal=options.decimal or ".", date_format=options.date_format)
    return Contents(table, labels)


def hints_for(model: Model, filename: str | None, verbatim: Iterable[str | None]) -> Hints:
    """For reading a file as the model's own was read, and some more columns just as they are spelled."""
    names = tuple(column.name for column in model.summary.columns[-MOST_EXPECTED_NAMES:])
    return Hints(filename, frozenset({*model.text_columns, *filter(None, verbatim)}), names)
