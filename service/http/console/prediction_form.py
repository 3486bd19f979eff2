"""The prediction form: its inputs, and the request and the curl command that they come to."""

import json
import shlex
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from pydantic import BaseModel, ConfigDict, Field

from svm_core.errors import InvalidData
from svm_core.features.categories import Categories
from svm_core.model.summary import Column
from svm_core.model.support_vectors import support_page
from svm_core.model.trained import TrainedModel

MOST_INPUTS = 100
MOST_SUGGESTIONS = 200
N_CANDIDATES = 20
N_REASONS = 5


class Input(NamedTuple):
    column: Column
    example: str
    suggestions: list[str]


class Filled(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cells: list[str] = Field(max_length=10_000, fail_fast=True)
    address: str  # Of /predict, as the browser sees it: behind a proxy, the server cannot know.


def inputs(model: TrainedModel) -> list[Input]:
    """One for each used column, filled in from a support vector. None, if there would be too many."""
    columns = _used_columns(model)
    if len(columns) != len(model.schema.used) or len(columns) > MOST_INPUTS:
        return []
    candidates = support_page(model, 0, N_CANDIDATES) if model.summary.keeps_support else []
    vectors: list[Any] = [one.vector for one in candidates] or [[None] * len(columns)]
    rows = [list(map(_spelled, [vector] if isinstance(vector, str) else vector)) for vector in vectors]
    # Rows with empty cells are hard to classify, so they are often support vectors, and they make poor examples.
    cells = min(rows, key=lambda row: row.count(""))
    encoders = model.features.encoders.items()
    categories = {at: list(filter(None, encoder.terms)) for at, encoder in encoders if isinstance(encoder, Categories)}
    return [
        Input(column, cell, categories.get(at, [])[:MOST_SUGGESTIONS])
        for at, (column, cell) in enumerate(zip(columns, cells, strict=True))
    ]


def request_for(model_id: str, model: TrainedModel, cells: list[str]) -> dict[str, Any]:
    columns = _used_columns(model)
    if len(cells) != len(columns):
        raise InvalidData(f"The form has {len(cells)} values for {len(columns)} columns. Reload the page.")
    row = {column.name: _typed(column, cell) for column, cell in zip(columns, cells, strict=True)}
    include = ["probabilities" if model.summary.params["probability"] else "decision_values", "explanations"]
    return {"model_id": model_id, "features": [row], "include": include, "top": N_REASONS}


def curl_command(address: str, request: dict[str, Any], with_key: bool) -> str:
    body = json.dumps(request, ensure_ascii=False)
    key = ['-H "Authorization: Bearer $SVM_API_KEY"'] if with_key else []
    parts = [f"curl {shlex.quote(address)}", *key, "-H 'Content-Type: application/json'", f"-d {shlex.quote(body)}"]
    return " \\\n  ".join(parts)


def _used_columns(model: TrainedModel) -> list[Column]:
    return [column for column in model.summary.columns if column.used]


def _spelled(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else cell if isinstance(cell, str) else json.dumps(cell)


def _typed(column: Column, text: str) -> Any:
    """What is no plain number stays text, for the model to read as `39 mm` or to refuse by name."""
    if column.type == "number":
        with suppress(ValueError):
            if type(number := orjson.loads(text)) in (int, float):
                return number
    return text or None
