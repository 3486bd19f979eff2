"""The settings that define a model: one source for the JSON schema, validation and the docs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from svm_core.errors import InvalidSetting


def _moderate(value: float) -> float:
    if value and not 1e-100 <= abs(value) <= 1e100:
        raise ValueError("its size should be between 1e-100 and 1e100")
    return value


def refuse_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


Number = Annotated[float, Field(allow_inf_nan=False), AfterValidator(_moderate)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), AfterValidator(_moderate)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), AfterValidator(_moderate)]
Settings = TypeVar("Settings", bound=BaseModel)

TaskName = Literal["classification", "regression", "novelty"]
KernelName = Literal[
    "auto", "linear", "rbf", "matern", "poly", "sigmoid", "laplacian", "chi2", "intersection", "spectrum"
]
# What a prediction can include beside its labels.
Extra = Literal["decision_values", "probabilities", "explanations", "column_effects"]
ColumnType = Literal["number", "category", "text", "date", "sequence", "pair", "id"]
Label = bool | int | float | str
Share = Annotated[float, Field(gt=0, lt=1)]
ColumnName = Annotated[str, Field(max_length=1000)]
Mark = Annotated[str, Field(max_length=100, coerce_numbers_to_str=True)]
ClassMetric = Literal["accuracy", "balanced_accuracy", "f1", "precision", "recall", "auc", "average_precision"]
RegressionMetric = Literal["rmse", "mae", "r2"]
Metric = Literal["auto", ClassMetric, RegressionMetric]
ScaleName = Literal["auto", "none", "standard", "standard_except_flags", "minmax", "maxabs", "robust"]
Searchable = Literal[
    "C",
    "gamma",
    "sigma",
    "nu",
    "epsilon",
    "degree",
    "coef0",
    "kernel",
    "loss",
    "scale",
    "target_scale",
    "column_weights",
    "additive",
    "kernel_parts",
]

MOST_NAMED_COLUMNS = 200_000
ColumnWeights = Annotated[
    dict[ColumnName, Annotated[NonNegative, BeforeValidator(refuse_booleans)]], Field(max_length=MOST_NAMED_COLUMNS)
]
NON_NEGATIVE_KERNELS = ("chi2", "intersection")
KERNELS_WITH_GAMMA = ("rbf", "matern", "poly", "sigmoid", "laplacian", "chi2")
DISTANCE_KERNELS = ("rbf", "matern", "laplacian", "chi2")
_NOVELTY_NU = 0.05
_OPEN_VALUES = {"gamma": "scale", "epsilon": None}  # For the other settings it is "auto".
# The settings that are numbers.
_OF_THE_PROBLEM = "C", "nu", "epsilon", "gamma", "sigma", "degree", "coef0", "threshold"
_OF_THE_SOLVER = "tol", "max_iter", "time_limit", "time_budget", "kernel_parts", "regions", "seed"

_TEXTBOOK = ("C-SVC", "hard margin"), get_args(KernelName)
# The formulations and the kernels that a solver takes. `smo` takes them all.
SOLVER_SCOPE = {
    "newton": (
        ("C-SVC", "squared C-SVC", "hard margin", "epsilon-SVR", "squared epsilon-SVR"),
        ("auto", "linear", "spectrum"),
    ),
    "platt": _TEXTBOOK,
    "simplified": _TEXTBOOK,
}


class FileOptions(BaseModel):
    """Remedies for a file that is ambiguous. Each is worked out from the file unless it is given."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    header: bool | None = Field(None, description="Whether the first row names the columns.")
    header_line: int | None = Field(None, ge=1, le=10**6, description="The line of the header, below any titles.")
    all_rows: bool = Field(False, description="Skip no row: not a second header, a total, or one without a label.")
    delimiter: str | None = Field(None, min_length=1, max_length=10, description="What separates the cells.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    encoding: str | None = Field(None, max_length=40, description="Of a text file: UTF-8, or what its BOM says.")
    sheet: str | None = Field(None, max_length=100, description="The name of a workbook's sheet.")
    fill_merged: bool = Field(True, description="Whether a workbook's cell merged over rows fills each of them.")
    missing: tuple[Mark, ...] = Field((), max_length=100, description="More marks of an empty cell, such as `-1`.")
    date_format: str | None = Field(None, max_length=100, description="How dates are written, such as `%d/%m/%Y`.")


DETECTED = FileOptions.model_validate({})


class Params(BaseModel):
    """How to train."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    target: ColumnName | None = Field(None, description="The column that holds the labels.")
    task: TaskName = Field("classification", description="`novelty` needs no labels, and predicts 1 or -1 (novel).")
    kernel: KernelName = Field(
        "auto", description="`auto` is linear for text and for wide data; else matern, with its settings learned."
    )
    C: Positive | Literal["inf"] = Field(
        1.0, description="The price of a margin violation: larger fits more closely. `inf` is the hard margin."
    )
    nu: float | None = Field(
        None,
        ge=1e-12,
        le=1,
        description="Picks the nu formulation: at most this share of rows violate the margin. Novelty: 0.05.",
    )
    epsilon: NonNegative | None = Field(
        None,
        description="Regression: the error that costs nothing, in the units of the target, or of its logarithm. "
        "Unless it is learned, 0.1 of its standard deviation, or 0.1 when the target is not scaled.",
    )
    gamma: Positive | Literal["scale", "auto"] = Field(
        "scale", description="The kernel's coefficient. `scale` is 1 / (columns × variance), `auto` is 1 / columns."
    )
    sigma: Positive | None = Field(None, description="In place of gamma: gamma = 1 / (2 sigma²).")
    degree: int = Field(3, ge=0, le=100, description="The power of `poly`, or the k-mer length of `spectrum`.")
    coef0: Number = Field(0.0, description="The constant term of `poly` and `sigmoid`.")
    loss: Literal["hinge", "squared_hinge"] = Field("hinge", description="C × slack, or C × slack².")
    multiclass: Literal["ovo", "ovr"] = Field(
        "ovo", description="A machine for each pair of classes, or for each class against the rest."
    )
    class_weight: Literal["balanced"] | Annotated[dict[str, NonNegative], Field(max_length=65_536)] | None = Field(
        None, description="Multiplies C for each class: `balanced`, or a map keyed by the label's text."
    )
    sample_weight: ColumnName | None = Field(None, description="The column that holds each row's weight.")
    ignore: tuple[ColumnName, ...] = Field(
        (), max_length=MOST_NAMED_COLUMNS, fail_fast=True, description="Columns to leave out."
    )
    types: dict[ColumnName, ColumnType] = Field(
        {}, max_length=MOST_NAMED_COLUMNS, description="Columns' types, where detection is wrong."
    )
    verbatim: tuple[ColumnName, ...] = Field(
        (),
        max_length=MOST_NAMED_COLUMNS,
        fail_fast=True,
        description="Columns to take as written: no spellings are joined, and no value stands for an empty cell.",
    )
    scale: ScaleName = Field(
        "auto",
        description="How to scale the columns. `auto` is mostly `robust` for the learned kernel, "
        "and else standardises when their ranges differ widely.",
    )
    scale_target: bool | None = Field(
        None, description="Regression: whether to standardise the target. By default it is, unless `scale` is `none`."
    )
    target_scale: Literal["auto", "linear", "log"] = Field(
        "auto", description="Regression: `log` fits the logarithm of a positive target. Answers are in its own units."
    )
    column_weights: Literal["auto", "learn", "equal"] | ColumnWeights = Field(
        "auto", description="How much each column counts in the kernel: learned, equal, or a map of column to weight."
    )
    additive: Literal["auto"] | bool = Field("auto", description="Whether the kernel also has a curve for each column.")
    kernel_parts: int = Field(1, ge=1, le=4, description="How many kernels are summed, each with its own weights.")
    regions: Literal["auto"] | Annotated[int, Field(ge=1, le=100_000)] = Field(
        "auto", description="How many local SVMs a long table is divided into. 1 is one SVM."
    )
    support_vectors: bool = Field(True, description="Linear kernel: `false` stores only w and b, in a small file.")
    probability: bool = Field(
        False, description="Calibrate probabilities; the label then has the largest class weight × probability."
    )
    positive_class: Label | None = Field(None, description="Two classes: the one that a high score stands for.")
    threshold: (
        Number | Literal["f1"] | dict[Literal["recall", "precision"], Annotated[float, Field(gt=0, le=1)]] | None
    ) = Field(
        None,
        description="Two classes: the probability, or else the decision value, from which a row is positive. "
        '`f1`, `{"recall": 0.8}` and `{"precision": 0.99}` fit it out of fold.',
    )
    cv: int | None = Field(None, ge=2, le=100, description="Score by cross-validation, with this many folds.")
    validation: Share | None = Field(None, description="Score on this share of the rows, held out.")
    group_by: ColumnName | None = Field(None, description="A column whose equal values stay together in every split.")
    order_by: ColumnName | None = Field(None, description="A column of times: splits score only on later rows.")
    search: Literal["auto"] | dict[Searchable, Annotated[list[Any], Field(min_length=1, max_length=2000)]] | None = (
        Field(None, description='`auto`, or a grid such as `{"C": [1, 10], "gamma": [0.1, 1]}`. The best is refitted.')
    )
    time_budget: Positive | None = Field(
        None, description="The seconds that `search: auto` may spend. It returns its best model by then."
    )
    metric: Metric = Field("auto", description="What a search optimises. `auto` is RMSE, or else accuracy or AUC.")
    solver: Literal["auto", "smo", "newton", "platt", "simplified"] = Field(
        "auto", description="All reach the same optimum. `auto` is `smo`, or `newton` for a large linear problem."
    )
    tol: float = Field(1e-3, ge=1e-15, le=1, description="The largest KKT gap that counts as converged.")
    max_iter: int | None = Field(None, ge=1, le=2**62, description="The most solver steps for one machine.")
    time_limit: Positive | None = Field(None, description="The most seconds that training may take.")
    seed: int = Field(0, ge=0, le=2**63 - 1, description="Seeds every split, a learned kernel and `simplified`.")

    _is_open_to_data: bool = PrivateAttr(False)
    _may_lower_regions: bool = PrivateAttr(False)

    @field_validator("C", mode="before")
    @classmethod
    def _spell_infinity(cls, value: Any) -> Any:
        return "inf" if value == math.inf else value

    _numbers_are_no_booleans = field_validator(*_OF_THE_PROBLEM, *_OF_THE_SOLVER, mode="before")(refuse_booleans)

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        if isinstance(self.threshold, float):
            check_threshold(self.threshold, self.probability)
        if conflict := next(self._conflicts(), None):
            raise ValueError(conflict)
        return self

    def _conflicts(self) -> Iterator[str]:
        classifies, regresses = self.task == "classification", self.task == "regression"
        uses_nu = self.effective_nu is not None
        shapes_columns = self.column_weights not in ("auto", "equal") or self.additive is True

        if self.sigma is not None and self.gamma != "scale":
            yield "Give gamma or sigma, not both."
        if self.epsilon is not None and not regresses:
            yield "epsilon is a setting of regression. Remove it, or set task to 'regression'."
        if uses_nu and self.epsilon is not None:
            yield "Give nu or epsilon, not both: nu sets the tube's width."
        if uses_nu and not regresses and self.C != 1:
            yield "C has no effect where nu sets the margin (nu classification, and novelty). Remove C."
        if self.C == "inf" and not classifies:
            yield "C 'inf', the hard margin, is for classification. Give a number."
        if uses_nu and self.loss != "hinge":
            yield "loss 'squared_hinge' has no nu formulation. Remove loss."
        if self.probability and not classifies:
            yield "probability is a setting of classification. Remove it."
        if self.class_weight is not None and not classifies:
            yield "class_weight is a setting of classification. Use sample_weight."

        if self.kernel == "spectrum" and self.degree < 1:
            yield "degree is the k-mer length of the spectrum kernel. Give at least 1."
        if self.kernel == "spectrum" and self.scale not in ("auto", "none"):
            yield "The spectrum kernel has no columns to scale. Remove scale."
        if self.kernel in NON_NEGATIVE_KERNELS and self.scale.startswith(("standard", "robust")):
            yield (
                f"scale {self.scale!r} makes negative values, which the {self.kernel} kernel cannot take. Use 'maxabs'."
            )
        if self.scale_target and not regresses:
            yield "scale_target is a setting of regression. Remove it."
        if self.target_scale == "log" and not regresses:
            yield "target_scale is a setting of regression. Remove it, or set task to 'regression'."

        if self.kernel == "spectrum" and shapes_columns:
            yield "The spectrum kernel has no columns to weigh or to give curves. Remove column_weights and additive."
        if self.task == "novelty" and (self.column_weights == "learn" or self.additive is True):
            yield "column_weights 'learn' and additive need labels to learn from, and novelty has none. Remove them."
        if not self.support_vectors and (self.additive is True or self.has_regions):
            yield (
                "support_vectors false stores only one w and b, which cannot hold additive curves or regions. "
                "Remove support_vectors, or additive and regions."
            )
        if self.has_regions and (uses_nu or self.C == "inf"):
            yield (
                "regions is for classification and regression with a finite C, not for nu, novelty or a hard margin. "
                "Remove regions."
            )
        if self.has_regions and self.kernel not in ("auto", *DISTANCE_KERNELS):
            yield f"regions needs a kernel of distances, not {self.kernel}. Use 'matern' or 'rbf', or remove regions."
        if self.has_regions and self.solver not in ("auto", "smo"):
            yield f"solver {self.solver!r} does not train regions. Remove solver, or regions."
        if self.kernel_parts > 1 and (
            self.kernel not in ("auto", "matern", "rbf") or self.has_regions or self.task == "novelty"
        ):
            yield "kernel_parts sums learned kernels of distances, in one region. Use 'matern' or 'rbf', or remove it."
        if (shapes_columns or self.kernel_parts > 1) and (self.solver == "newton" or not self.support_vectors):
            yield (
                "column_weights, additive and kernel_parts need solver 'smo' and the support vectors. Remove one side."
            )
        if self.time_budget is not None and self.search != "auto":
            yield "time_budget is for search 'auto'. Set that, or use time_limit to bound any training."
        if not self.support_vectors and self.kernel not in ("auto", "linear", "spectrum"):
            yield (
                f"support_vectors false stores only w and b, which the {self.kernel} kernel does not have. "
                "Set kernel to 'linear', or remove support_vectors."
            )
        if not self.support_vectors and self.kernel == "auto" and self.asks_for_rbf:
            yield (
                "support_vectors false needs the linear kernel, but gamma, sigma and novelty pick rbf. "
                "Set kernel to 'linear', or remove support_vectors."
            )
        if not self.suits(self.solver):
            yield f"solver {self.solver!r} does not take {self.formulation} with the {self.kernel} kernel. Use 'smo'."

        if (self.positive_class is not None or self.threshold is not None) and not classifies:
            yield "positive_class and threshold are settings of classification. Remove them."
        if isinstance(self.threshold, dict) and len(self.threshold) != 1:
            yield 'threshold takes one goal, such as {"recall": 0.8}.'
        if self.cv and isinstance(self.validation, float):
            yield "Give cv or a validation share, not both."
        if self.group_by and self.order_by:
            yield "Give group_by or order_by, not both."
        if self.search and self.task == "novelty":
            yield "search needs labels to score on, and novelty has none. Remove search."
        if self.metric != "auto" and (self.metric in get_args(RegressionMetric)) != regresses:
            yield f"metric {self.metric!r} does not measure {self.task}. Choose another, or remove metric."

    def suits(self, solver: str) -> bool:
        if solver not in SOLVER_SCOPE:
            return True
        formulations, kernels = SOLVER_SCOPE[solver]
        return self.formulation in formulations and self.kernel in kernels

    @property
    def formulation(self) -> str:
        if self.task == "novelty":
            return "one-class"
        if self.nu is not None:
            return "nu-SVR" if self.task == "regression" else "nu-SVC"
        if self.C == "inf":
            return "hard margin"
        squared = "squared " if self.loss == "squared_hinge" else ""
        return squared + ("epsilon-SVR" if self.task == "regression" else "C-SVC")

    def open_to_data(self, *, may_lower_regions: bool = False) -> Self:
        """These settings, for a fit that chooses C, gamma, epsilon and the target's scale unless they were given."""
        opened = self.model_copy()
        opened._is_open_to_data, opened._may_lower_regions = True, may_lower_regions
        return opened

    @property
    def is_open_to_data(self) -> bool:
        return self._is_open_to_data

    @property
    def may_lower_regions(self) -> bool:
        """Whether `regions` is the default's, which knows neither the matrix's width nor its repeated rows."""
        return self._may_lower_regions

    def leaves_open(self, name: str) -> bool:
        value = getattr(self, name)
        is_open = name not in self.model_fields_set if name == "C" else value == _OPEN_VALUES.get(name, "auto")
        return self.is_open_to_data and is_open

    @property
    def has_regions(self) -> bool:
        return self.regions not in ("auto", 1)

    @property
    def scales_target(self) -> bool:
        return self.task == "regression" and (self.scale != "none" if self.scale_target is None else self.scale_target)

    @property
    def asks_for_rbf(self) -> bool:
        """Under `kernel: auto`. A width is asked of rbf; and one class cannot be enclosed by a plane."""
        return self.gamma != "scale" or self.sigma is not None or self.task == "novelty"

    @property
    def effective_nu(self) -> float | None:
        return self.nu or (_NOVELTY_NU if self.task == "novelty" else None)


class TrainingSettings(Params, FileOptions):
    """All that a user may set for a training: how to read the rows, and how to train on them."""

    def split(self) -> tuple[Params, FileOptions]:
        return _part(Params, self), _part(FileOptions, self)


def _part(kind: type[Settings], settings: BaseModel) -> Settings:
    """It knows which of its settings were given."""
    given = settings.model_fields_set & kind.model_fields.keys()
    return kind.model_construct(given, **{name: getattr(settings, name) for name in kind.model_fields})


def check_threshold(threshold: float, calibrated: bool) -> None:
    if calibrated and not 0 <= threshold <= 1:
        raise InvalidSetting(f"threshold {threshold:g} applies to a probability here. Give a number from 0 to 1.")


def parse_settings(schema: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Validate `values`, turning pydantic's report into one of our errors."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        raise InvalidSetting(_explain(error, schema.model_fields)) from None


def _explain(error: ValidationError, known: Iterable[str]) -> str:
    problems = error.errors(include_url=False)
    first = problems[0]
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        by_lowercase = {setting.lower(): setting for setting in known}
        nearest = get_close_matches(name[:100].lower(), by_lowercase, n=1, cutoff=0)[0]
        return f"There is no setting {name!r:.60}. Did you mean {by_lowercase[nearest]!r}?"
    if first["type"] == "missing":
        return f"{name!r} is missing. Add it."
    # A union reports once for each alternative.
    reasons = dict.fromkeys(problem["msg"] for problem in problems if problem["loc"][:1] == (name,))
    wanted = ", or ".join(reason.split("should ", 1)[-1] for reason in reasons).replace(", or be ", ", or ")
    return f"{name!r} cannot be {first['input']!r:.60}. It should {wanted.removeprefix('Value error, ')}."
