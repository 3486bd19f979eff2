import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np
import pytest

from tests.integration.helpers import (
    FRUIT,
    TINY,
    agrees,
    blobs,
    endless_job,
    overwrite,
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

pytestmark = pytest.mark.back_ends("postgres+s3")


def put(client, alias, model_id):
    response = client.put(f"/aliases/{alias}", json={"model_id": model_id})
    assert response.status_code == 200, response.text
    return response.json()


def target(client, alias):
    return client.get(f"/aliases/{alias}").json()["model_id"]


def saying(label):
    """A model that gives this label to [9, 0]."""
    return TINY | {"labels": ["a", "a", label, label]}


def test_an_alias_is_promoted_rolled_back_and_deleted(client):
    old, new = train(client, saying("old") | {"alias": "shop.v-1"}), train(client, saying("new"))
    assert (old["aliases"], new["aliases"]) == (["shop.v-1"], [])

    for model, label in ((old, "old"), (new, "new"), (old, "old")):
        alias = put(client, "shop.v-1", model["id"])
        answer = predict(client, "shop.v-1", [[9, 0]])
        assert (answer["model_id"], answer["predictions"]) == (model["id"], [label])

    assert alias == client.get("/aliases/shop.v-1").json()
    moves = [(move["model_id"], move["by"]) for move in alias["history"]]
    assert moves == [(old["id"], "put"), (new["id"], "put"), (old["id"], "train")]
    for name in (old["id"], "shop.v-1"):
        assert "shop.v-1" in problem_detail(client.delete(f"/models/{name}"), 409, "model_in_use")

    assert client.delete("/aliases/shop.v-1").status_code == 204
    problem_detail(post(client, "/predict", {"model_id": "shop.v-1", "features": [[9, 0]]}), 404, "model_not_found")
    problem_detail(client.get("/aliases/shop.v-1"), 404, "alias_not_found")
    problem_detail(client.delete("/aliases/shop.v-1"), 404, "alias_not_found")
    assert client.delete(f"/models/{old['id']}").status_code == 204


def test_an_alias_is_accepted_wherever_an_id_is(client):
    model = train(client, TINY | {"alias": "anywhere", "solver": "platt"})
    for path in ("", "/support-vectors", "/trace", "/plots", "/events", "/file"):
        by_alias, by_id = (client.get(f"/models/{name}{path}") for name in ("anywhere", model["id"]))
        assert (by_alias.status_code, by_alias.content) == (200, by_id.content), path
    rows = {"features": [[9, 0]], "labels": ["b"]}
    assert post(client, "/models/anywhere/evaluate", rows).json()["accuracy"] == 1
    assert upload(client, "/predict", b"9,0\n0,0\n", model_id="anywhere").json()["model_id"] == model["id"]
    assert put(client, "anywhere-too", "anywhere")["model_id"] == model["id"]
    assert client.get("/models/anywhere").json()["aliases"] == ["anywhere", "anywhere-too"]


def test_aliases_are_listed_by_name_in_pages(client):
    model_id = train(client, TINY)["id"]
    for name in ("zz_3", "zzZ1", "zza2", "zz-0"):
        put(client, name, model_id)
    first = client.get("/aliases", params={"cursor": "zz", "limit": 2}).json()
    second = client.get("/aliases", params={"cursor": first["next"]}).json()
    assert [one["alias"] for one in first["items"] + second["items"]] == ["zz-0", "zzZ1", "zz_3", "zza2"]
    assert second["next"] is None


@pytest.mark.parametrize("name", ["0" * 32, "A" * 32, ".hidden", "-f", "a b", "a%b", "é", "a\n", "a\0", "x" * 65])
def test_a_name_that_is_like_an_id_or_unsafe_in_a_path_is_refused(client, name):
    path = "/aliases/" + "".join(f"%{byte:02x}" for byte in name.encode())
    assert "1 to 64" in problem_detail(client.put(path, json={"model_id": "any"}), 422, "invalid_setting")
    assert "1 to 64" in problem_detail(post(client, "/train", TINY | {"alias": name}), 422, "invalid_setting")
    problem_detail(client.get(path), 404, "alias_not_found")


def test_an_alias_points_only_at_a_model_that_can_answer(server, client):
    damaged, unready = train(client, TINY)["id"], submit(client, endless_job())
    overwrite(server, *stored_files(server, f"{damaged}.*.svm"), b"torn")
    for body, status, code in (
        ({"model_id": unready}, 409, "model_not_ready"),
        ({"model_id": damaged}, 409, "model_damaged"),
        ({"model_id": "f" * 32}, 404, "model_not_found"),
        ({"model": damaged}, 422, "invalid_setting"),
        ([], 400, "invalid_json"),
    ):
        problem_detail(client.put("/aliases/never", json=body), status, code)
    problem_detail(client.get("/aliases/never"), 404, "alias_not_found")
    for model_id in (damaged, unready):
        client.delete(f"/models/{model_id}")


def test_min_score_keeps_a_bad_retrain_from_going_live(client):
    features, labels = blobs(120)
    gated = {"features": features, "cv": 3, "alias": "gated", "min_score": 0.8}
    good = train(client, gated | {"labels": labels})
    bad = train(client, gated | {"labels": np.random.default_rng(0).permutation(labels)})

    assert (good["aliases"], bad["aliases"], target(client, "gated")) == (["gated"], [], good["id"])
    [warning] = [one for one in bad["warnings"] if one["code"] == "min_score_not_met"]
    assert f"accuracy of {bad['metrics']['validation']['accuracy']}" in warning["detail"]
    assert not {"alias", "min_score"} & good["params"].keys()
    exactly = {"labels": labels, "min_score": good["metrics"]["validation"]["accuracy"]}
    assert train(client, gated | exactly)["aliases"] == ["gated"]


@pytest.mark.parametrize(("metric", "name", "better"), [("auto", "rmse", -1), ("mae", "mae", -1), ("r2", "r2", 1)])
def test_min_score_follows_the_direction_of_the_metric(client, metric, name, better):
    features, _ = blobs(60)
    request = {"features": features, "labels": features.sum(axis=1), "task": "regression", "cv": 2, "metric": metric}
    score = train(client, request)["metrics"]["validation"][name]
    assert train(client, request | {"alias": name, "min_score": score + better * 0.01})["aliases"] == []
    assert train(client, request | {"alias": name, "min_score": score - better * 0.01})["aliases"] == [name]


def test_a_form_takes_an_alias_and_a_search_gives_the_score(client):
    model = train_file(client, FRUIT, target="fruit", search={"C": [1, 2]}, alias="from-form", min_score=0.1)
    assert model["aliases"] == ["from-form"]


@pytest.mark.usefixtures("stores_nothing")
@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"alias": "a", "min_score": 0.9}, "Add 'cv'"),
        ({"cv": 2, "min_score": 0.9}, "Add 'alias'"),
        ({"cv": 2, "alias": "a", "min_score": 90}, "0.9, not 90"),
        ({"task": "novelty", "labels": None, "alias": "a", "min_score": 0.9}, "no score"),
    ],
)
def test_a_min_score_that_cannot_be_compared_is_refused(client, settings, remedy):
    request = {"features": TINY["features"], "labels": TINY["labels"]} | settings
    assert remedy in problem_detail(post(client, "/train", request), 422, "invalid_setting")


