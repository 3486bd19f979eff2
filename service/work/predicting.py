"""Rows that a client sent, and a model's answer for them."""

from typing import Any, NamedTuple

import orjson

from service.forms import Form
from service.readers import Hints, read_file
from service.schemas import PredictOptions, PredictRequest
from service.work.answers import Answer
from service.work.documents import read_json
from service.work.rows import table_from_json
from svm_core.errors import InvalidData
from svm_core.model import Model
from svm_core.params import parse_settings
from svm_core.table import Table, spelled


class Question(NamedTuple):
    options: PredictOptions
    table: Table
    kept: dict[str, list[Any]]

    @classmethod
    def about(cls, table: Table, options: PredictOptions) -> "Question":
        kept = {name: table.column_at(table.position(name, "keep")).tolist() for name in options.keep}
        return cls(options, table, kept)


def read_question(body: bytes) -> tuple[str, Question]:
    """With the id of the model that it is for."""
    return read_json(body, _from_document)


def read_question_file(form: Form, options: PredictOptions, hints: Hints) -> Question:
    return Question.about(read_file(form.file.path, options, hints).table, options)


def answer(model: Model, question: Question, with_scores: bool, n_threads: int = 1) -> Answer:
    """In the shape of `schemas.Prediction`, with arrays left as they are. A table is always `with_scores`."""
    options, include = question.options, question.options.include
    if with_scores:
        include += ("decision_values", "probabilities") if model.summary.params["probability"] else ("decision_values",)
    result = model.predict(question.table, include, n_threads, threshold=options.threshold, top=options.top)
    if question.kept:
        result["kept"] = {name: [_writable(cell, name) for cell in cells] for name, cells in question.kept.items()}
    return result


def _from_document(document: dict[str, Any]) -> tuple[str, Question]:
    request = parse_settings(PredictRequest, document)
    rows: list[Any] = request.features
    vars(request)["features"] = None  # A child sends back the table alone. A copy would cost every request.
    question = Question.about(table_from_json(rows, request), request)
    if isinstance(rows[0], list):  # In a matrix, whole numbers have become floats.
        for name in request.keep:
            position = question.table.position(name)
            question.kept[name] = [row[position] for row in rows]
    return request.model_id, question


def _writable(cell: Any, column: str) -> Any:
    if isinstance(cell, list | dict):
        raise InvalidData(f"A cell of {column!r:.60} is {spelled(cell)}. keep takes columns of single values.")
    if isinstance(cell, int) and abs(cell) >= 2**63:  # Too long for orjson.
        return orjson.Fragment(str(cell))
    return None if cell != cell else cell
