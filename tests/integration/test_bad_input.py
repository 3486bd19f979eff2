import json
import socket
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.schemas import EvaluateRequest, PredictRequest, TrainRequest, TrainSettings
from tests.integration.helpers import TINY, blobs, post, problem_detail, train, upload


def tiny(**changes):
    return json.dumps(TINY | changes)


def with_cell(text):
    return tiny().replace("[3, 0]", f"[3, {text}]")


BAD_CELLS = ["NaN", "Infinity", "-Infinity", "1e999", "[1]", "9" * 400]
BAD_REQUESTS = {
    "ragged": (tiny(features=[[0, 0], [1, 0], [3], [4, 1]]), "invalid_data", "row 2"),
    "no rows": (tiny(features=[], labels=[]), "invalid_data", "row"),
    "not rows": (tiny(features=7), "invalid_data", "features"),
    "no features": ('{"labels": [1, 2]}', "invalid_setting", "features"),
    "no labels": ('{"features": [[1], [2]]}', "invalid_data", "labels"),
    "few labels": (tiny(labels=["a", "b"]), "invalid_data", "labels"),
    "mixed labels": (tiny(labels=["a", "a", 1, "b"]), "invalid_data", "row 2"),
    "missing label": (tiny(labels=["a", "a", None, "b"], all_rows=True), "invalid_data", "row 2"),
    "NaN label": (tiny(labels=[0, 0, float("nan"), 1]), "invalid_data", "row 2"),
    "one class": (tiny(labels=["a"] * 4), "invalid_data", "class"),
    "negative weight": (tiny(sample_weight=[1, 1, -1, 1]), "invalid_data", "row 2"),
    "misspelt": (tiny(kernal="rbf"), "invalid_setting", "Did you mean 'kernel'"),
    "negative C": (tiny(C=-1), "invalid_setting", "'C'"),
    "NaN C": (tiny(C=float("nan")), "invalid_setting", "'C'"),
    "NaN wait": (tiny(wait=float("nan")), "invalid_setting", "'wait'"),
    "nested tag": (tiny(tags={"a": {"b": 1}}), "invalid_setting", "'tags'"),
    "too long": (tiny(time_limit=3601), "invalid_setting", "3600 seconds"),
}


@pytest.fixture(scope="module")
def model_id(server):
    return train(server.client, TINY)["id"]


@pytest.mark.parametrize("cell", BAD_CELLS, ids=lambda cell: cell[:9])
def test_a_bad_cell_is_named_by_row_and_column(client, model_id, stores_nothing, cell):
    question = f'{{"model_id": "{model_id}", "features": [[0, 0], [1, 0], [3, {cell}]]}}'
    for path, body in (("/train", with_cell(cell)), ("/predict", question)):
        detail = problem_detail(client.post(path, content=body), 422, "invalid_data").lower()
        assert "row 2" in detail
        assert "column 1" in detail


@pytest.mark.parametrize(("body", "code", "mention"), BAD_REQUESTS.values(), ids=BAD_REQUESTS)
def test_a_bad_training_request_is_refused(client, stores_nothing, body, code, mention):
    assert mention.lower() in problem_detail(client.post("/train", content=body), 422, code).lower()


@pytest.mark.parametrize(
    "body",
    [b"", b'{"features": [[1', b"{'features': 1}", b'{"features": ' + b"[" * 100_000],
    ids=["empty", "cut short", "single quotes", "deep"],
)
@pytest.mark.parametrize("path", ["/train", "/predict"])
def test_broken_json_is_refused(client, stores_nothing, path, body):
    assert "Send" in problem_detail(client.post(path, content=body), 400, "invalid_json")


@pytest.mark.parametrize("body", [b"a,b\n1,2", b"[[1, 2]]", b"\xff\xfe\x00", b"[" * 100_000], ids=len)
def test_any_other_body_is_a_file_and_may_lack_its_settings(client, stores_nothing, body):
    assert client.post("/train", content=body).status_code == 422
    assert "Send" in problem_detail(client.post("/predict", content=body), 400, "invalid_json")


@pytest.mark.parametrize("name", TrainRequest.model_fields)
@pytest.mark.parametrize("value", ["[" * 1000 + "]" * 1000, '"\\ud800"', '["\\ud800", "a", "a", "b"]'], ids=len)
def test_awkward_json_is_refused(client, name, value):
    body = tiny(**{name: "here"}).replace('"here"', value)
    assert client.post("/train", content=body).status_code in (400, 422)


