"""What a prediction's answer gives to join on, and the type that it is written in."""

import csv
import io
import json

import polars as pl
import pytest

from tests.integration.helpers import TINY, ask, predict, problem_detail, svm, train, upload

WITH_A_GAP = b"a,b\n0,0\n\n4,1\n0.5,0\n"
ODD_COLUMNS = b"*,prediction,b,line,a,prediction_2,note,note\n007,mine,0.50,L1,0,p,x,y\n\n+1,NA,1e0,L2,4.0,q,,z\n"
BROWSER = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"


@pytest.fixture(scope="module")
def model(server):
    return train(server.client, TINY | {"features": [{"a": a, "b": b} for a, b in TINY["features"]]})


def as_table(client, model, content, **settings):
    query = {"model_id": model["id"], **settings}
    response = client.post("/predict", params=query, content=content, headers={"Accept": "text/csv"})
    assert response.status_code == 200, response.text
    return list(csv.reader(io.StringIO(response.text)))


def test_after_a_skipped_row_each_prediction_has_its_line(client, model):
    answer = ask(client, model, WITH_A_GAP)

    assert (answer["line"], answer["predictions"]) == ([2, 4, 5], ["a", "b", "a"])
    assert [(one["code"], one["count"]) for one in answer["warnings"]] == [("skipped_rows", 1)]
    table = [[row[-1], row[0]] for row in as_table(client, model, WITH_A_GAP)]
    assert table == [["line", "prediction"], ["2", "a"], ["4", "b"], ["5", "a"]]


def test_a_file_with_no_skipped_row_has_no_lines(client, model):
    assert "line" not in ask(client, model, b"a,b\n0,0\n4,1\n\n\n")
    assert as_table(client, model, b"a,b\n0,0\n4,1\n")[0] == ["prediction", "decision_value"]


def test_keeping_every_column_loses_none_whatever_its_name(client, model):
    kept = ask(client, model, ODD_COLUMNS, keep="*")["kept"]

    assert list(kept) == ["*", "prediction", "b", "line", "a", "prediction_2", "note", "note_2"]
    assert [cells[0] for cells in kept.values()] == ["007", "mine", "0.50", "L1", "0", "p", "x", "y"]
    assert ask(client, model, ODD_COLUMNS, keep=["*"])["kept"] == kept
    header, _, last = as_table(client, model, ODD_COLUMNS, keep="*")
    assert header == [
        "*",
        "prediction_3",
        "b",
        "line_2",
        "a",
        "prediction_2",
        "note",
        "note_2",
        "prediction",
        "decision_value",
        "line",
    ]
    assert last[:-2] + last[-1:] == ["+1", "NA", "1e0", "L2", "4.0", "q", "", "z", "b", "4"]


@pytest.mark.parametrize("keep", ["*", ["*"], ["id", "*"]])
@pytest.mark.parametrize("n_rows", [1, 20_000])
def test_every_column_of_a_json_request_is_kept_as_it_was_sent(client, model, keep, n_rows):
    record = {"id": 2**63 + 1, "b": 0, "a": 0.5, "tags": ["x", {"y": None}]}
    kept = predict(client, model["id"], [record] * n_rows, keep=keep)["kept"]
    assert json.dumps(kept) == json.dumps({name: [cell] * n_rows for name, cell in record.items()})
    rows = predict(client, model["id"], [[4, 0.5]] * n_rows, keep=keep[-1])["kept"]
    assert json.dumps(rows) == json.dumps({"x0": [4] * n_rows, "x1": [0.5] * n_rows})


def test_an_undecoded_column_is_refused_by_name_and_left_out_of_all(client, model):
    pl.DataFrame({"a": [0], "blob": [b"\xff"], "b": [0]}).write_parquet(file := io.BytesIO())

    answer = ask(client, model, file.getvalue(), keep="*")

    assert list(answer["kept"]) == ["a", "b"]
    assert [(one["code"], one["column"]) for one in answer["warnings"]] == [("column_not_kept", "blob")]
    refused = upload(client, "/predict", file.getvalue(), model_id=model["id"], keep="blob")
    assert "keep cannot return the column 'blob'" in problem_detail(refused, 422, "invalid_data")


@pytest.mark.slow
def test_the_command_gives_the_same_lines_and_columns(client, model, tmp_path):
    (file := tmp_path / "model.svm").write_bytes(client.get(f"/models/{model['id']}/file").content)

    table = list(csv.reader(io.StringIO(svm("predict", file, "-", "--keep", "*", stdin=ODD_COLUMNS))))
    # Long enough to be read in chunks, with its only gap in the last.
    long = b"a,b,pad\n" + (b"0,0," + b"x" * 1000 + b"\n") * 10_000 + b"\n4,1,x\n"
    objects = list(map(json.loads, svm("predict", file, "-", "--json", stdin=long).splitlines()))

    assert table == as_table(client, model, ODD_COLUMNS, keep="*")
    assert [one["line"] for one in objects] == [*range(2, 10_002), 10_003]


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("", "application/json"),
        (BROWSER, "application/json"),
        ("application/json, text/plain, */*", "application/json"),
        ("text/html, image/gif, *; q=.2", "application/json"),
        ("Application/JSON; charset=utf-8", "application/json"),
        ("text/plain", "application/json"),
        ("application/*", "application/json"),
        ("application/json, text/csv", "application/json"),
        ("text/csv;q=0, */*", "application/json"),
        ("text/csv;q=0.5, application/json", "application/json"),
        ("text/csv, application/json", "text/csv"),
        ("application/json;q=0.1, text/csv", "text/csv"),
        ("*/*, text/csv", "text/csv"),
        ("text/*", "text/csv"),
    ],
)
def test_the_most_wanted_type_is_written(client, model, accept, media_type):
    response = client.post("/predict", json={"model_id": model["id"], "features": [[0, 0]]}, headers={"Accept": accept})
    assert (response.status_code, response.headers["content-type"].partition(";")[0]) == (200, media_type)


@pytest.mark.parametrize("accept", ["application/xml", "text/html", "application/json;q=0", "*/*;q=0"])
def test_another_type_is_refused_with_those_that_are_written(client, accept):
    response = client.post("/predict", json={}, headers={"Accept": accept})
    assert "application/json and text/csv" in problem_detail(response, 406, "not_acceptable")


def test_exactly_the_routes_that_answer_json_refuse_another_type_and_say_so(client, stores_nothing):
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            response = client.request(method, path, headers={"Accept": "application/xml"})
            assert (response.status_code == 406) == ("406" in operation["responses"]), (method, path)
    assert client.post("/train", json=TINY, headers={"Accept": "text/csv"}).status_code == 406
    assert client.get("/models", headers={"Accept": BROWSER}).status_code == 200
    assert client.get("/console/models", headers={"Accept": "text/html"}).status_code == 200


@pytest.mark.parametrize("accept", ["text/plain", "text/html", "text/json"])
def test_a_route_with_no_choice_gives_json_to_a_client_that_asks_for_text(client, accept):
    assert "items" in client.get("/models", headers={"Accept": accept}).json()


@pytest.mark.parametrize("path", ["/health/live", "/health/ready", "/v2/health/ready"])
def test_a_probe_is_answered_whatever_it_accepts(client, path):
    assert client.get(path, headers={"Accept": "application/health+json"}).status_code == 200
