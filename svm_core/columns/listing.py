"""A model's columns, as its summary lists them."""

from svm_core.columns.schema import Schema
from svm_core.summary import Column

_MOST_COLUMNS = 10_000


def list_columns(schema: Schema) -> list[Column]:
    positions = [position for position in range(min(schema.width, _MOST_COLUMNS + 1)) if position != schema.target]
    return [
        Column(name=schema.name(at), type=schema.types.get(at, "number"), used=at not in schema.unused)
        for at in positions[:_MOST_COLUMNS]
    ]
