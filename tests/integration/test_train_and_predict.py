import json

import numpy as np
import pytest
from sklearn.svm import SVC

from service.schemas import Prediction
from tests.integration.helpers import TINY, blobs, outcome, post, predict, stored_files, train


def test_a_textbook_problem_gets_its_known_answer(client):
    response = client.post("/train", json=TINY | {"wait": 200})
    model = response.json()

    assert response.status_code == 201
    assert client.get(response.headers["location"]).json() == model
    assert (model["status"], model["progress"], model["error"]) == ("ready", 1, None)
    assert model["support"] == {"rows": [1, 2], "alphas": pytest.approx([0.5, 0.5])}
    assert model["w"] == [pytest.approx([1, 0], abs=1e-6)]
    assert model["b"] == pytest.approx([-2])
    assert predict(client, model["id"], [[0.5, 2.0]], include=["decision_values"]) == {
        "model_id": model["id"],
        "predictions": ["a"],
        "classes": ["a", "b"],
        "decision_values": pytest.approx([-1.5]),
    }


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_decision_values_agree_with_libsvm(client, kernel):
    features, labels = blobs(200)
    weights = np.random.default_rng(1).uniform(0.5, 2, 200)
    settings = {"kernel": kernel, "C": 2, "gamma": 0.3, "tol": 1e-6}
    oracle = SVC(**settings, class_weight={1: 3}).fit(features, labels, weights)
    data = {"features": features, "labels": labels, "sample_weight": weights, "class_weight": {"1": 3}}
    fresh, _ = blobs(50, seed=2)

    model = train(client, data | settings | {"scale": "none"})

    answer = predict(client, model["id"], fresh, include=["decision_values"])
    assert answer["decision_values"] == pytest.approx(oracle.decision_function(fresh), abs=5e-3)


def test_large_bodies_give_the_answers_of_small_ones(client):
    features, labels = blobs(20_000, n_classes=3)  # Above a megabyte, so a child reads it.
    model = train(client, {"features": features, "labels": labels})

    whole = predict(client, model["id"], features, include=["decision_values"])
    few = predict(client, model["id"], features[-5:], include=["decision_values"])

    assert np.mean(whole["predictions"] == labels) > 0.85
    assert whole["predictions"][-5:] == few["predictions"]
    np.testing.assert_allclose(whole["decision_values"][-5:], few["decision_values"], atol=1e-9)


@pytest.mark.parametrize(
    "pair", [(False, True), ("01", "1"), (2**60, 2**60 + 1), ("犬", "猫"), (0, 1), ("<script>", "=1+1")]
)
def test_labels_come_back_exactly_as_sent(client, pair):
    labels = [pair[0], pair[0], pair[1], pair[1]]
    model = train(client, TINY | {"labels": labels})

    predictions = predict(client, model["id"], TINY["features"])["predictions"]
    vectors = client.get(f"/models/{model['id']}/support-vectors").json()["items"]

    # As text, because in Python True == 1 == 1.0.
    assert json.dumps(predictions) == json.dumps(labels)
    assert json.dumps(model["classes"]) == json.dumps(pair)
    assert json.dumps([vector["label"] for vector in vectors]) == json.dumps(pair)


@pytest.mark.parametrize(
    ("request_", "include", "expected"),
    [
        (TINY | {"task": "regression", "labels": [0, 1, 3, 4], "C": 100, "epsilon": 0.01}, [], [0, 1, 3, 4]),
        ({"features": TINY["features"], "task": "novelty"}, ["decision_values"], [1, 1, 1, 1]),
        ({"features": ["aaaa", "bbbb"], "labels": [0, 1], "kernel": "spectrum"}, [], [0, 1]),
        (
            {"features": [[0], [9]] * 9, "labels": [0, 1] * 9, "probability": True},
            ["probabilities"],
            [0, 1] * 9,
        ),
    ],
    ids=["regression", "novelty", "strings", "probabilities"],
)
def test_every_kind_of_model_is_served(client, request_, include, expected):
    model = train(client, request_)
    answer = predict(client, model["id"], request_["features"], include=include)
    vectors = client.get(f"/models/{model['id']}/support-vectors").json()["items"]

    assert Prediction.model_validate(answer).predictions == pytest.approx(expected, abs=0.05)
    assert set(include) < answer.keys() <= Prediction.model_fields.keys()
    assert len(vectors) == model["n_support"]


def test_defaults_scale_a_column_in_millions(client):
    features, labels = blobs(400)
    features[:, 3] *= 1e6
    model = train(client, {"features": features[:300], "labels": labels[:300]})
    assert np.mean(predict(client, model["id"], features[300:])["predictions"] == labels[300:]) > 0.85


def test_posting_a_models_params_trains_it_again(client):
    features, labels = blobs(100)
    data = {"features": features, "labels": labels}
    first = train(client, data | {"class_weight": "balanced"})
    again = train(client, data | first["params"])
    assert (again["params"], again["support"], again["b"]) == (first["params"], first["support"], first["b"])


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain"])
def test_json_is_read_whatever_the_content_type_and_after_a_bom(client, content_type):
    body = json.dumps(TINY | {"wait": 200}).encode("utf-8-sig")
    assert client.post("/train", content=body, headers={"content-type": content_type}).status_code == 201


def test_an_unfinished_model_has_the_shape_of_a_finished_one(client):
    features, labels = blobs(20_000)
    response = post(client, "/train", {"features": features, "labels": labels, "C": 3, "wait": 0})
    accepted = response.json()
    finished = outcome(client, accepted["id"])

    assert response.status_code == 202
    assert response.headers["location"] == f"/models/{accepted['id']}"
    assert accepted["status"] in ("queued", "training")
    assert (accepted["params"]["C"], accepted["n_support"]) == (3, None)
    assert finished["status"] == "ready"
    assert finished.keys() == accepted.keys()


@pytest.mark.slow
def test_only_support_vectors_stay_on_disk_outside_the_side_file(server):
    features, labels = blobs(300, seed=77)  # Rows that no other test sends.
    model = train(server.client, {"features": features, "labels": labels, "scale": "none", "kernel": "poly"})
    files = [path for path in server.data_dir.rglob("*") if path.is_file() and path.suffix != ".plots"]
    on_disk = b"".join(path.read_bytes() for path in files)

    def is_on_disk(row):
        return all(value.tobytes() in on_disk or repr(float(value)).encode() in on_disk for value in row)

    assert [row for row in range(300) if is_on_disk(features[row])] == model["support"]["rows"]
    assert model["n_support"] < 200
    assert [path.suffix for path in stored_files(server) if model["id"] in path.name] == [".plots", ".svm"]


def test_folds_choose_while_validation_rows_report(client):
    rows = {"features": [[x] for x in range(12)], "labels": [x // 6 for x in range(12)]}
    validation = {"features": [[1], [10], [11]], "labels": [0, 1, 0]}
    model = train(client, rows | {"cv": 3, "search": {"C": [1, 10]}, "validation": validation})
    assert model["metrics"]["validation"]["confusion_matrix"] == [[1, 1], [0, 1]]
    assert max(result["score"] for result in model["search"]["results"]) > 0.8
