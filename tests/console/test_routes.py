"""The routes behind the console, and its pages as HTML."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from svm_core.data.json_rows import table_from_rows
from svm_core.formats import native
from svm_core.params import TrainingSettings
from tests.integration.helpers import EXAMPLES, TINY, endless_job, everything_stored, problem_detail, submit, train

POINTS, SIDES = make_moons(40, noise=0.2, random_state=0)
SCENE = {"features": POINTS.tolist(), "labels": ["AB"[side] for side in SIDES], "C": 3, "gamma": 0.7}
PROBES = np.random.default_rng(0).uniform(-2.9, 2.9, (400, 2))


def preview(client, content):
    return client.post("/preview", files={"file": ("data", content)})


def assert_contours_match(drawing, values):
    for level, rings in zip((-1, 0, 1), drawing["contours"], strict=True):
        inside = sum((Polygon(ring).contains_points(PROBES) for ring in rings), np.zeros(len(PROBES))) % 2 == 1
        clear = np.abs(values - level) > 0.05
        assert (inside == (values > level))[clear].all()


def test_a_preview_has_the_types_that_training_finds_and_stores_nothing(server, client):
    content, before = (EXAMPLES / "fruit.csv").read_bytes(), everything_stored(server)
    seen = preview(client, content).json()
    assert everything_stored(server) == before

    model = client.post("/train", files={"file": content}, data={"target": seen["target"], "wait": 200}).json()
    assert (seen["target"], seen["task"], seen["n_rows"]) == ("fruit", "classification", model["n_rows"])
    assert [one["type"] for one in seen["columns"][:-1]] == [one["type"] for one in model["columns"]]


def test_a_preview_guesses_regression_counts_empty_cells_and_knows_files_with_their_own_labels(client):
    seen = preview(client, "size,price\n" + "".join(f"{n % 3 or ''},{n * 1.5}\n" for n in range(30))).json()
    assert (seen["target"], seen["task"]) == ("price", "regression")
    assert [seen["columns"][0][fact] for fact in ("examples", "n_distinct", "n_empty")] == [["1", "2"], 2, 10]

    wide = preview(client, "1 1:0.5 900:1\n-1 2:1\n").json()
    assert (wide["target"], wide["n_columns"], len(wide["columns"])) == (None, 900, 200)
    assert "file" in problem_detail(client.post("/preview", json={}), 400, "invalid_form")


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_the_playground_draws_what_libsvm_finds(server, client, kernel):
    before = everything_stored(server)
    drawing = client.post("/playground", json=SCENE | {"kernel": kernel, "degree": 2, "coef0": 1}).json()
    oracle = SVC(kernel=kernel, C=3, gamma=0.7, degree=2, coef0=1, tol=1e-8).fit(POINTS, SIDES)

    assert_contours_match(drawing, oracle.decision_function(PROBES))
    assert drawing["n_wrong"] == (oracle.predict(POINTS) != SIDES).sum()
    assert everything_stored(server) == before


@pytest.mark.parametrize(("kernel", "step"), [("linear", 1), ("linear", 9), ("rbf", 9), ("rbf", 10**6)])
def test_a_step_shows_the_boundary_and_the_objective_of_its_own_alphas(client, kernel, step):
    drawing = client.post("/playground", json=SCENE | {"kernel": kernel, "step": step}).json()
    beta = np.array(drawing["alphas"]) * (2 * SIDES - 1)
    K, across = (pairwise_kernels(rows, POINTS, kernel, filter_params=True, gamma=0.7) for rows in (POINTS, PROBES))

    assert drawing["step"]["step"] + 1 == min(step, drawing["n_steps"])
    assert drawing["objective"] == pytest.approx(np.abs(beta).sum() - beta @ K @ beta / 2)
    assert drawing["objectives"] == sorted(drawing["objectives"])
    assert_contours_match(drawing, across @ beta + drawing["b"])


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"features": [[0, 0]] * 301}, "invalid_setting"),
        ({"features": [[0, 0], [0, 4]]}, "invalid_setting"),
        ({"C": 1e9}, "invalid_setting"),
        ({"labels": ["A"] * 40}, "invalid_data"),
        ({"labels": ["A", "B"]}, "invalid_data"),
    ],
)
def test_the_playground_refuses_what_is_past_its_limits(client, change, code):
    assert problem_detail(client.post("/playground", json=SCENE | change), 422, code)


@pytest.mark.slow
def test_the_playground_gives_up_on_a_scene_that_takes_too_long(client):
    noise = {"features": PROBES[:300].tolist(), "labels": ["A", "B"] * 150}
    scene = noise | {"kernel": "poly", "C": 1000, "gamma": 10, "coef0": 1, "step": 1}
    assert "Lower C" in problem_detail(client.post("/playground", json=scene), 422, "time_limit_reached")


def test_events_last_until_training_ends_and_the_playground_answers_meanwhile(client):
    model_id = submit(client, endless_job())
    with client.stream("GET", f"/models/{model_id}/events") as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        states = (json.loads(line.removeprefix("data: ")) for line in response.iter_lines() if "data:" in line)
        assert next(state for state in states if state["status"] != "queued")["status"] == "training"
        assert client.post("/playground", json=SCENE).status_code == 200
        assert "Cancel" in client.get(f"/console/models/{model_id}").text
        client.delete(f"/models/{model_id}")
        *_, last = states
    assert (last["status"], last["error"]["code"]) == ("failed", "model_not_found")
    assert problem_detail(client.get(f"/models/{model_id}/events"), 404, "model_not_found")
    assert client.get(f"/console/models/{model_id}").status_code == 404


def test_a_ready_model_has_one_event_and_a_file_that_predicts(client):
    model = train(client, TINY)
    event = json.loads(client.get(f"/models/{model['id']}/events").text.splitlines()[0].removeprefix("data: "))
    assert event == {"id": model["id"], "status": "ready", "progress": 1, "error": None}

    loaded = native.loads(client.get(f"/models/{model['id']}/file?format=native").content)
    assert loaded.predict(table_from_rows(TINY["features"]))["predictions"] == TINY["labels"]
    assert "native" in problem_detail(client.get(f"/models/{model['id']}/file?format=pickle"), 422, "invalid_setting")


@pytest.mark.parametrize(
    ("request_", "cells"),
    [
        (TINY | {"probability": True}, ["1", ""]),
        ({"features": POINTS.tolist(), "labels": POINTS[:, 0].tolist(), "task": "regression", "cv": 2}, ["1", "2"]),
        ({"features": POINTS.tolist(), "task": "novelty", "cv": 2}, ["1", "2"]),
        ({"features": ["good fine day", "bad awful day"] * 2, "labels": [True, False] * 2}, ["a fine one"]),
        ({"features": [[1], [1]], "labels": [2, 2], "task": "regression"}, ["1"]),
    ],
)
def test_every_kind_of_model_has_a_page_and_an_answer(client, request_, cells):
    path = f"/console/models/{train(client, request_)['id']}"
    assert client.get(path).text.count('<label for="cell-') == len(cells)
    assert 'class="prediction"' in client.post(f"{path}/answer", json={"cells": cells, "address": "x"}).text
    assert path[1:] in client.get("/console/models").text


def test_the_form_starts_with_a_row_that_has_no_empty_cells(client):
    rows = [[None, 7], [11, 8], [12, 7], [13, 9]]
    model = train(client, {"features": rows, "labels": list("abab"), "C": 0.01})
    page = client.get(f"/console/models/{model['id']}").text
    assert model["n_support"] == len(rows)
    assert re.findall(r'<input id="cell-\d" value="(.*?)"', page) == ["11", "8"]


@pytest.mark.parametrize("apart", [False, True])
def test_a_searchs_score_is_called_optimistic_unless_other_rows_gave_it(client, apart):
    lines = [f"{x},{y},{label}\n" for (x, y), label in zip(POINTS, SCENE["labels"], strict=True)]
    files = {"file": "".join(lines).encode()} | ({"validation": "".join(lines[:7]).encode()} if apart else {})
    model = client.post("/train", files=files, data={"search": '{"C": [0.1, 1]}', "cv": 3, "wait": 200}).json()
    assert model["status"] == "ready"
    assert ("a little optimistic" in client.get(f"/console/models/{model['id']}").text) != apart


def test_pages_have_a_strict_policy_and_links_that_work_under_any_prefix(client):
    for path in "/", "/console/models", "/console/playground", f"/console/models/{train(client, TINY)['id']}":
        response = client.get(path)
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert "unsafe" not in response.headers["content-security-policy"]
        for link in re.findall(r'(?:href|src|srcset)="([^"]*)"', response.text):
            assert urljoin(f"/prefix{path}", link).startswith("/prefix/")
    assert client.get("/console/static/..%2Froutes.py").status_code == 404


def test_the_training_form_offers_every_setting(client):
    columns = client.post("/console/columns", files={"file": (EXAMPLES / "fruit.csv").read_bytes()})
    offered = set(re.findall(r' name="(\w+)"', client.get("/").text + columns.text))
    assert TrainingSettings.model_fields.keys() - offered == {"types", "ignore"}  # The table of columns sets these.


def test_the_manuals_commands_work(server):
    manual = Path(__file__).parents[2] / "docs" / "console.md"
    for command in re.findall(r"```sh\n(.*?)\n```", text := manual.read_text(), re.DOTALL):
        command = command.replace("localhost:8000", server.url) + " --fail --noproxy '*'"
        answer = json.loads(subprocess.check_output(command, shell=True, cwd=EXAMPLES.parent))
        assert answer.keys() <= set(re.findall(r"`(\w+)`", text))
