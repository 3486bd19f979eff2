"""What a trained model says about itself."""

from typing import Any, Literal

from pydantic import BaseModel, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from svm_core.attribute_dict import AttributeDict
from svm_core.params import ColumnType, KernelName, Metric, Searchable, TaskName, TrainingSettings
from svm_core.params import Label as Label
from svm_core.tasks.scores import Scores

# The most support vectors, or entries of a vector, that are listed.
MOST_LISTED = 1000
# A model with more machines than the first figure, as over 100 classes give, lists only as many as the second.
MOST_MACHINES, _FIRST_MACHINES = 5000, 100


def n_listed(n_machines: int) -> int:
    return n_machines if n_machines <= MOST_MACHINES else _FIRST_MACHINES


def abridged(summary: dict[str, Any]) -> dict[str, Any]:
    """A stored summary in today's form. Those of format 1 list every machine, and do not count them."""
    if "n_machines" in summary:
        return summary
    count = len(summary["machines"])
    lists = {name: summary.get(name) for name in ("machines", "b", "w", "margin_width")}
    return summary | {"n_machines": count} | {name: each and each[: n_listed(count)] for name, each in lists.items()}


def optional(description: str) -> Any:
    """A field that the JSON leaves out when it is null."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Column(BaseModel):
    name: str
    type: ColumnType = "number"
    used: bool = True
    reason: str | None = optional("Why it is not used, such as `ignore`, `id` or `row_number`.")
    unit: str | None = optional("What its numbers were written with, such as `mm` or `$`.")
    missing: list[str] | None = optional("The marks and values that stand for an empty cell in it.")


class TopFeature(BaseModel):
    feature: str = Field(description="A column, a `column=category`, a word or a k-mer.")
    column: str
    weight: float = Field(description="On the scaled feature. Above 0, it speaks for the positive class.")


class Importance(AttributeDict):
    column: str
    importance: float


class Support(BaseModel):
    rows: list[int] = Field(description="Training rows, counted from 0.")
    alphas: list[float]


class MachineSides(BaseModel):
    """The classes that one machine tells apart. null is all the others, or none without classes."""

    negative: Label | None
    positive: Label | None


class FitReport(BaseModel):
    """Of a model imported from LIBSVM, the solver is `libsvm`, and the rest is null or 0."""

    solver: str
    converged: bool | None
    kkt_gap: float | None = Field(description="The largest over the machines, recomputed in float64.")
    objective: float | None = Field(description="The maximised dual, summed over the machines.")
    iterations: int
    seconds: float


class Notice(AttributeDict):
    code: str
    column: str | None = None
    count: int | None = None
    detail: str

    def __init__(self, code: str, detail: str, column: str | None = None, count: int | None = None) -> None:
        super().__init__(code=code, column=column, count=count, detail=detail)


class ResolvedParams(AttributeDict):
    """Each of the `TrainingSettings` as JSON. Those that a stored model lacks have their default."""

    target: str | None
    kernel: KernelName
    C: float | Literal["inf"] | None  # This and tol are None if imported from LIBSVM.
    tol: float | None
    nu: float | None
    gamma: float | Literal["scale", "auto"] | None
    loss: str
    probability: bool
    threshold: float | None

    def __getattr__(self, name: str) -> Any:
        if name not in TrainingSettings.model_fields:
            raise AttributeError(f"There is no setting {name!r}.")
        return self.get(name, TrainingSettings.model_fields[name].default)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """They were checked before training, or are when a file is opened."""
        return core_schema.no_info_after_validator_function(cls, handler.generate_schema(dict[str, Any]))


class Metrics(AttributeDict):
    train: Scores | None = None  # None if imported from LIBSVM.
    validation: Scores | None = None  # On held-out rows, if any were.


class Trial(AttributeDict):
    params: dict[Searchable, Label | None]
    score: float | None
    error: str | None = None  # Why it has no score.


class Search(AttributeDict):
    metric: Metric
    best: dict[Searchable, Label | None]
    results: list[Trial]


class Summary(BaseModel):
    task: TaskName
    params: ResolvedParams = Field(description="Resolved settings: with the same data they train this model.")
    classes: list[Label] | None
    columns: list[Column] = Field(description="All but the target; of a wider table, the first 10,000.")
    n_columns: int
    n_rows: int | None = Field(description="null if imported from LIBSVM, whose files tell nothing of training.")
    n_support: int
    support: Support | None = Field(None, description="For one machine with at most 1,000 support vectors.")
    n_machines: int
    machines: list[MachineSides] = Field(description="All of them; but of over 5,000, the first 100.")
    b: list[float] = Field(description="One for each of `machines`.")
    w: list[list[float]] | None = Field(
        None, description="Linear kernel, in your units: up to 1,000 features, unless `scale` is `robust`."
    )
    feature_names: list[str] | None = Field(None, description="One for each entry of `w`.")
    top_features: list[list[TopFeature]] | None = Field(
        None, description="Linear models: the 20 largest weights of each of the first 100 machines."
    )
    importances: list[Importance] | None = Field(
        None, description="Each used column's share in the model's decisions, largest first; at most 1,000."
    )
    margin_width: list[float | None] | None = Field(None, description="Linear kernel: 2 / ‖w‖, scaled units.")
    epsilon: float | None = Field(None, description="Regression: the tube's half-width, in decision values.")
    target_factor: float | None = optional("With `target_scale` `log`, a prediction is this × exp(decision value).")
    fit: FitReport
    metrics: Metrics
    search: Search | None = Field(None, description="`best` settings, and `results`: params and score.")
    warnings: list[Notice]

    @property
    def is_foreign(self) -> bool:
        """Whether LIBSVM trained it. Its rows, scores, C and nu are then unknown."""
        return self.n_rows is None

    @property
    def keeps_support(self) -> bool:
        """Whether the model holds its `n_support` vectors, and not just w and b."""
        return self.params.support_vectors is not False


class TraceStep(BaseModel):
    """One step of a textbook solver."""

    machine: int
    step: int = Field(description="Counted from 0 in each machine. A long run records only some steps.")
    pair: tuple[int, int] = Field(description="The training rows i and j.")
    L: float = Field(description="The least that alpha j could be.")
    H: float = Field(description="The most that alpha j could be.")
    eta: float = Field(description="K(i, i) + K(j, j) - 2 K(i, j).")
    alphas: tuple[float, float] = Field(description="Of i and j, after the step.")
    b: float
    objective: float
