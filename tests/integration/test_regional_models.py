"""A model with regions, from a posted table to every answer."""

import numpy as np
import onnxruntime
import pytest

from tests.integration.helpers import post, predict, train
from tests.svm_core.test_regions import waves

ROWS, LABELS = waves(400, 2)
INCLUDE = ["decision_values", "probabilities", "explanations", "column_effects"]


@pytest.fixture(scope="module")
def model(server):
    return train(server.client, {"features": ROWS, "labels": LABELS, "regions": 3, "probability": True, "cv": 2})


def test_it_is_certified_and_its_params_train_the_same_model(client, model):
    assert (model["params"]["regions"], model["params"]["kernel"]) == (3, "matern")
    assert model["fit"]["kkt_gap"] <= model["params"]["tol"]
    assert model["metrics"]["validation"]["accuracy"] > 0.9
    assert [one["column"] for one in model["importances"]] == [one["name"] for one in model["columns"]]
    again = train(client, model["params"] | {"features": ROWS, "labels": LABELS})
    assert again["fit"]["objective"] == model["fit"]["objective"]


def test_effects_exports_and_v2_agree_with_it(client, model):
    answer = predict(client, model["id"], ROWS[:20], include=INCLUDE)
    totals = [one["base"] + sum(one["effects"].values()) for one in answer["column_effects"]]
    assert totals == pytest.approx(answer["decision_values"])
    exported = client.get(f"/models/{model['id']}/file", params={"format": "onnx"}).content
    chances = onnxruntime.InferenceSession(exported).run(["probabilities"], {"features": ROWS[:20]})[0]
    assert chances == pytest.approx(np.array(answer["probabilities"]))
    tensor = {"name": "features", "shape": [20, 3], "datatype": "FP64", "data": ROWS[:20].ravel()}
    inferred = post(client, f"/v2/models/{model['id']}/infer", {"inputs": [tensor]}).json()
    assert inferred["outputs"][0]["data"] == answer["predictions"]


def test_a_page_names_the_regions_that_each_vector_supports(client, model):
    vectors = client.get(f"/models/{model['id']}/support-vectors", params={"limit": 400}).json()["items"]
    assert len({vector["row"] for vector in vectors}) == len(vectors) == model["n_support"]
    assert all(len(vector["regions"]) == len(vector["alpha"]) > 0 for vector in vectors)
    assert {region for vector in vectors for region in vector["regions"]} == {0, 1, 2}


@pytest.mark.slow
def test_every_plot_is_drawn(client, model):
    names = [plot["name"] for plot in client.get(f"/models/{model['id']}/plots").json()["items"]]
    assert {"boundary", "convergence", "effect"} <= set(names)
    for name in names:
        assert "<svg" in client.get(f"/models/{model['id']}/plots/{name}.svg").text
