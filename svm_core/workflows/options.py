"""What a user may set for a training, a prediction and an evaluation."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SkipValidation

from svm_core.params import ColumnName, Extra, FileOptions, Number, TrainingSettings, refuse_booleans

MOST_KEPT = 100_000
# The settings of `/train` that mean nothing without a server.
SERVER_SETTINGS = ("alias", "min_score", "tags", "wait")

Weights = Annotated[
    SkipValidation[list[float] | str | None],
    Field(description="A column's name, or one for each row. A weight of 3 acts as three copies of the row."),
]
Threshold = Annotated[
    Number | None,
    BeforeValidator(refuse_booleans),
    Field(description="Two classes: the probability, or else the decision value, from which a row is positive."),
]

KEEP = Field(max_length=MOST_KEPT, fail_fast=True, description="Columns to return verbatim, such as an id. `*` is all.")


def as_list(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


class TrainOptions(TrainingSettings):
    sample_weight: Weights = None  # type: ignore[assignment]


class PredictOptions(FileOptions):
    include: tuple[Extra, ...] = Field((), max_length=100, description="What to return beside the predictions.")
    keep: Annotated[tuple[ColumnName, ...], KEEP, BeforeValidator(as_list)] = ()
    threshold: Threshold = None
    top: int = Field(10, ge=1, le=1000, description="How many contributions an explanation lists.")


class EvaluateSettings(FileOptions):
    target: ColumnName | None = Field(None, description="The column of labels, if not the one trained on.")
    sample_weight: Weights = None
    threshold: Threshold = None
