"""Files posted to /train, /predict and /evaluate, in every form."""

import csv
import gzip
import io
import json
import socket

import pytest

from tests.integration.helpers import (
    BASKET,
    FRUIT,
    TINY,
    ask,
    endless_job,
    everything_stored,
    outcome,
    post,
    predict,
    problem_detail,
    stored_files,
    submit,
    train,
    train_file,
    upload,
)
from tests.integration.server import eventually, serve

RECORDS = [
    row | {"id": int(row["id"])} | {name: json.loads(row[name] or "null") for name in ("weight", "width")}
    for row in csv.DictReader(io.StringIO(FRUIT.decode()))
]
JSON_LINES = "\n".join(map(json.dumps, RECORDS))
PART = b'--cut\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'


@pytest.fixture(scope="module")
def model(server):
    return train_file(server.client, FRUIT, target="fruit", probability=True)


def test_every_form_trains_the_same_model(client):
    settings = {"target": "fruit", "C": 3, "class_weight": {"lime": 2}, "ignore": ["width"], "wait": 200}
    query = {name: value if name == "target" else json.dumps(value) for name, value in settings.items()}
    raw_bodies = FRUIT, gzip.compress(FRUIT), json.dumps(RECORDS), JSON_LINES

    answers = [client.post("/train", params=query, content=body) for body in raw_bodies]
    answers.append(client.post("/train", params=query, files={"file": FRUIT}))
    answers.append(upload(client, "/train", FRUIT, **settings))

    expected = train(client, {"features": RECORDS, **settings})
    assert [column["name"] for column in expected["columns"] if column["used"]] == ["weight", "peel"]
    for answer in answers:
        assert answer.status_code == 201, answer.text
        assert answer.json()["params"] == expected["params"]
        assert answer.json()["b"] == pytest.approx(expected["b"])


def test_a_file_without_a_header_needs_no_setting(client):
    model = client.post("/train", content=b"0 0 01\n1 0 01\n3 0 1\n4 1 1\n").json()
    assert outcome(client, model["id"])["classes"] == ["01", "1"]
    assert ask(client, model, b"4 1\n0 0\n")["predictions"] == ["1", "01"]


def test_a_models_params_train_it_again_as_form_fields(client, model):
    again = train_file(client, FRUIT, **{name: value for name, value in model["params"].items() if value})
    assert (again["params"], again["b"]) == (model["params"], pytest.approx(model["b"]))


@pytest.mark.parametrize("name", ["1", "true", "null", "[y]", "猫"])
def test_a_columns_name_stays_a_name(client, name):
    model = train_file(client, FRUIT.replace(b"fruit\n", name.encode() + b"\n", 1), target=name)
    assert model["params"]["target"] == name


def test_positive_class_and_weights_from_a_form(client):
    table = b"x,w,y\n0,1,0\n1,1,0\n3,1,1\n4,1,1\n9,0,0\n"
    by_name = train_file(client, table, target="y", sample_weight="w", positive_class="0")
    by_list = train_file(client, table, target="y", sample_weight=[1, 1, 1, 1, 0], ignore="w")
    assert (by_name["classes"], by_list["classes"]) == ([1, 0], [0, 1])
    assert ask(client, by_name, b"x\n4\n")["predictions"] == ask(client, by_list, b"x\n4\n")["predictions"] == [1]


def test_validation_is_a_share_a_file_or_rows(client):
    one_wrong = b"weight,width,peel,fruit\n60,4.7,green,lime\n62,4.8,green,orange\n"
    rows = [RECORDS[0], RECORDS[0] | {"fruit": "orange"}]
    by_file = client.post("/train?target=fruit&wait=200", files={"file": FRUIT, "validation": one_wrong}).json()
    by_rows = train(client, {"features": RECORDS, "target": "fruit", "validation": {"features": rows}})
    by_share = train_file(client, FRUIT, target="fruit", validation=0.25)

    assert [model["metrics"]["validation"]["accuracy"] for model in (by_file, by_rows)] == [0.5, 0.5]
    assert by_share["metrics"]["validation"]["n_rows"] == 6
    response = client.post("/train?target=fruit", files={"file": FRUIT, "validation": BASKET})
    assert "validation" in problem_detail(response, 422, "invalid_data")


def test_every_form_predicts_the_same(client, model):
    include = ["decision_values", "probabilities"]
    expected = predict(client, model["id"], RECORDS, include=include)
    shuffled = [{name.upper(): cell for name, cell in reversed(row.items())} | {"extra": 1} for row in RECORDS]
    query = {"model_id": model["id"], "include": include}

    assert expected["predictions"] == [row["fruit"] for row in RECORDS]
    assert ask(client, model, FRUIT, include=include) == expected
    for body in FRUIT, JSON_LINES, json.dumps(shuffled):
        assert client.post("/predict", params=query, content=body).json() == expected


