"""What a trained model says about itself."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from svm_core.params import ColumnType, TaskName
from svm_core.params import Label as Label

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


def _optional(description: str) -> Any:
    """A field that the JSON leaves out when it is null."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Column(BaseModel):
    name: str
    type: ColumnType = "number"
    used: bool = True
    reason: str | None = _optional("Why it is not used, such as `ignore`, `id` or `row_number`.")
    unit: str | None = _optional("What its numbers were written with, such as `mm` or `$`.")
    missing: list[str] | None = _optional("The marks and values that stand for an empty cell in it.")


class TopFeature(BaseModel):
    feature: str = Field(description="A column, a `column=category`, a word or a k-mer.")
    column: str
    weight: float = Field(description="On the scaled feature. Above 0, it speaks for the positive class.")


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


class Notice(BaseModel):
    code: str
    column: str | None = None
    count: int | None = None
    detail: str


class Summary(BaseModel):
    task: TaskName
    params: dict[str, Any] = Field(description="Resolved settings: with the same data they train this model.")
    classes: list[Label] | None
    columns: list[Column] = Field(description="All but the target; of a wider table, the first 10,000.")
    n_columns: int
    n_rows: int | None = Field(description="null if imported from LIBSVM, whose files tell nothing of training.")
    n_support: int
    support: Support | None = Field(None, description="For one machine with at most 1,000 support vectors.")
    n_machines: int
    machines: list[MachineSides] = Field(description="All of them; but of over 5,000, the first 100.")
    b: list[float] = Field(description="One for each of `machines`.")
    w: list[list[float]] | None = Field(None, description="Linear kernel, at most 1,000 features; your units.")
    feature_names: list[str] | None = Field(None, description="One for each entry of `w`.")
    top_features: list[list[TopFeature]] | None = Field(
        None, description="Linear models: the 20 largest weights of each of the first 100 machines."
    )
    margin_width: list[float | None] | None = Field(None, description="Linear kernel: 2 / ‖w‖, scaled units.")
    epsilon: float | None = Field(None, description="Regression: the tube's half-width, in the target's units.")
    fit: FitReport
    metrics: dict[str, dict[str, Any]]
    search: dict[str, Any] | None = Field(None, description="`best` settings, and `results`: params and score.")
    warnings: list[Notice]

    @property
    def is_foreign(self) -> bool:
        """Whether LIBSVM trained it. Its rows, scores, C and nu are then unknown."""
        return self.n_rows is None

    @property
    def keeps_support(self) -> bool:
        """Whether the model holds its `n_support` vectors, and not just w and b."""
        return self.params.get("support_vectors") is not False


class SupportVector(BaseModel):
    """One support vector. Each list but `vector` has an entry for each machine, or for each of `against`."""

    row: int
    label: Label | None
    vector: list[float | Label | None] | dict[str, float | None] | str = Field(
        description="Its used columns, as they were sent. Of over 1,000 sparse ones, those that are not 0."
    )
    against: list[Label] | None = _optional(
        "Only with over 5,000 machines: the other class of each machine that this row supports."
    )
    alpha: list[float] = Field(description="0 in a machine that this row does not support.")
    sign: list[int] = Field(description="y in Σ alpha × y × K + b: 1, -1, or 0 where alpha is.")
    slack: list[float | None]
    role: list[Literal["margin", "bound"] | None]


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
