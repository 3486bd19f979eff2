"""Files with settings written as text: what a multipart form, a query and a command line all come to."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from svm_core.errors import InvalidSetting
from svm_core.params import Settings, parse_settings


class DataFile(NamedTuple):
    path: Path
    name: str | None = None  # What the user calls it.


class Form(NamedTuple):
    fields: Sequence[tuple[str, str]]
    file: DataFile
    validation: DataFile | None = None


# What a client sent: a JSON request, or a form.
Payload = bytes | Form


def size_of(payload: Payload) -> int:
    if isinstance(payload, bytes):
        return len(payload)
    files = filter(None, (payload.file, payload.validation))
    return sum(file.path.stat().st_size for file in files) + sum(len(text) for _, text in payload.fields)


def read_fields(schema: type[Settings], fields: Sequence[tuple[str, str]]) -> Settings:
    texts, kinds = defaultdict(list), value_kinds(schema)
    for name, text in fields:
        if text:  # Browsers send the fields that were left blank, too.
            texts[name].append(text)
    values = {name: _value(name, texts[name], kinds[name]) if name in kinds else None for name in texts}
    return parse_settings(schema, values)


@cache
def value_kinds(schema: type[BaseModel]) -> dict[str, set[str]]:
    """The JSON types that each setting takes. "string" stands for free text, so not for a fixed choice."""
    return {
        name: {
            "choice" if option.keys() & {"enum", "const"} else option.get("type", "object")
            for option in described.get("anyOf", [described])
        }
        for name, described in schema.model_json_schema()["properties"].items()
    }


def _value(name: str, texts: list[str], kinds: set[str]) -> Any:
    """Lists and maps are JSON. All else stays text, for pydantic to read as the setting's own type."""
    is_list = kinds == {"array"}
    if len(texts) > 1:
        if is_list:
            return texts
        raise InvalidSetting(f"{name!r} is given {len(texts)} times. Give it once.")
    [text] = texts
    if {"[": "array", "{": "object"}.get(text.lstrip()[:1]) in kinds:
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            if "string" not in kinds:
                raise InvalidSetting(
                    f"{name!r} cannot be {text!r:.60}. Write a list or a map as JSON, with double quotes "
                    'that your shell leaves in place: \'["a", "b"]\' or \'{"a": 1}\'.'
                ) from None
    if text == "null" and "null" in kinds and "string" not in kinds:
        return None
    return [text] if is_list else text
