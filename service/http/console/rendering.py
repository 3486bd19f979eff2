"""Templates into responses. Everything is escaped, and a page may load nothing but this server's own files."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from service.http import problems
from service.http.console import wording
from service.http.console.fields import setting_fields
from service.settings import Settings
from svm_core.data.labels import label_text
from svm_core.params import FileOptions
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


def render(settings: Settings, request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    # Links are relative, so the pages work under whatever path a proxy gives them.
    path = request.scope["raw_path"].decode("latin-1")
    depth = path.count("/") - 1 - (settings.root_path.count("/") if path.startswith(f"{settings.root_path}/") else 0)
    values |= {"root": "../" * depth or "./", "read_only": settings.read_only, "has_keys": settings.has_keys}
    page = _environment().get_template(template).render(values)
    return HTMLResponse(page, status, HEADERS | problems.HEADERS.get(status, {}))


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"label": label_text, "paired": zip} | {one.__name__: one for one in wording.FILTERS}
    environment.globals |= {"fields": setting_fields(), "file_options": list(FileOptions.model_fields), "tasks": TASKS}
    return environment
