"""A model's columns, as its summary lists them."""

from svm_core.data.columns.schema import Schema
from svm_core.model.summary import Column

_MOST_COLUMNS = 10_000


def list_columns(schema: Schema) -> list[Column]:
    if schema.occurring is not None:
        positions = sorted({*schema.occurring[: _MOST_COLUMNS + 1].tolist(), *schema.unused} - {schema.spare})
    else:
        positions = list(range(min(schema.width, _MOST_COLUMNS + 1)))
    return [_column(schema, position) for position in positions if position != schema.target][:_MOST_COLUMNS]


def _column(schema: Schema, position: int) -> Column:
    return Column(
        name=schema.name(position),
        type=schema.types.get(position, "number"),
        used=position not in schema.unused,
        reason=schema.unused.get(position),
        unit=schema.units.get(position),
        missing=schema.marks.get(position),
    )
