"""The settings that define a model: one source for the JSON schema, validation and the docs."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from svm_core.errors import InvalidSetting

Positive = Annotated[float, Field(gt=0, le=1e100, allow_inf_nan=False)]
Weight = Annotated[float, Field(ge=0, le=1e100, allow_inf_nan=False)]
Settings = TypeVar("Settings", bound=BaseModel)


class Params(BaseModel):
    """How to train."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kernel: Literal["linear", "rbf", "poly", "sigmoid"] = Field("rbf", description="The kernel function.")
    C: Positive = Field(1.0, description="The price of a margin violation; larger fits the rows more closely.")
    gamma: Positive | Literal["scale", "auto"] = Field(
        "scale",
        description="The kernel's coefficient. `scale` is 1 / (columns × variance), `auto` is 1 / columns.",
    )
    degree: int = Field(3, ge=0, le=100, description="The power of the `poly` kernel.")
    coef0: float = Field(
        0.0, ge=-1e100, le=1e100, description="The constant term of the `poly` and `sigmoid` kernels."
    )
    class_weight: Literal["balanced"] | dict[str, Weight] | None = Field(
        None, description="Multiplies C for each class: `balanced`, or a map keyed by the label's text."
    )
    scale: Literal["auto", "none", "standard", "minmax", "maxabs"] = Field(
        "auto", description="How to scale the columns. `auto` standardises when their ranges differ widely."
    )
    tol: float = Field(1e-3, ge=1e-12, le=1, description="The largest KKT gap that counts as converged.")
    max_iter: int | None = Field(None, ge=1, le=2**62, description="The most solver steps for one machine.")
    time_limit: Positive | None = Field(None, description="The most seconds that training may take.")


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
    wanted = dict.fromkeys(
        problem["msg"].removeprefix("Input should be ") for problem in problems if problem["loc"][:1] == (name,)
    )
    return f"{name!r} cannot be {first['input']!r:.60}. It should be {', or '.join(wanted)}."
