"""Every formulation and kernel is trained, stored and served, and does its job on public data."""

import numpy as np
import pytest
from sklearn.metrics import r2_score
from sklearn.model_selection import StratifiedKFold

from tests.integration.helpers import predict, train
from tests.integration.server import serve
from tests.svm_core.helpers import FORMULATIONS, KERNELS, as_json, fit, problem, table

# Each formulation on numbers and on strings, then each kernel with probabilities.
SETTINGS = [settings | KERNELS[kernel] for settings in FORMULATIONS.values() for kernel in ("rbf", "spectrum")]
SETTINGS += [kernel | {"multiclass": "ovo", "probability": True} for kernel in KERNELS.values()]


def everything_served(client, model_id, settings):
    queries = problem(settings, seed=1)[0].tolist()
    include = ["decision_values", *["probabilities"] * ("probability" in settings)]
    answer = predict(client, model_id, queries, include=include)

    expected = fit(*problem(settings), scale="auto", **settings).predict(table(queries), include)
    for name in ("predictions", *include):
        np.testing.assert_allclose(answer[name], expected[name], atol=1e-9, err_msg=str(settings))
    vectors = client.get(f"/models/{model_id}/support-vectors").json()
    assert vectors["items"]
    return answer, vectors, client.get(f"/models/{model_id}").json()


@pytest.mark.slow
def test_every_kind_of_model_is_served_and_identical_after_a_restart(tmp_path):
    with serve(tmp_path) as server:
        models = {}
        for settings in SETTINGS:
            rows, labels = problem(settings)
            request = {"features": rows.tolist(), "labels": as_json(labels), "time_limit": 100}
            models[train(server.client, request | settings)["id"]] = settings
        before = [everything_served(server.client, *model) for model in models.items()]
    with serve(tmp_path) as server:
        assert [everything_served(server.client, *model) for model in models.items()] == before


def out_of_fold(client, rows, labels, n_folds, **settings):
    predictions = np.empty_like(labels)
    for kept, held in StratifiedKFold(n_folds, shuffle=True, random_state=0).split(rows, labels):
        request = {"features": rows[kept].tolist(), "labels": labels[kept].tolist(), "time_limit": 100}
        model = train(client, request | settings)
        predictions[held] = predict(client, model["id"], rows[held].tolist())["predictions"]
    return predictions


def test_the_spectrum_kernel_finds_promoters(client, shared_data):
    texts, labels = np.loadtxt(shared_data / "text" / "promoters.csv", str, delimiter=",", skiprows=1).T
    assert np.mean(out_of_fold(client, texts, labels, 10, kernel="spectrum", degree=5) == labels) >= 0.93


def test_house_prices_in_dollars_need_no_settings(client, shared_data):
    with np.load(shared_data / "bench" / "california_housing.npz") as data:
        request = {"features": data["X_train"].tolist(), "labels": data["y_train"].tolist()}
        model = train(client, request | {"task": "regression", "time_limit": 100})
        assert r2_score(data["y_test"], predict(client, model["id"], data["X_test"].tolist())["predictions"]) > 0.7
