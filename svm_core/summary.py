"""What a trained model says about itself."""

from typing import Any, Literal

from pydantic import BaseModel, Field

Label = bool | int | float | str


class Column(BaseModel):
    name: str
    type: Literal["number"] = "number"
    used: bool = True


class Support(BaseModel):
    rows: list[int] = Field(description="Training rows, counted from 0.")
    alphas: list[float]


class MachineSides(BaseModel):
    """The classes that one binary machine tells apart."""

    negative: Label | None
    positive: Label | None


class FitReport(BaseModel):
    solver: str
    converged: bool
    kkt_gap: float = Field(description="The largest over the machines, recomputed in float64.")
    objective: float = Field(description="The maximised dual, summed over the machines.")
    iterations: int
    seconds: float


class Notice(BaseModel):
    code: str
    column: str | None = None
    count: int | None = None
    detail: str


class Summary(BaseModel):
    task: Literal["classification"]
    params: dict[str, Any] = Field(description="Resolved settings: with the same data they train this model.")
    classes: list[Label] | None
    columns: list[Column]
    n_rows: int
    n_support: int
    support: Support | None = Field(None, description="For one machine with at most 1,000 support vectors.")
    machines: list[MachineSides]
    b: list[float] = Field(description="One for each machine.")
    w: list[list[float]] | None = Field(None, description="Linear kernel, at most 1,000 columns; your units.")
    margin_width: list[float | None] | None = Field(None, description="Linear kernel: 2 / ‖w‖, scaled units.")
    fit: FitReport
    metrics: dict[str, dict[str, float]]
    warnings: list[Notice]


class SupportVector(BaseModel):
    """One support vector. Each list but `vector` has an entry for each machine."""

    row: int
    label: Label | None
    vector: list[float] = Field(description="As it was sent, before scaling.")
    alpha: list[float] = Field(description="0 in a machine that this row does not support.")
    slack: list[float | None]
    role: list[Literal["margin", "bound"] | None]
