"""Predict and evaluate: on the event loop if that is quicker than leaving it, and in a child if it may take long."""

from typing import Any

import numpy as np

from service.forms import Form, Payload, size_of
from service.jobs.children.reader import LARGE_BYTES
from service.jobs.limits.memory import require_room
from service.operations.pacing import is_quick, suits_a_thread
from service.operations.service import Service
from service.work import asked
from service.work.bounds import check_answer_size, check_may_see, work_for
from service.work.parsing import read_light_evaluation, read_light_query
from service.work.writing import Written
from svm_core.model.trained import TrainedModel
from svm_core.workflows.answers import Answer, as_csv, as_json
from svm_core.workflows.evaluating import score
from svm_core.workflows.predicting import Query, answer_at_once, longest_label

_NO_OPTIONS = {"model_id", "features"}
# The most cells that the serving process writes one by one, and what a row's explanation counts as.
MOST_CELLS_WRITTEN, CELLS_TO_EXPLAIN = 5000, 100
MOST_LETTERS_WRITTEN = 2**21
FEW_ROWS, FEW_CLASSES = 16, 100
# For the choice of a child: a byte of body takes about as long as this many multiply-adds, or so many times longer.
WORK_OF_A_BYTE, TIMES_TO_EXPLAIN = 1000, 30


async def predict(service: Service, sent: Payload, in_csv: bool, may_see_rows: bool = True) -> bytes | Written:
    """The answer, written out. A short one in JSON comes as it is."""
    await service.until_warm()
    if isinstance(sent, Form) or (read := read_light_query(sent)) is None:
        return await _in_a_child(service, sent, _size(sent), in_csv, may_see_rows)
    name, query = read
    model_id, model = await service.cache.get(name)
    options, table = query.options, query.table
    n_rows, is_matrix, explains = table.n_rows, not isinstance(table.cells, tuple), "explanations" in options.include
    is_plain = not (in_csv or explains or options.keep)
    is_short = (is_plain and n_rows <= FEW_ROWS) or _is_short(model, query, in_csv)
    if is_short and not explains and is_quick(model, n_rows, len(sent), is_matrix=is_matrix):
        result = None
        if not in_csv and (rows := _rows_to_batch(model, query)) is not None:
            result = await service.batches.join(model_id, model, rows)
        result = result or {"model_id": model_id, **answer_at_once(model, query, in_csv)}
    elif is_short and suits_a_thread(model, n_rows, len(sent), is_matrix=is_matrix):
        check_may_see(model, query, may_see_rows)
        result = {
            "model_id": model_id,
            **await service.in_thread(answer_at_once, model, query, in_csv, service.cores),
        }
    else:
        size = _size(sent) + work_for(model, query) // WORK_OF_A_BYTE
        return await _in_a_child(service, read, size, in_csv, may_see_rows)
    body = as_csv(result) if in_csv else as_json(result)
    check_answer_size(len(body), service.settings.max_answer_bytes)
    return Written(model_id, [body], result.get("warnings", [])) if in_csv else body


async def predict_one(service: Service, body: bytes) -> Answer:
    """For a page: the answer to a JSON request of one row, not yet written out."""
    await service.until_warm()
    if read := read_light_query(body):
        model_id, model = await service.cache.get(read[0])
        return {"model_id": model_id, **await service.in_thread(answer_at_once, model, read[1], False)}
    return await service.reader.call(asked.predict_one, body, size=len(body), with_models=True)


async def evaluate(service: Service, name: str, sent: Payload) -> dict[str, Any]:
    model = await service.ready_model(name)
    if isinstance(sent, bytes) and len(model.classes) <= FEW_CLASSES and (read := read_light_evaluation(sent)):
        settings, contents = read
        table = contents.table
        if suits_a_thread(model, table.n_rows, len(sent), is_matrix=not isinstance(table.cells, tuple)):
            return await service.in_thread(score, model, settings, contents, service.cores)
    return await service.reader.call(asked.evaluate, name, sent, size=size_of(sent), with_models=True)


async def _in_a_child(
    service: Service, sent: Payload | tuple[str, Query], size: int, in_csv: bool, may_see_rows: bool
) -> Written:
    arguments = sent, in_csv, may_see_rows, service.settings.max_answer_bytes
    written = await service.reader.call(asked.predict, *arguments, size=size, with_models=True)
    if (n_bytes := sum(map(len, written.parts))) > LARGE_BYTES:
        require_room(n_bytes)  # It is held for as long as its client takes to read it.
    return written


def _size(sent: Payload) -> int:
    if (size := size_of(sent)) > LARGE_BYTES:
        return size
    if isinstance(sent, Form):
        explains = any(name == "include" and "explanations" in text for name, text in sent.fields)
    else:
        explains = b'"explanations"' in sent
    return size * TIMES_TO_EXPLAIN if explains else size


def _is_short(model: TrainedModel, query: Query, in_csv: bool) -> bool:
    """Whether the answer takes the serving process no more than a moment to write."""
    n_rows, n_parts = query.table.n_rows, query.n_contributions(model)
    n_cells = len(query.kept.positions) + (1 + query.n_scores(model, True)) * in_csv
    n_cells += n_parts + CELLS_TO_EXPLAIN * ("explanations" in query.options.include)
    n_letters = (1 + n_parts) * longest_label(model)
    return n_rows * n_cells <= MOST_CELLS_WRITTEN and n_rows * n_letters <= MOST_LETTERS_WRITTEN


def _rows_to_batch(model: TrainedModel, query: Query) -> np.ndarray | None:
    """Labels alone: the last bits of a number may depend on its batch."""
    cells, is_plain = query.table.cells, query.options.model_fields_set == _NO_OPTIONS
    return cells if is_plain and model.summary.classes and isinstance(cells, np.ndarray) else None
