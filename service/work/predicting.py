"""Rows that a client sent, and a model's answer for them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from service.schemas import PredictOptions, PredictRequest
from service.work.answers import Answer
from service.work.documents import read_json
from service.work.kept import EVERY_COLUMN, NOTHING_KEPT, Kept
from service.work.parse_cost import read_if_light
from service.work.pieces import Warnings, pieces
from service.work.rows import hints_for, table_from_json
from svm_core.data.readers import Hints
from svm_core.data.table import Table
from svm_core.model.notices import guess_notices
from svm_core.model.trained import TrainedModel
from svm_core.params import parse_settings

# About what each takes in memory on its way into an answer.
CELL_BYTES, CONTRIBUTION_BYTES, LETTER_BYTES = 100, 600, 4
NOT_BY_ROW = ("classes", "warnings", "notices")


class Question(NamedTuple):
    options: PredictOptions
    table: Table
    kept: Kept

    @classmethod
    def about(cls, table: Table, options: PredictOptions) -> "Question":
        return cls(options, table, Kept.of(table, options.keep) if options.keep else NOTHING_KEPT)

    def extras(self, model: TrainedModel, with_scores: bool) -> tuple[str, ...]:
        """What is given beside the predictions, each once. A table is always `with_scores`."""
        include: tuple[str, ...] = self.options.include
        if with_scores:
            include += ("decision_values", "probabilities")[: 1 + bool(model.summary.params["probability"])]
        return tuple(dict.fromkeys(include)) if len(include) > 1 else include

    def n_scores(self, model: TrainedModel, with_scores: bool) -> int:
        """For each row."""
        extras, n_classes = self.extras(model, with_scores), len(model.classes)
        n_values = n_classes if n_classes > 2 else 1
        return n_values * ("decision_values" in extras) + n_classes * ("probabilities" in extras)

    def n_contributions(self, model: TrainedModel) -> int:
        """The most for each row."""
        if "explanations" not in self.options.include:
            return 0
        n_sources = model.summary.n_support if model.explains_by_rows else int(model.features.starts[-1])
        return min(self.options.top, n_sources)


def longest_label(model: TrainedModel) -> int:
    return max((len(label) for label in model.classes if isinstance(label, str)), default=0)


def read_question(body: bytes) -> tuple[str, Question]:
    """With the name of the model that it is for."""
    return read_json(body, _from_document)


def read_light_question(body: bytes) -> tuple[str, Question] | None:
    return read_if_light(body, _from_document)


def question_hints(model: TrainedModel, filename: str | None, options: PredictOptions) -> Hints:
    return replace(hints_for(model, filename, options.keep), all_as_text=EVERY_COLUMN in options.keep)


def answer_at_once(model: TrainedModel, question: Question, with_scores: bool, n_threads: int = 1) -> Answer:
    """For a request's few rows. In the shape of `schemas.Prediction`, with arrays left as they are."""
    options, table, kept = question
    extras = question.extras(model, with_scores) if with_scores or options.include else ()
    result = model.predict(table, extras, n_threads, threshold=options.threshold, top=options.top)
    if options.keep:
        result["kept"] = kept.cells(slice(None), table)
    return result


def answer_pieces(model: TrainedModel, question: Question, with_scores: bool, n_threads: int = 1) -> Iterator[Answer]:
    """An answer for each piece of the rows. A file's first has `notices` too: the warnings about the whole file."""
    options, table, kept = question
    n_cells = question.n_scores(model, with_scores) + len(kept.positions)
    n_parts, label_bytes = question.n_contributions(model), LETTER_BYTES * longest_label(model)
    n_bytes = CELL_BYTES * n_cells + CONTRIBUTION_BYTES * n_parts + label_bytes * (1 + n_parts)
    gives_lines = table.lines is not None and any(guess.code == "skipped_rows" for guess in table.guesses)
    extras = question.extras(model, with_scores)
    for rows, piece in pieces(model, replace(table, guesses=()), n_bytes):
        result = model.predict(piece, extras, n_threads, threshold=options.threshold, top=options.top)
        if gives_lines:
            result = {"predictions": result["predictions"], "line": np.asarray(piece.lines).tolist(), **result}
        if options.keep:
            result["kept"] = kept.cells(rows, piece)
        if not piece.first_row:
            result["notices"] = guess_notices(table.guesses + kept.left_out)
        yield result


def answer(model: TrainedModel, question: Question, with_scores: bool, n_threads: int = 1) -> Answer:
    """As `answer_at_once`, for any number of rows."""
    if question.table.n_rows == 1 and not question.table.guesses:
        return answer_at_once(model, question, with_scores, n_threads)
    parts, warnings = list(answer_pieces(model, question, with_scores, n_threads)), Warnings(model)
    for part in parts:
        warnings.add(part)
    whole = {name: _joined([part[name] for part in parts]) for name in parts[0] if name not in NOT_BY_ROW}
    if "classes" in parts[0]:
        whole["classes"] = parts[0]["classes"]
    return whole | {"warnings": listed} if (listed := warnings.listed()) else whole


def _joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], dict):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [cell for part in parts for cell in part]


def _from_document(document: dict[str, Any]) -> tuple[str, Question]:
    request = parse_settings(PredictRequest, document)
    rows: list[Any] = request.features
    vars(request)["features"] = None  # The table alone is held on to. A copy would cost every request.
    question = Question.about(table_from_json(rows, request), request)
    if request.keep and isinstance(rows[0], list):
        question = question._replace(kept=question.kept._replace(sent_rows=rows))
    return request.model_id, question
