"""Robust scaling and a log target, from a posted table to every answer."""

import json

import numpy as np
import onnxruntime
import pytest
from sklearn.svm import SVR

from tests.integration.helpers import post, predict, problem_detail, train, train_file, upload
from tests.svm_core.test_robust_scaling import by_definition

RANDOM = np.random.default_rng(0)
AREA, AGE = RANDOM.lognormal(4, 1, 150).round(1), RANDOM.uniform(0, 90, 150).round(1)
PRICE = (AREA**0.8 * np.exp(RANDOM.normal(5, 0.2, 150) + (np.arange(150) % 5 == 0))).round()
AGE[::5] = np.nan
ROWS = [{"area": area, "age": None if np.isnan(age) else age} for area, age in zip(AREA, AGE, strict=True)]
CSV = "area,age,price\n" + "".join(
    f"{a},{b},{c}\n".replace("nan", "") for a, b, c in zip(AREA, AGE, PRICE, strict=True)
)
SETTINGS = {"task": "regression", "kernel": "linear", "scale": "robust", "target_scale": "log"}


@pytest.fixture(scope="module")
def model(server):
    return train_file(server.client, CSV, target="price", **SETTINGS)


def test_it_predicts_as_an_svr_of_ranks_and_logarithms_does(client, model):
    matrix, logs = np.column_stack([by_definition(AREA), by_definition(AGE), np.isnan(AGE)]), np.log(PRICE)
    expected = np.exp(SVR(kernel="linear", C=logs.std(), epsilon=0.1 * logs.std()).fit(matrix, logs).predict(matrix))
    expected *= PRICE.mean() / expected.mean()
    assert predict(client, model["id"], ROWS)["predictions"] == pytest.approx(expected, rel=0.03)


def test_its_params_train_the_same_model_from_json(client, model):
    again = train(client, model["params"] | {"target": None, "features": ROWS, "labels": PRICE})
    assert (again["b"], again["target_factor"]) == (model["b"], model["target_factor"])


def test_it_has_no_w_but_explains_by_columns_and_gaps(client, model):
    assert model["w"] is None
    assert [one["feature"] for one in model["top_features"][0]] == ["age: empty", "area", "age"]
    typical = {"area": np.median(AREA), "age": None}
    answer = predict(client, model["id"], [typical], include=["explanations", "decision_values"])
    [reason], [value] = answer["explanations"][0]["contributions"], answer["decision_values"]
    assert (reason["feature"], reason["contribution"]) == ("age: empty", pytest.approx(1, abs=0.15))
    assert answer["predictions"] == pytest.approx([model["target_factor"] * np.exp(value)])


def test_odd_cells_earn_their_warnings(client, model):
    rows = [{"area": 1e7, "age": 30}, {"area": 50, "age": -9999}, {"area": 50, "age": None}]
    answer = predict(client, model["id"], rows)
    found = {(warning["code"], warning["column"]) for warning in answer["warnings"]}
    assert found == {("out_of_range", "area"), ("sentinel", "age"), ("empty_cells", "age")}
    assert answer["predictions"][1] == answer["predictions"][2]


def test_exports_and_v2_agree_with_it(client, model):
    expected, cells = predict(client, model["id"], ROWS)["predictions"], np.column_stack([AREA, AGE])
    exported = client.get(f"/models/{model['id']}/file", params={"format": "onnx"}).content
    assert onnxruntime.InferenceSession(exported).run(None, {"features": cells})[0] == pytest.approx(expected)
    tensor = {"name": "features", "shape": [4, 2], "datatype": "FP64", "data": cells[1:5].ravel()}
    answer = post(client, f"/v2/models/{model['id']}/infer", {"inputs": [tensor]}).json()
    assert answer["outputs"][0]["data"] == pytest.approx(expected[1:5])
    refusal = client.get(f"/models/{model['id']}/file", params={"format": "libsvm"})
    assert "train it with scale 'standard' and target_scale 'linear'" in refusal.json()["detail"]


def test_a_price_of_zero_is_refused_with_its_place(client, stores_nothing):
    response = upload(client, "/train", CSV + "20,3,0\n", target="price", **SETTINGS)
    assert "0 in row 150 (line 152), column 'price'" in problem_detail(response, 422, "invalid_data")


@pytest.mark.parametrize(
    "given",
    [{"column_weights": {"area": 2.0, "age": 0.0}}, {"column_weights": "equal", "additive": False, "regions": 1}],
)
def test_a_form_and_a_query_take_the_kernels_settings(client, given):
    settings = {"target": "price", "task": "regression", "kernel": "rbf"} | given
    query = {name: value if isinstance(value, str) else json.dumps(value) for name, value in settings.items()}
    by_query = client.post("/train", params=query, content=CSV, headers={"content-type": "text/csv"}).json()
    for trained in by_query, train_file(client, CSV, **settings):
        assert {name: trained["params"][name] for name in given} == given
