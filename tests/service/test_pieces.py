"""A table that is done in pieces gets what the whole would have got."""

import csv
import io

import numpy as np
import orjson
import pytest

from service.errors import AnswerTooLarge, TooMuchWork
from service.work import bounds
from service.work.writing import write
from svm_core.data.json_rows import table_from_rows
from svm_core.data.names import distinct_names
from svm_core.data.readers import Contents
from svm_core.dataset import labelled, make_dataset
from svm_core.errors import InvalidData
from svm_core.params import Params
from svm_core.selection import train
from svm_core.workflows import pieces
from svm_core.workflows.answers import as_csv, as_json
from svm_core.workflows.evaluating import score
from svm_core.workflows.options import EvaluateSettings, PredictOptions
from svm_core.workflows.predicting import Query, answer, answer_at_once, answer_pieces
from tests.svm_core.helpers import evaluate

LABELS = ["p", "q", "r"] * 20


def records(seed, oddness=0.0):
    """Enough columns that a piece cannot name all the odd ones."""
    random = np.random.default_rng(seed)

    def cell(usual, odd):
        return [usual, odd, None][random.choice(3, p=[1 - 2 * oddness, oddness, oddness])]

    return [
        {"colour": cell(["red", "green"][random.integers(2)], "teal")}
        | {f"n{column}": cell(random.normal() + row % 3, 1e6) for column in range(30)}
        for row in range(len(LABELS))
    ]


@pytest.fixture(scope="module", params=["rbf", "linear"])
def model(request):
    params = Params(kernel=request.param, probability=True)
    return train(make_dataset(table_from_rows(records(0)), LABELS, None, params), params)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 20_000)


def query(rows, **options):
    return Query.of(table_from_rows(rows), PredictOptions(**options))


def written(model, asked, in_csv=False, most_bytes=10**9):
    return b"".join(write("id", model, answer_pieces(model, asked, in_csv), in_csv, most_bytes).parts)


def rounded(value):
    """The last bits of a number may depend on its batch."""
    if isinstance(value, dict):
        return {name: rounded(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return pytest.approx(value, rel=1e-7, abs=1e-7) if isinstance(value, float) else value


@pytest.mark.parametrize("oddness", [0, 0.01, 0.2])
def test_the_answer_and_its_warnings_are_those_of_the_whole(model, oddness):
    asked = query(records(1, oddness), include=["explanations", "probabilities"], keep=["n3", "colour"], top=2)
    whole = orjson.loads(as_json(answer_at_once(model, asked, False)))
    assert len(list(answer_pieces(model, asked, False))) > 5

    for found in orjson.loads(written(model, asked)), orjson.loads(as_json(answer(model, asked, False))):
        found.pop("model_id", None)
        assert found == rounded(whole)


def test_a_late_sentinel_is_listed_where_the_whole_lists_it(model):
    rows = records(1, 0.01)
    rows[55]["n7"] = -99999
    whole = answer_at_once(model, query(rows), False)["warnings"]
    assert whole[0]["code"] == "sentinel"
    assert answer(model, query(rows), False)["warnings"] == whole


def test_a_table_has_one_header_and_every_row(model):
    asked = query(records(1), keep=["colour"])
    found, whole = (
        list(csv.reader(io.StringIO(text.decode())))
        for text in (written(model, asked, True), as_csv(answer_at_once(model, asked, True)))
    )
    assert found[0] == whole[0]
    assert [row[:2] for row in found] == [row[:2] for row in whole]


def test_a_fault_in_a_late_piece_names_its_own_row(model):
    rows = records(1)
    rows[55]["n7"] = "heavy"
    with pytest.raises(InvalidData, match="row 55, column 'n7'"):
        written(model, query(rows))


def test_the_scores_are_those_of_the_whole(model):
    table = table_from_rows(records(2))
    found = score(model, EvaluateSettings(), Contents(table, LABELS), 1)
    assert found == rounded(evaluate(model, labelled(model, table, LABELS)))


@pytest.mark.parametrize("in_csv", [False, True])
def test_long_cells_are_counted_as_they_are_written(model, in_csv):
    asked = query([row | {"note": "x" * 1000} for row in records(1)], keep=["note"])
    bounds.check_prediction(model, asked, in_csv, 50_000)
    with pytest.raises(AnswerTooLarge, match="50,000 bytes"):
        written(model, asked, in_csv, 50_000)


def test_too_much_work_is_refused_with_the_rows_that_would_do(model, monkeypatch):
    monkeypatch.setattr(bounds, "MOST_WORK", 10 * model.machines.work_per_row)
    bounds.check_prediction(model, query(records(1)[:10]), False, 10**9)
    with pytest.raises(TooMuchWork, match="Send 10 rows"):
        bounds.check_prediction(model, query(records(1)), False, 10**9)


@pytest.mark.parametrize("seed", range(20))
def test_names_are_told_apart_and_only_a_clash_is_renamed(seed):
    names = np.random.default_rng(seed).choice(["a", "a_2", "a_3", "b", "line", "line_2", ""], 6).tolist()

    given = distinct_names(names, ["line"], verbatim=True)

    assert len({*given, "line"}) == len(names) + 1
    for at, name in enumerate(names):
        assert (given[at] == name) == (name != "line" and name not in names[:at])
