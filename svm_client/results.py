"""The server's answers, typed. docs/api.md says what each field means."""

import copy
import os
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin, get_type_hints

from svm_client.downloads import replacing
from svm_client.errors import InvalidSetting

Label = bool | int | float | str
Status = Literal["queued", "training", "ready", "failed"]


class Result(dict[str, Any]):
    """A JSON object as it came, whose fields are also typed attributes. So those of a newer server are kept."""

    def model_dump(self) -> dict[str, Any]:
        return copy.deepcopy(dict(self))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    if not TYPE_CHECKING:  # Or a type checker would let any misspelling pass.

        def __getattr__(self, name):
            fields = _fields(type(self))
            if name not in fields and name not in self:
                raise AttributeError(f"{type(self).__name__} has no field {name!r}.")
            return _typed(self.get(name), fields.get(name))


_fields = cache(get_type_hints)


def _typed(value: Any, kind: Any) -> Any:
    if value is None:
        return None
    if isinstance(kind, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if kind is datetime:
        return datetime.fromisoformat(value)
    if not _holds_results(kind):
        return value
    return [_typed(item, get_args(kind)[0]) for item in value] if get_origin(kind) is list else kind(value)


def _holds_results(kind: Any) -> bool:
    if get_origin(kind) is list:
        return _holds_results(get_args(kind)[0])
    return isinstance(kind, type) and issubclass(kind, Result)


class Failure(Result):
    code: str
    detail: str


class Notice(Failure):
    column: str | None
    count: int | None


class Column(Result):
    name: str
    type: str
    used: bool
    reason: str | None
    unit: str | None
    missing: list[str] | None


class Fit(Result):
    solver: str
    converged: bool | None
    kkt_gap: float | None
    objective: float | None
    iterations: int
    seconds: float


class Metrics(Result):
    """Those of another task are None."""

    n_rows: int | None
    accuracy: float | None
    balanced_accuracy: float | None
    baseline: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    average_precision: float | None
    per_class: dict[str, dict[str, float]] | None
    confusion_matrix: list[list[float]] | None
    rmse: float | None
    mae: float | None
    r2: float | None
    novel_share: float | None
    warnings: list[Notice] | None


class Scores(Result):
    train: Metrics | None
    validation: Metrics | None


class TopFeature(Result):
    feature: str
    column: str
    weight: float


class Importance(Result):
    column: str
    importance: float


class ModelInfo(Result):
    """The fields from `task` down are None until the model is ready."""

    id: str
    status: Status
    progress: float
    created_at: datetime
    aliases: list[str]
    tags: dict[str, Label]
    error: Failure | None
    params: dict[str, Any]
    task: str | None
    classes: list[Label] | None
    columns: list[Column] | None
    n_columns: int | None
    n_rows: int | None
    n_support: int | None
    n_machines: int | None
    support: dict[str, list[float]] | None
    machines: list[dict[str, Label | None]] | None
    b: list[float] | None
    w: list[list[float]] | None
    margin_width: list[float | None] | None
    feature_names: list[str] | None
    top_features: list[list[TopFeature]] | None
    importances: list[Importance] | None
    epsilon: float | None
    target_factor: float | None
    fit: Fit | None
    metrics: Scores | None
    search: dict[str, Any] | None
    warnings: list[Notice] | None
    omitted: list[str] | None  # In a list of models: the fields that are None for their size.

    def __repr__(self) -> str:
        shown = (name for name in ("id", "status", "aliases", "task", "n_rows", "n_support") if self.get(name))
        return f"ModelInfo({', '.join(f'{name}={self[name]!r}' for name in shown)})"


class ColumnEffects(Result):
    base: float
    effects: dict[str, float]


class Prediction(Result):
    model_id: str
    predictions: list[Any]
    classes: list[Label] | None
    line: list[int] | None
    decision_values: list[Any] | None
    probabilities: list[list[float]] | None
    explanations: list[dict[str, Any]] | None
    column_effects: list[ColumnEffects] | None
    kept: dict[str, list[Any]] | None
    warnings: list[Notice] | None


class Move(Result):
    model_id: str
    at: datetime
    by: str


class Alias(Result):
    alias: str
    model_id: str
    updated_at: datetime
    history: list[Move] | None  # None in a list of aliases.


@dataclass(frozen=True)
class Plot:
    """A picture, which shows itself in a notebook."""

    format: str
    content: bytes = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        if (ending := Path(path).suffix[1:].lower()) in {"svg", "png"} - {self.format}:
            raise InvalidSetting(f"This plot is {self.format}, but {path} names {ending}. Ask for format={ending!r}.")
        with replacing(Path(path).expanduser()) as file:
            file.write(self.content)

    def _repr_svg_(self) -> str | None:
        return self.content.decode() if self.format == "svg" else None

    def _repr_png_(self) -> bytes | None:
        return self.content if self.format == "png" else None
