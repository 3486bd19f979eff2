"""A request's whole work, from its body to its answer, as a child does it. Only the answer goes back."""

import gc
from typing import Any

import orjson

from service.forms import Form, Payload
from service.schemas import TRAIN_EXAMPLE, PredictSettings
from service.work.answers import Answer
from service.work.bounds import check_exam, check_may_see, check_question
from service.work.child_cache import Ask, borrow
from service.work.evaluating import exam_hints, read_exam, score
from service.work.predicting import Question, answer_at_once, answer_pieces, question_hints, read_question
from service.work.rows import warm_up_reading
from service.work.training import check_training
from service.work.writing import Written, write
from svm_core.data.readers import read_file
from svm_core.runtime.threads import available_cores
from svm_core.warmup import warm_up_prediction

# Above what a burst of requests holds at once, which would otherwise set off collections that find nothing.
YOUNG_OBJECTS = 10_000


def warm_up_reader() -> None:
    warm_up_reading()
    check_training(orjson.dumps(TRAIN_EXAMPLE), 1)
    warm_up_prediction()
    available_cores()
    gc.freeze()  # Or each full collection would search all that the libraries have loaded.
    gc.set_threshold(YOUNG_OBJECTS)


def predict(
    sent: Payload | tuple[str, Question], in_csv: bool, may_see_rows: bool, most_bytes: int, *, ask: Ask
) -> Written:
    """`sent` may have been read already, into its model's name and its question."""
    if isinstance(sent, Form):
        settings = sent.settings(PredictSettings)
        model_id, model = borrow(ask, settings.model_id)
        hints = question_hints(model, sent.file.name, settings)
        question = Question.about(read_file(sent.file.path, settings, hints).table, settings)
    else:
        name, question = read_question(sent) if isinstance(sent, bytes) else sent
        model_id, model = borrow(ask, name)
    check_may_see(model, question, may_see_rows)
    check_question(model, question, in_csv, most_bytes)
    return write(model_id, model, answer_pieces(model, question, in_csv, available_cores()), in_csv, most_bytes)


def predict_one(body: bytes, *, ask: Ask) -> Answer:
    name, question = read_question(body)
    model_id, model = borrow(ask, name)
    return {"model_id": model_id, **answer_at_once(model, question, False)}


def evaluate(name: str, sent: Payload, *, ask: Ask) -> dict[str, Any]:
    _, model = borrow(ask, name)
    exam = read_exam(sent, exam_hints(model))
    check_exam(model, exam.contents.table.n_rows)
    return score(model, exam, available_cores())
