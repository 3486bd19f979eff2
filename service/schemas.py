"""Requests and responses. Training settings and what a model reports come from `svm_core`."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    SkipValidation,
    StringConstraints,
    create_model,
)

from svm_core.model.results import ColumnEffects
from svm_core.model.summary import Label, Notice, Summary
from svm_core.params import ColumnName, Number, Share, refuse_booleans
from svm_core.workflows.options import KEEP, EvaluateSettings, PredictOptions, TrainOptions, as_list

MAX_WAIT_SECONDS = 3600
MOST_MOVES_SHOWN = 100

MODEL_ID = re.compile("[0-9a-f]{32}")
ALIAS_PATTERN = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
ALIAS_RULE = (
    "have 1 to 64 ASCII letters, digits, '.', '_' or '-', begin with a letter or a digit, "
    "and not be 32 hexadecimal digits, as an id is"
)


def is_alias(name: str) -> bool:
    return bool(re.fullmatch(ALIAS_PATTERN, name)) and not MODEL_ID.fullmatch(name.lower())


def _checked_alias(name: str) -> str:
    if not is_alias(name):
        raise ValueError(f"It should {ALIAS_RULE}")
    return name


AliasName = Annotated[str, AfterValidator(_checked_alias), Field(json_schema_extra={"pattern": ALIAS_PATTERN})]
Status = Literal["queued", "training", "ready", "failed"]
TagName = Annotated[str, StringConstraints(min_length=1, max_length=100)]
TagValue = Annotated[str, StringConstraints(max_length=1000)] | bool | int | FiniteFloat
Tags = dict[TagName, TagValue]
Mover = Literal["put", "train", "import", "start"]
Item = TypeVar("Item")

# Row data is only described here. The core checks it, faster, and names the row and column at fault.
Rows = Annotated[
    SkipValidation[list[list[Label | None]] | list[dict[str, Label | None]] | list[str]],
    Field(description="Rows, all of one length; or records; or strings."),
]
Labels = Annotated[
    SkipValidation[list[Label] | None], Field(description="One for each row, all of one type; or give `target`.")
]
TRAIN_EXAMPLE: dict[str, Any] = {
    "features": [[0, 0], [1, 0], [3, 0], [4, 1]],
    "labels": ["a", "a", "b", "b"],
    "kernel": "linear",
    "C": 0.6,
}
PREDICT_EXAMPLE: dict[str, Any] = {
    "model_id": "the id that /train returned",
    "features": [[0.5, 2.0]],
    "include": ["decision_values"],
}


class TrainSettings(TrainOptions):
    alias: AliasName | None = Field(None, description="This alias moves to the model once it is ready.")
    min_score: Annotated[Number | None, BeforeValidator(refuse_booleans)] = Field(
        None, description="The alias stays put if the validation score by `metric` is worse: for RMSE and MAE, higher."
    )
    tags: Tags = Field({}, max_length=100, description="Your own notes; `GET /models` filters by them.")
    wait: float = Field(4, ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for training to end.")


class Promotion(BaseModel):
    """A job's claim to an alias."""

    alias: str
    min_score: float | None = None
    metric: str | None = None


class LabelledRows(BaseModel):
    model_config = ConfigDict(extra="forbid")

    features: Rows
    labels: Labels = None


# Rows are no setting: they are read from the request itself.
ShareOrRows = Annotated[
    Share | None, BeforeValidator(lambda sent: None if isinstance(sent, dict) else sent, Share | LabelledRows | None)
]


class TrainRequest(TrainSettings, LabelledRows):
    """Labelled rows, and how to train on them."""

    model_config = ConfigDict(json_schema_extra={"examples": [TRAIN_EXAMPLE]})

    validation: ShareOrRows = Field(None, description="Score on this share of the rows, held out; or on these rows.")


class PredictSettings(PredictOptions):
    model_id: str = Field(description="The `id` that `/train` returned, or an alias.")


class PredictRequest(PredictSettings):
    """Rows to predict, in the form that was used for training."""

    model_config = ConfigDict(json_schema_extra={"examples": [PREDICT_EXAMPLE]})

    keep: Annotated[
        tuple[ColumnName, ...], KEEP, BeforeValidator(as_list, json_schema_input_type=list[ColumnName] | ColumnName)
    ] = ()
    features: Rows


class EvaluateRequest(EvaluateSettings, LabelledRows):
    """Labelled rows to score a model on."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"features": [[0.5, 2.0]], "labels": ["a"]}]})


class Prediction(BaseModel):
    model_id: str = Field(description="The id, even if an alias was asked for.")
    predictions: list[Label] = Field(description="One for each row, in order.")
    line: list[int] | None = Field(None, description="If rows of the file were skipped: each prediction's line.")
    classes: list[Label] | None = Field(None, description="For classification.")
    decision_values: list[float] | list[list[float]] | None = Field(
        None, description="If included: for each row, a number (two classes) or one for each class."
    )
    probabilities: list[list[float]] | None = Field(None, description="If included: for each row, one for each class.")
    explanations: list[dict[str, Any]] | None = Field(
        None, description="If included: for each row, what its decision value is the sum of."
    )
    column_effects: list[ColumnEffects] | None = Field(
        None,
        description="If included: for each row, a `base` and each column's effect. They sum to its decision value.",
    )
    kept: dict[str, list[Any]] | None = Field(None, description="The cells of each column in `keep`.")
    warnings: list[Notice] | None = Field(None, description="If the rows differ from those trained on.")


class Failure(BaseModel):
    code: str = Field(description="Stable, for programs to match on.")
    detail: str = Field(description="The cause, the place and the remedy.")


class Problem(Failure):
    """An error, as RFC 9457 shapes it."""

    type: str = "about:blank"
    title: str
    status: int


class _ModelRecord(BaseModel):
    id: str
    status: Status
    created_at: datetime
    tags: Tags
    progress: float = Field(description="An estimate, from 0 to 1.")
    error: Failure | None = Field(description="Why the status is `failed`.")
    aliases: list[str] = Field(description="Those that point at it now.")


# In a list of models, any large entry of these may be null.
_ABRIDGED = ("params", "metrics", "search")

if TYPE_CHECKING:
    ModelInfo = _ModelRecord
else:
    ModelInfo = create_model(
        "ModelInfo",
        __base__=_ModelRecord,
        __doc__="A model. What training finds out is null until the status is `ready`.",
        **{
            name: (
                (dict[str, Any] if name in _ABRIDGED else field.annotation) | None,
                Field(None, description=field.description),
            )
            for name, field in Summary.model_fields.items()
        },
    )


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model_id: str = Field(description="A ready model's id, or another alias for the model that it points at now.")


class Alias(BaseModel):
    alias: str
    model_id: str
    updated_at: datetime


class AliasMove(BaseModel):
    model_id: str = Field(description="The model may have been deleted since.")
    at: datetime
    by: Mover = Field(description="A PUT, the `alias` of a training or an import, or `--model` at a start.")


class AliasInfo(Alias):
    history: list[AliasMove] = Field(description=f"The latest {MOST_MOVES_SHOWN} moves, newest first.")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the next page, or null on the last.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = "ok"
    problems: dict[str, str] | None = Field(
        default=None, description="If degraded: under `database`, `store` or `dask`."
    )
