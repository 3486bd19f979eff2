"""A model's answer for rows, with the scores, explanations and columns that were asked for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svm_core.data.readers import Hints
from svm_core.data.table import Table
from svm_core.features.pipeline import Oddity
from svm_core.model.notices import guess_notices
from svm_core.model.trained import TrainedModel
from svm_core.runtime.progress import Report
from svm_core.workflows.answers import Answer
from svm_core.workflows.kept import EVERY_COLUMN, NOTHING_KEPT, Kept
from svm_core.workflows.options import PredictOptions
from svm_core.workflows.pieces import Warnings, pieces
from svm_core.workflows.rows import hints_for

# About what each takes in memory on its way into an answer.
CELL_BYTES, CONTRIBUTION_BYTES, LETTER_BYTES = 100, 600, 4
NOT_BY_ROW = ("classes", "oddities", "notices")


class Query(NamedTuple):
    """Rows to predict, and what to give beside the predictions."""

    options: PredictOptions
    table: Table
    kept: Kept

    @classmethod
    def of(cls, table: Table, options: PredictOptions, sent_rows: list[Any] | None = None) -> "Query":
        return cls(options, table, Kept.of(table, options.keep, sent_rows) if options.keep else NOTHING_KEPT)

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

    def n_effects(self, model: TrainedModel) -> int:
        """About how many for each row."""
        if "column_effects" not in self.options.include:
            return 0
        return model.effects.n_listed(self.n_held)

    @property
    def n_held(self) -> int | None:
        """If the rows are sparse, how many of a row's columns are not 0, on average."""
        cells = self.table.cells
        return -(-cells.size // self.table.n_rows) if sparse.issparse(cells) else None  # type: ignore[union-attr]


def longest_label(model: TrainedModel) -> int:
    return max((len(label) for label in model.classes if isinstance(label, str)), default=0)


def prediction_hints(model: TrainedModel, filename: str | None, options: PredictOptions) -> Hints:
    return replace(hints_for(model, filename, options.keep), all_as_text=EVERY_COLUMN in options.keep)


def answer_at_once(model: TrainedModel, query: Query, with_scores: bool, n_threads: int = 1) -> Answer:
    """For a request's few rows. In the shape of `schemas.Prediction`, with arrays left as they are."""
    options, table, kept = query
    extras = query.extras(model, with_scores) if with_scores or options.include else ()
    result = model.predict(table, extras, n_threads, threshold=options.threshold, top=options.top)
    if options.keep:
        result["kept"] = kept.cells(slice(None), table)
    return result


def answer_pieces(model: TrainedModel, query: Query, with_scores: bool, n_threads: int = 1) -> Iterator[Answer]:
    """An answer for each piece. `Warnings` words their `oddities`, and the `notices` that a file's first piece has."""
    options, table, kept = query
    n_cells = query.n_scores(model, with_scores) + len(kept.positions) + 2 * query.n_effects(model)
    n_parts, label_bytes = query.n_contributions(model), LETTER_BYTES * longest_label(model)
    n_bytes = CELL_BYTES * n_cells + CONTRIBUTION_BYTES * n_parts + label_bytes * (1 + n_parts)
    gives_lines = table.lines is not None and any(guess.code == "skipped_rows" for guess in table.guesses)
    extras = query.extras(model, with_scores)
    for rows, piece in pieces(model, replace(table, guesses=()), n_bytes):
        oddities: list[Oddity] = []
        found = model.predict(piece, extras, n_threads, threshold=options.threshold, top=options.top, oddities=oddities)
        result: Answer = {**found, "oddities": oddities}
        if gives_lines:
            result = {"predictions": result["predictions"], "line": np.asarray(piece.lines).tolist(), **result}
        if options.keep:
            result["kept"] = kept.cells(rows, piece)
        if not piece.first_row:
            result["notices"] = guess_notices(table.guesses + kept.left_out)
        yield result


def answer(
    model: TrainedModel, query: Query, with_scores: bool, n_threads: int = 1, on_progress: Report | None = None
) -> Answer:
    """As `answer_at_once`, for any number of rows."""
    if query.table.n_rows == 1 and not query.table.guesses:
        return answer_at_once(model, query, with_scores, n_threads)
    parts, warnings, n_done = [], Warnings(model), 0
    for part in answer_pieces(model, query, with_scores, n_threads):
        parts.append(part)
        warnings.add(part)
        n_done += len(part["predictions"])
        if on_progress:
            on_progress(n_done / query.table.n_rows)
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