@pytest.mark.slow
def test_promoting_and_deleting_the_old_model_under_load_fails_no_request(tmp_path, storage):
    with ExitStack() as stack:
        # With no room in its cache, one of them loads a model just as the other deletes it.
        servers = [
            stack.enter_context(
                serve(storage.folder_for(tmp_path, size), storage=storage, env={"SVM_MODEL_CACHE_BYTES": size})
            )
            for size in ("0", "9999999")
        ]
        first = train(servers[0].client, saying("v0") | {"alias": "live"})["id"]
        other = train(servers[0].client, TINY)["id"]
        labels, done = {first: "v0"}, threading.Event()

        def ask(server, plots):
            answers = []
            with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
                while not done.is_set():
                    answers.append(predict(client, "live", [[9, 0]]))
                    predict(client, other, [[9, 0]])
                    path = "/models/live/plots/boundary.svg" if plots else "/models/live"
                    assert (response := client.get(path)).status_code == 200, response.text
            return answers

        with ThreadPoolExecutor(7) as threads:
            askers = [threads.submit(ask, servers[number % 2], number == 6) for number in range(7)]
            try:
                old = first
                for number in range(1, 25 if storage.database_url else 60):
                    here, there = servers[number % 2].client, servers[1 - number % 2].client
                    new = train(here, saying(f"v{number}") | ({"alias": "live"} if number % 3 else {}))["id"]
                    labels[new] = f"v{number}"
                    for model_id in (new, old, new):
                        put(here, "live", model_id)
                        assert predict(here, "live", [[9, 0]])["model_id"] == model_id
                        agrees(storage, lambda c=there, m=model_id: predict(c, "live", [[9, 0]])["model_id"] == m)
                    assert there.delete(f"/models/{old}").status_code == 204
                    old = new
            finally:
                done.set()

        answers = [answer for asker in askers for answer in asker.result()]
        assert all(answer["predictions"] == [labels[answer["model_id"]]] for answer in answers)
        assert len({answer["model_id"] for answer in answers}) > 20
        eventually(lambda: len(stored_files(servers[0], "*.svm")) == 2, timeout=10)
