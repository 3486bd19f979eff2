"""How rows are read for a model: from parsed JSON, or from a file with the hints that the model gives."""

from collections.abc import Iterable, Iterator
from typing import Any

from svm_core.data.json_rows import table_from_rows
from svm_core.data.readers import Hints, with_spellings
from svm_core.data.readers.floats import is_widened
from svm_core.data.table import Table
from svm_core.features.categories import Categories
from svm_core.model.trained import TrainedModel
from svm_core.params import FileOptions

# Enough to find a header by.
MOST_EXPECTED_NAMES = 1000


def table_from_json(features: Any, options: FileOptions) -> Table:
    return with_spellings(table_from_rows(features), options)


def hints_for(model: TrainedModel, filename: str | None, verbatim: Iterable[str | None]) -> Hints:
    """For reading a file as the model's own was read, and some more columns just as they are spelled."""
    names = tuple(column.name for column in model.summary.columns[-MOST_EXPECTED_NAMES:])
    spelled = set(filter(None, verbatim))
    widened = frozenset(_widened(model, with_numbers=bool(spelled)))
    return Hints(
        filename, frozenset(model.text_columns | spelled), names, widened=widened, decimal=model.schema.decimal
    )


def _widened(model: TrainedModel, *, with_numbers: bool) -> Iterator[str]:
    """The columns where the model knows a float32 by its exact value: numbers, and categories that were sent so."""
    schema = model.schema
    if with_numbers:
        yield from (column.name for column in model.summary.columns if column.used and column.type == "number")
    if schema.target is not None and (not model.classes or any(is_widened(str(label)) for label in model.classes)):
        yield schema.name(schema.target)
    for feature, encoder in model.features.encoders.items():
        if isinstance(encoder, Categories) and any(map(is_widened, encoder.terms)):
            yield schema.feature_name(feature)
