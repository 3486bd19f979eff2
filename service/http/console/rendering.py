"""Templates into responses. Everything is escaped, and a page may load nothing but this server's own files."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastapi import Request
from fastapi.responses import HTMLResponse

from service.forms import value_kinds
from service.http import problems
from service.http.console import wording
from service.settings import Settings
from svm_core.data.labels import label_text
from svm_core.params import FileOptions, TrainingSettings
from svm_core.tasks import TASKS

if TYPE_CHECKING:
    from jinja2 import Environment

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
# Left blank, these may be chosen from the data, so to give the textbook value is a choice of its own.
_CHOSEN_UNLESS_GIVEN = ("C", "loss")


class Field(NamedTuple):
    """A setting in the training form."""

    name: str
    description: str
    default: str
    choices: list[str]
    is_open: bool  # Whether it takes more than its choices.


def render(settings: Settings, request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    # Links are relative, so the pages work under whatever path a proxy gives them.
    path = request.scope["raw_path"].decode("latin-1")
    depth = path.count("/") - 1 - (settings.root_path.count("/") if path.startswith(f"{settings.root_path}/") else 0)
    values |= {"root": "../" * depth or "./", "read_only": settings.read_only, "has_keys": settings.has_keys}
    headers = HEADERS | problems.HEADERS.get(status, {})
    return HTMLResponse(_environment().get_template(template).render(values), status, headers)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"label": label_text, "paired": zip} | {one.__name__: one for one in wording.FILTERS}
    fields = {name: _field(name, schema) for name, schema in TrainingSettings.model_json_schema()["properties"].items()}
    environment.globals |= {"fields": fields, "file_options": list(FileOptions.model_fields), "tasks": TASKS}
    return environment


def _field(name: str, schema: dict[str, Any]) -> Field:
    kinds = value_kinds(TrainingSettings)[name] - {"null"}
    options = schema.get("anyOf", [schema])
    choices = [choice for option in options for choice in option.get("enum", [option.get("const")]) if choice]
    default = "" if schema["default"] in (None, [], {}) else wording.plain(schema["default"])
    return Field(
        name,
        schema["description"],
        default="auto" if name in _CHOSEN_UNLESS_GIVEN else default,
        choices=choices + ["true", "false"] * ("boolean" in kinds and "string" not in kinds),
        is_open=not kinds <= {"choice", "boolean"},
    )
