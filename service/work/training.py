"""What a client sent, turned into a model."""

import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from service.forms import Form, Payload
from service.schemas import LabelledRows, Promotion, Tags, TrainRequest, TrainSettings
from service.work.documents import read_json
from service.work.promotion import plan
from service.work.rows import from_json
from svm_core.data.dataset import Dataset, labelled, make_dataset, text_columns
from svm_core.data.readers import Contents, Hints, read_file
from svm_core.errors import InvalidData, InvalidSetting
from svm_core.model.trained import TrainedModel
from svm_core.params import Params, parse_settings
from svm_core.selection import check_selection, train


@dataclass(frozen=True)
class Training:
    """A checked request."""

    params: Params
    dataset: Dataset
    validation: Dataset | None
    tags: Tags
    wait: float
    promotion: Promotion | None = None

    def run(self, on_progress: Callable[[float], None] | None = None) -> TrainedModel:
        return train(self.dataset, self.params, validation=self.validation, on_progress=on_progress)


@dataclass(frozen=True)
class TrainOrder:
    """What the serving process needs of a `Training`. `parsed` is the whole of it, for a trainer."""

    params: dict[str, Any]
    tags: Tags
    wait: float
    promotion: Promotion | None
    parsed: bytes | None


def read_training(sent: Payload, max_seconds: float | None = None) -> Training:
    if isinstance(sent, Form):
        return _from_form(sent, max_seconds)
    return read_json(sent, lambda document: _from_document(document, max_seconds))


def check_training(sent: Payload, max_seconds: float, room_for_parsed: int = sys.maxsize) -> TrainOrder:
    training = read_training(sent, max_seconds)
    parsed = pickle.dumps(training, pickle.HIGHEST_PROTOCOL)
    params = training.params.model_dump(mode="json")
    kept = parsed if len(parsed) <= room_for_parsed else None
    return TrainOrder(params, training.tags, training.wait, training.promotion, kept)


def _from_document(document: dict[str, Any], max_seconds: float | None) -> Training:
    request = parse_settings(TrainRequest, document)
    params = _params_of(request, max_seconds)

    def read_validation() -> Contents:
        return from_json(parse_settings(LabelledRows, document["validation"]), params)

    contents = from_json(request, params)
    has_rows = isinstance(request.validation, dict)
    return _checked(request, params, contents, read_validation if has_rows else None)


def _from_form(form: Form, max_seconds: float | None) -> Training:
    settings = form.settings(TrainSettings)
    params = _params_of(settings, max_seconds)
    hints = Hints(
        form.file.name,
        as_text=frozenset(text_columns(params)),
        expected_names=() if params.target is None else (params.target,),
        last_as_text=params.target is None and params.task == "classification",
    )
    contents = read_file(form.file.path, params, hints)
    if (second := form.validation) is None:
        return _checked(settings, params, contents, None)
    if params.validation is not None:
        raise InvalidSetting("'validation' is given both as a file and as a share. Give one of them.")
    return _checked(
        settings, params, contents, lambda: read_file(second.path, params, replace(hints, filename=second.name))
    )


def _checked(
    settings: TrainSettings, params: Params, contents: Contents, read_validation: Callable[[], Contents] | None
) -> Training:
    promotion = plan(settings, params, read_validation is not None)
    weights = None if isinstance(settings.sample_weight, str) else settings.sample_weight
    dataset, validation = make_dataset(contents.table, contents.labels, weights, params), None
    if read_validation:
        try:
            held_out = read_validation()
            validation = labelled(dataset, held_out.table, held_out.labels)
        except (InvalidData, InvalidSetting) as error:
            raise type(error)(f"In 'validation': {error}") from None
    check_selection(dataset, params, validation)
    return Training(params, dataset, validation, settings.tags, settings.wait, promotion)


def _params_of(settings: TrainSettings, max_seconds: float | None) -> Params:
    given = {name: getattr(settings, name) for name in settings.model_fields_set & Params.model_fields.keys()}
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
    return parse_settings(Params, given | {"time_limit": settings.time_limit or max_seconds})
