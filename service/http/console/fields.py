"""The training form's fields, derived from the settings model."""

from typing import Any, NamedTuple

from service.forms import value_kinds
from service.http.console.wording import plain
from svm_core.params import TrainingSettings

# Left blank, these may be chosen from the data, so to give the textbook value is a choice of its own.
_CHOSEN_UNLESS_GIVEN = ("C", "loss")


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
    default = "" if schema["default"] in (None, [], {}) else plain(schema["default"])
    return Field(
        name,
        schema["description"],
        default="auto" if name in _CHOSEN_UNLESS_GIVEN else default,
        choices=choices + ["true", "false"] * ("boolean" in kinds and "string" not in kinds),
        is_open=not kinds <= {"choice", "boolean"},
    )
