"""A digest of what a training request asks for, which is the same whenever it is sent again."""

import hashlib
from typing import Any

import orjson

from service.forms import DataFile, Form, Payload
from service.work.documents import read_json


def fingerprint(payload: Payload) -> str:
    """Spacing, the order of settings, a form's boundary, files' names and `wait` make no difference."""
    if isinstance(payload, Form):
        fields = sorted((field for field in payload.fields if field[1] and field[0] != "wait"), key=lambda one: one[0])
        return _digest([fields, _of_file(payload.file), payload.validation and _of_file(payload.validation)])
    return read_json(payload, lambda document: _digest({name: document[name] for name in document.keys() - {"wait"}}))


def _digest(value: Any) -> str:
    try:
        return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()
    except orjson.JSONEncodeError:  # orjson reads deeper than it writes.
        raise RecursionError from None


def _of_file(file: DataFile) -> str:
    with file.path.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