def test_a_missing_column_is_named(client, model, stores_nothing):
    response = upload(client, "/predict", b"weight,peel\n68,green\n", model_id=model["id"])
    assert "'width'" in problem_detail(response, 422, "invalid_data")


@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_text_lines_up_with_the_training_columns(client, first):
    a, b, c, d = range(first, first + 4)
    rows = f"# A comment\n1 {a}:1\n1 {a}:2 {c}:1 # Another\n-1 {b}:1\n-1 {b}:2 {c}:1\n"
    model = train_file(client, rows.encode(), kernel="linear", C=10)
    assert len(model["w"][0]) == 3
    assert predict(client, model["id"], [[2, 0, 0], [0, 2, 0]])["predictions"] == [1, -1]
    assert ask(client, model, f"0 {b}:2\n".encode())["predictions"] == [-1]
    assert ask(client, model, f"0 {a}:2 {d}:9\n0 {b}:2\n".encode())["predictions"] == [1, -1]


def test_kept_cells_are_verbatim(client, model):
    table = b"id,weight,width,peel\n007,68.0,5,green\n12345678901234567890123,3.5e2,9.6,pink\n"
    answer = ask(client, model, table, keep=["id", "weight"])
    assert answer["kept"] == {"id": ["007", "12345678901234567890123"], "weight": ["68.0", "3.5e2"]}
    assert answer["predictions"] == ["lime", "grapefruit"]

    records = [RECORDS[0] | {"id": cell} for cell in (2**60 + 1, "a", None, True)]
    assert predict(client, model["id"], records, keep=["id"])["kept"] == {"id": [2**60 + 1, "a", None, True]}
    huge = json.dumps([RECORDS[0] | {"id": 10**30}]).encode()
    assert ask(client, model, huge, keep="id")["kept"] == {"id": [10**30]}
    kept = predict(client, train(client, TINY)["id"], [[2**60 + 1, 0]], keep=["x0"])["kept"]
    assert kept == {"x0": [2**60 + 1]}


def test_threshold_top_and_explanations(client):
    model = train(client, TINY)
    answer = ask(client, model, b"2.5,0\n3.5,0\n", threshold=1, include="explanations", top=1)
    assert answer["predictions"] == ["a", "b"]
    for explanation, value in zip(answer["explanations"], (0.5, 1.5), strict=True):
        [part] = explanation["contributions"]
        assert part["contribution"] + explanation["rest"] == pytest.approx(value)


def test_drifted_rows_are_predicted_with_warnings(client, model):
    answer = ask(client, model, b"weight,width,peel\n,9.6,blue\n")
    assert {warning["column"] for warning in answer["warnings"]} == {"weight", "peel"}
    assert "warnings" not in ask(client, model, BASKET)


def test_csv_keeps_text_as_text_and_numbers_as_numbers(client):
    model = train_file(client, b"x,y\n0,=1+1\n1,=1+1\n3,-2\n4,-2\n", target="y", probability=True)
    rows = 'x,@id\n0,-7.5\n4,-1+2\n4,"猫, ""b"""\n,+SUM(A1)\n'.encode()
    query = {"model_id": model["id"], "keep": "@id"}

    response = client.post("/predict", params=query, content=rows, headers={"Accept": "text/csv"})

    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    header, *table = csv.reader(io.StringIO(response.text))
    assert header == ["'@id", "prediction", "decision_value", "probability_-2", "probability_=1+1"]
    assert [row[0] for row in table] == ["-7.5", "'-1+2", '猫, "b"', "'+SUM(A1)"]
    assert [row[1] for row in table[:2]] == ["'=1+1", "-2"]
    assert float(table[0][2]) > 0 > float(table[1][2])
    assert [warning["column"] for warning in json.loads(response.headers["svm-warnings"])] == ["x"]


def test_every_form_evaluates_the_same(client, model):
    path, labels = f"/models/{model['id']}/evaluate", [row["fruit"] for row in RECORDS]
    expected = post(client, path, {"features": RECORDS}).json()

    assert (expected["accuracy"], expected["baseline"]) == (1, pytest.approx(1 / 3))
    unlabelled = [{name: row[name] for name in ("weight", "width", "peel")} for row in RECORDS]
    assert post(client, path, {"features": unlabelled, "labels": labels}).json() == expected
    assert client.post(path, content=FRUIT).json() == client.post(path, content=JSON_LINES).json() == expected
    assert upload(client, path, FRUIT.replace(b"fruit\n", b"truth\n", 1), target="truth").json() == expected
    respelled = FRUIT.replace(b"\n", b".\n").replace(b"fruit.", b"fruit", 1)
    scores = client.post(path, content=respelled).json()
    assert [warning["code"] for warning in scores.pop("warnings")] == ["joined_spellings"]
    assert scores == expected
    assert "li_me" in problem_detail(client.post(path, content=FRUIT.replace(b"lime", b"li_me")), 422, "invalid_data")
    problem_detail(client.post("/models/none/evaluate", content=FRUIT), 404, "model_not_found")


