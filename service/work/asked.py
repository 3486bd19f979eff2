"""A request's whole work, from its body to its answer, as a child does it. Only the answer goes back."""

from importlib import import_module
from typing import Any

import orjson

from service import collector
from service.forms import Form, Payload
from service.schemas import TRAIN_EXAMPLE, PredictSettings
from service.work.bounds import check_evaluation, check_may_see, check_prediction
from service.work.child_cache import Ask, borrow
from service.work.parsing import read_evaluation, read_query
from service.work.training import check_training
from service.work.writing import Written, write
from svm_core.data.readers import read_file
from svm_core.runtime.threads import available_cores
from svm_core.warmup import warm_up_prediction
from svm_core.workflows.answers import Answer
from svm_core.workflows.evaluating import score
from svm_core.workflows.predicting import Query, answer_at_once, answer_pieces, prediction_hints


def warm_up_reader() -> None:
    import_module("svm_core.data.readers.delimited")  # The readers import their libraries on first use.
    check_training(orjson.dumps(TRAIN_EXAMPLE), 1)
    warm_up_prediction()
    available_cores()
    collector.tune_for_serving()


def predict(
    sent: Payload | tuple[str, Query], in_csv: bool, may_see_rows: bool, most_bytes: int, *, ask: Ask
) -> Written:
    """`sent` may have been read already, into its model's name and its query."""
    if isinstance(sent, Form):
        settings = sent.settings(PredictSettings)
        model_id, model = borrow(ask, settings.model_id)
        hints = prediction_hints(model, sent.file.name, settings)
        query = Query.of(read_file(sent.file.path, settings, hints).table, settings)
    else:
        name, query = read_query(sent) if isinstance(sent, bytes) else sent
        model_id, model = borrow(ask, name)
    check_may_see(model, query, may_see_rows)
    check_prediction(model, query, in_csv, most_bytes)
    return write(model_id, model, answer_pieces(model, query, in_csv, available_cores()), in_csv, most_bytes)


def predict_one(body: bytes, *, ask: Ask) -> Answer:
    name, query = read_query(body)
    model_id, model = borrow(ask, name)
    return {"model_id": model_id, **answer_at_once(model, query, False)}


def evaluate(name: str, sent: Payload, *, ask: Ask) -> dict[str, Any]:
    _, model = borrow(ask, name)
    settings, contents = read_evaluation(sent, model)
    check_evaluation(model, contents.table.n_rows)
    return score(model, settings, contents, available_cores())