def test_a_large_bad_body_is_refused_even_without_waiting(client, stores_nothing):
    features, labels = blobs(20_000)
    features[19_998, 3] = float("nan")
    body = json.dumps({"features": features.tolist(), "labels": labels.tolist(), "wait": 0})
    detail = problem_detail(client.post("/train", content=body), 422, "invalid_data").lower()
    assert "row 19998" in detail.replace(",", "")


def test_training_that_fails_within_the_wait_is_refused(client, stores_nothing):
    features, labels = blobs(2000)
    response = post(client, "/train", {"features": features, "labels": labels, "max_iter": 1, "wait": 200})
    assert "max_iter" in problem_detail(response, 422, "not_converged")


@pytest.mark.parametrize(
    ("change", "code", "mention"),
    [
        ({"features": [[1, 2, 3]]}, "invalid_data", "column"),
        ({"features": []}, "invalid_data", "row"),
        ({"include": ["everything"]}, "invalid_setting", "decision_values"),
        ({"model": "x"}, "invalid_setting", "Did you mean 'model_id'"),
    ],
)
def test_a_bad_question_is_refused(client, model_id, change, code, mention):
    response = post(client, "/predict", {"model_id": model_id, "features": [[0, 0]]} | change)
    assert mention in problem_detail(response, 422, code)


@pytest.mark.parametrize("name", ["../x", "a/b", "CON", "../catalogue.sqlite", "%", "\0", "' OR 1=1 --"])
def test_an_id_never_becomes_a_path(client, model_id, stores_nothing, name):
    problem_detail(post(client, "/predict", {"model_id": name, "features": [[0]]}), 404, "model_not_found")
    for method in ("GET", "DELETE"):
        response = client.request(method, f"/models/{quote(name, safe='')}")
        problem_detail(response, 404, "route_not_found" if "/" in name else "model_not_found")


@pytest.mark.parametrize("query", ["status=done", "limit=0", "cursor=x", "cursor=" + "9" * 30])
def test_a_bad_query_is_refused_by_name(client, query):
    assert query.split("=")[0] in problem_detail(client.get(f"/models?{query}"), 422, "invalid_setting")


def test_settings_in_the_query_are_not_silently_dropped(client, stores_nothing):
    assert "body" in problem_detail(client.post("/train?C=10", json=TINY), 422, "invalid_setting")


def test_routing_errors_are_problems(client):
    problem_detail(client.get("/nowhere"), 404, "route_not_found")
    response = client.get("/predict")
    problem_detail(response, 405, "method_not_allowed")
    assert response.headers["allow"] == "POST"


def test_a_body_of_undeclared_length_is_cut_off_at_the_limit(client, stores_nothing):
    response = client.post("/train", content=(b" " * 2**20 for _ in range(41)))
    assert "SVM_MAX_BODY_BYTES" in problem_detail(response, 413, "body_too_large")


def test_a_body_declared_too_large_is_refused_before_it_is_sent(client):
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


def test_half_a_body_stores_nothing(client, stores_nothing):
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        head = b"POST /train HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n"
        connection.sendall(head + tiny().encode())
    assert client.get("/health/ready").status_code == 200


any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@given(name=st.sampled_from(list(TrainRequest.model_fields)), value=any_json)
def test_no_value_makes_train_fail_with_a_5xx(server, name, value):
    body = tiny(**{"time_limit": 5, name: value})
    assert server.client.post("/train", content=body).status_code in (201, 202, 400, 422)


@given(name=st.sampled_from(list(PredictRequest.model_fields)), value=any_json)
def test_no_value_makes_predict_fail_with_a_5xx(server, model_id, name, value):
    body = json.dumps({"model_id": model_id, "features": [[0, 0]], name: value})
    assert server.client.post("/predict", content=body).status_code in (200, 400, 404, 422)


any_text = st.text(max_size=5) | any_json.map(json.dumps)


@given(name=st.sampled_from(list(TrainSettings.model_fields)), text=any_text)
def test_no_form_field_makes_train_fail_with_a_5xx(server, name, text):
    response = upload(server.client, "/train", b"0,0,a\n1,0,a\n3,0,b\n4,1,b\n", **{"time_limit": 5, name: text})
    assert response.status_code in (201, 202, 422)


@given(name=st.sampled_from(list(EvaluateRequest.model_fields)), value=any_json)
def test_no_value_makes_evaluate_fail_with_a_5xx(server, model_id, name, value):
    body = json.dumps({"features": [[0, 0]], "labels": ["a"], name: value})
    assert server.client.post(f"/models/{model_id}/evaluate", content=body).status_code in (200, 400, 422)