@pytest.mark.parametrize(
    ("content", "settings", "code", "mention"),
    [
        (FRUIT, {"target": "froot"}, "invalid_data", "froot"),
        (FRUIT, {"target": "fruit", "kernal": "rbf"}, "invalid_setting", "Did you mean 'kernel'"),
        (FRUIT, {"target": "fruit", "C": "big"}, "invalid_setting", "'C'"),
        (FRUIT, {"target": "fruit", "types": "{peel: text}"}, "invalid_setting", "JSON"),
        (FRUIT, {"target": "fruit", "ignore": "[" * 5000}, "invalid_setting", "JSON"),
        (FRUIT, {"target": "fruit", "threshold": "f1"}, "invalid_setting", "two classes"),
        (FRUIT + b"25,1,2,green,lime,extra\n", {"target": "fruit"}, "invalid_data", "26"),
        (FRUIT, {"target": "fruit", "tags": '{"a": NaN}'}, "invalid_setting", "tags"),
        (b"", {}, "invalid_data", "file"),
        (gzip.compress(FRUIT)[:-9], {"target": "fruit"}, "invalid_data", "cut short"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_bad_upload_is_refused_before_it_is_accepted(client, stores_nothing, content, settings, code, mention):
    assert mention in problem_detail(upload(client, "/train", content, wait=0, **settings), 422, code)


@pytest.mark.parametrize(
    ("body", "mention"),
    [
        (PART % (b'file"; filename="a.csv', FRUIT), "closing"),
        (PART % (b"file", b"a.csv") + b"--cut--", "file=@"),
        (PART % (b'file"; filename="a.csv', FRUIT) * 2 + b"--cut--", "two"),
        (PART % (b'data"; filename="a.csv', FRUIT) + b"--cut--", "'data'"),
        (PART % (b"target", b"\xff") + b"--cut--", "UTF-8"),
        (b"--cut\r\n\0nonsense", "well-formed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_form_is_refused(client, stores_nothing, body, mention):
    response = client.post("/train", content=body, headers={"Content-Type": "multipart/form-data; boundary=cut"})
    assert mention in problem_detail(response, 400, "invalid_form")


def test_a_setting_given_twice_is_refused(client, stores_nothing):
    response = upload(client, "/train?C=1", FRUIT, target="fruit", C=2)
    assert "once" in problem_detail(response, 422, "invalid_setting")


def test_a_file_is_cut_off_at_the_limit(client, stores_nothing):
    response = client.post("/train", content=(b"1,2\n" * 2**18 for _ in range(41)))
    problem_detail(response, 413, "body_too_large")


def begin_upload(server):
    """A connection whose file has begun to reach the disk."""
    before = stored_files(server)
    connection = socket.create_connection((server.client.base_url.host, server.client.base_url.port))
    head = b"POST /train HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n"
    connection.sendall(head + b"1,2\n" * 2**19)
    eventually(lambda: stored_files(server) != before)
    return connection


def test_a_disconnect_leaves_nothing(server):
    before = everything_stored(server)
    begin_upload(server).close()
    eventually(lambda: everything_stored(server) == before, timeout=10)


@pytest.mark.slow
def test_after_kill_9_half_an_upload_is_gone_and_an_accepted_one_trains(tmp_path):
    with serve(tmp_path, env={"SVM_TRAINERS": "1"}) as first:
        post(first.client, "/train", endless_job())
        files = {"file": FRUIT, "validation": FRUIT}
        accepted = first.client.post("/train?target=fruit&wait=0", files=files).json()
        with begin_upload(first):
            first.kill()

    with serve(tmp_path, env={"SVM_MAX_TRAINING_SECONDS": "3"}) as second:
        assert accepted["status"] == "queued"
        assert outcome(second.client, accepted["id"])["metrics"]["validation"]["n_rows"] == len(RECORDS)
        eventually(lambda: not list(tmp_path.glob("uploads/*.form*")), timeout=10)


def test_a_queued_upload_is_not_parsed_again(server, client):
    blockers = [submit(client, endless_job()) for _ in range(2)]
    queued = upload(client, "/train", FRUIT, target="fruit", wait=0).json()
    [stored] = server.data_dir.glob(f"uploads/{queued['id']}*/file")
    stored.write_bytes(b"")

    for blocker in blockers:
        client.delete(f"/models/{blocker}")

    assert outcome(client, queued["id"])["n_rows"] == len(RECORDS)
