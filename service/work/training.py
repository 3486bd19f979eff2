"""A request to train, parsed and checked."""

import hashlib
import pickle
import sys
from functools import partial
from typing import Any, NamedTuple

import orjson

from service.forms import DataFile, Form, Payload, read_fields
from service.schemas import LabelledRows, Promotion, Tags, TrainRequest, TrainSettings
from service.work.documents import from_json, read_json
from service.work.promotion import plan
from svm_core.data.readers import Contents, read_file
from svm_core.errors import InvalidSetting
from svm_core.params import parse_settings
from svm_core.workflows.training import Training, training_hints

_Rows = DataFile | dict[str, Any]


class CheckedTraining(NamedTuple):
    """What the serving process needs of a `Training`. `parsed` is the whole of it, for a trainer."""

    params: dict[str, Any]
    tags: Tags
    wait: float
    promotion: Promotion | None
    parsed: bytes | None
    fingerprint: str


def read_training(payload: Payload, max_seconds: float | None = None) -> Training:
    return _read(payload, max_seconds)[1]


def check_training(
    payload: Payload, max_seconds: float, room_for_parsed: int = sys.maxsize, with_fingerprint: bool = False
) -> CheckedTraining:
    settings, training = _read(payload, max_seconds)
    promotion = plan(settings, training.params, training.validation is not None)
    parsed = pickle.dumps(training, pickle.HIGHEST_PROTOCOL)
    kept = parsed if len(parsed) <= room_for_parsed else None
    params = training.dataset.options.model_dump(mode="json") | training.params.model_dump(mode="json")
    digest = _fingerprint(payload) if with_fingerprint else ""
    return CheckedTraining(params, settings.tags, settings.wait, promotion, kept, digest)


def _read(payload: Payload, max_seconds: float | None) -> tuple[TrainSettings, Training]:
    if isinstance(payload, bytes):
        return read_json(payload, partial(_from_document, max_seconds=max_seconds))
    settings = read_fields(TrainSettings, payload.fields)
    if payload.validation and settings.validation is not None:
        raise InvalidSetting("'validation' is given both as a file and as a share. Give one of them.")
    return settings, _training(settings, max_seconds, payload.file, payload.validation)


def _from_document(document: dict[str, Any], max_seconds: float | None) -> tuple[TrainSettings, Training]:
    request, held_out = parse_settings(TrainRequest, document), document.get("validation")
    rows = {"features": request.features, "labels": request.labels}
    return request, _training(request, max_seconds, rows, held_out if isinstance(held_out, dict) else None)


def _training(settings: TrainSettings, max_seconds: float | None, rows: _Rows, held_out: _Rows | None) -> Training:
    if max_seconds and settings.time_limit and settings.time_limit > max_seconds:
        raise InvalidSetting(
            f"'time_limit' cannot be {settings.time_limit:g}: this server allows {max_seconds:g} seconds. "
            "Lower it, or raise the server's SVM_MAX_TRAINING_SECONDS."
        )
    weights = settings.sample_weight
    column = weights if isinstance(weights, str) else None  # A list of them is rows, not a setting.
    settings = settings.model_copy(update={"sample_weight": column, "time_limit": settings.time_limit or max_seconds})

    def read(sent: _Rows) -> Contents:
        if isinstance(sent, DataFile):
            return read_file(sent.path, settings, training_hints(settings, sent.name))
        return from_json(parse_settings(LabelledRows, sent), settings)

    return Training.of(settings, read(rows), weights, None if held_out is None else partial(read, held_out))


def _fingerprint(payload: Payload) -> str:
    """A digest of what is asked for. Spacing, the settings' order, files' names and `wait` make no difference."""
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
