"""A request to train, parsed and checked."""

import hashlib
import pickle
import sys
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from service.forms import DataFile, Form, Payload
from service.schemas import LabelledRows, Promotion, Tags, TrainRequest, TrainSettings
from service.work.documents import from_json, read_json
from service.work.promotion import plan
from svm_core.data.readers import Contents, read_file
from svm_core.errors import InvalidSetting
from svm_core.params import TrainingSettings, parse_settings
from svm_core.workflows.training import Training, training_hints


@dataclass(frozen=True)
class CheckedTraining:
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
    if isinstance(payload, Form):
        return _from_form(payload, max_seconds)
    return read_json(payload, lambda document: _from_document(document, max_seconds))


def _from_document(document: dict[str, Any], max_seconds: float | None) -> tuple[TrainSettings, Training]:
    request = parse_settings(TrainRequest, document)
    params = _params_of(request, max_seconds)

    def read_validation() -> Contents:
        return from_json(parse_settings(LabelledRows, document["validation"]), params)

    contents, has_rows = from_json(request, params), isinstance(request.validation, dict)
    return request, Training.of(params, contents, request.sample_weight, read_validation if has_rows else None)


def _from_form(form: Form, max_seconds: float | None) -> tuple[TrainSettings, Training]:
    settings = form.settings(TrainSettings)
    params = _params_of(settings, max_seconds)
    if form.validation and params.validation is not None:
        raise InvalidSetting("'validation' is given both as a file and as a share. Give one of them.")

    def read(file: DataFile) -> Contents:
        return read_file(file.path, params, training_hints(params, file.name))

    read_validation = partial(read, form.validation) if form.validation else None
    return settings, Training.of(params, read(form.file), settings.sample_weight, read_validation)


def _params_of(settings: TrainSettings, max_seconds: float | None) -> TrainingSettings:
    given = {name: getattr(settings, name) for name in settings.model_fields_set & TrainingSettings.model_fields.keys()}
    # In their other forms these two are rows, not settings.
    if not isinstance(settings.sample_weight, str):
        given.pop("sample_weight", None)
    if isinstance(settings.validation, dict):
        del given["validation"]
    if max_seconds and settings.time_limit and settings.time_limit > max_seconds:
        raise InvalidSetting(
            f"'time_limit' cannot be {settings.time_limit:g}: this server allows {max_seconds:g} seconds. "
            "Lower it, or raise the server's SVM_MAX_TRAINING_SECONDS."
        )
    # The request lets any value through as `validation`, since it may be rows.
    return parse_settings(TrainingSettings, given | {"time_limit": settings.time_limit or max_seconds})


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
