"""Importances, column effects and their plots, through the server, the client and the command."""

import csv
import io
import subprocess

import numpy as np
import orjson
import pytest

import svm_client
from tests.integration.helpers import post, predict, problem_detail, train
from tests.integration.server import SVM

RANDOM = np.random.default_rng(0)
HOMES = [
    {"area": 40 + row % 47, "town": ["Ayr", "=Bath", "Cork"][row % 3], "luck": RANDOM.normal()} for row in range(300)
]
PRICES = [3 * home["area"] + 50 * (home["town"] == "Cork") for home in HOMES]


@pytest.fixture(scope="module")
def model(server):
    return train(server.client, {"features": HOMES, "labels": PRICES, "task": "regression"})


def total(answer):
    return answer["base"] + sum(answer["effects"].values())


def test_a_model_ranks_its_columns(model):
    assert [listed["column"] for listed in model["importances"]] == ["area", "town", "luck"]
    assert sum(listed["importance"] for listed in model["importances"]) == pytest.approx(1)


def test_effects_are_the_same_from_a_thread_and_a_child_as_json_and_csv(client, model):
    include = ["column_effects", "decision_values"]
    (alone,) = predict(client, model["id"], HOMES[2:3], include=include)["column_effects"]
    together = predict(client, model["id"], HOMES, include=include)
    assert together["column_effects"][2]["effects"] == alone["effects"]
    assert list(map(total, together["column_effects"])) == pytest.approx(together["decision_values"])
    assert alone["effects"]["area"] < 0 < alone["effects"]["town"]

    question = {"model_id": model["id"], "features": HOMES[2:3], "include": include}
    (line,) = csv.DictReader(io.StringIO(client.post("/predict", json=question, headers={"Accept": "text/csv"}).text))
    assert orjson.loads(line["column_effects"]) == alone


def test_the_client_gives_effects_and_plots(client, model):
    with svm_client.Client(str(client.base_url)) as own:
        (row,) = own.predict_table(model["id"], HOMES[:1], include="column_effects")
        assert total(row["column_effects"]) == pytest.approx(row["decision_value"])
        assert b">=Bath<" in own.plot(model["id"], "effect", column="town").content


def test_a_wrong_column_is_refused_with_the_choices(client, model):
    route = f"/models/{model['id']}/plots"
    assert "'area', 'town', 'luck'" in problem_detail(
        client.get(f"{route}/effect.svg?column=no"), 422, "invalid_setting"
    )
    assert "Remove it" in problem_detail(client.get(f"{route}/importance.svg?column=area"), 422, "invalid_setting")


@pytest.mark.slow
def test_effects_on_a_wide_table_are_bounded_and_its_importances_are_not_listed(client):
    rows = RANDOM.integers(9, size=(100, 4000))
    wide = train(client, {"features": rows, "labels": [0, 1] * 50, "kernel": "rbf"})
    assert len(wide["importances"]) == 1000
    assert next(one for one in client.get("/models").json()["items"] if one["id"] == wide["id"])["importances"] is None
    question = {"model_id": wide["id"], "features": np.tile(rows, (40, 1)), "include": ["column_effects"]}
    assert "rows at a time" in problem_detail(post(client, "/predict", question), 413, "too_much_work")


@pytest.mark.slow
def test_the_command_gives_effects(client, model, tmp_path):
    (tmp_path / "homes.svm").write_bytes(client.get(f"/models/{model['id']}/file").content)
    command = [SVM, "predict", tmp_path / "homes.svm", "-", "--include", "column_effects"]
    done = subprocess.run(command, input="area,town,luck\n50,Cork,0\n", capture_output=True, text=True, check=True)
    (line,) = csv.DictReader(io.StringIO(done.stdout))
    assert total(orjson.loads(line["column_effects"])) == pytest.approx(float(line["prediction"]))
