"""The training form's fields, derived from the settings model."""

from typing import Any, NamedTuple

from service.forms import value_kinds
from service.http.console.wording import plain
from svm_core.params import TrainingSettings


class Field(NamedTuple):
    name: str
    description: str
    default: str
    choices: list[str]
    is_open: bool  # Whether it takes more than its choices.


def setting_fields() -> dict[str, Field]:
    return {name: _field(name, schema) for name, schema in TrainingSettings.model_json_schema()["properties"].items()}


def _field(name: str, schema: dict[str, Any]) -> Field:
    kinds = value_kinds(TrainingSettings)[name] - {"null"}
    options = schema.get("anyOf", [schema])
    choices = [choice for option in options for choice in option.get("enum", [option.get("const")]) if choice]
    return Field(
        name,
        schema["description"],
        default="" if schema["default"] in (None, [], {}) else plain(schema["default"]),
        choices=["true", "false"] if kinds == {"boolean"} else choices,
        is_open=kinds not in ({"choice"}, {"boolean"}),
    )
