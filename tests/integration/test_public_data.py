"""Whole public data sets, posted as JSON, reach LIBSVM's test accuracy."""

import json

import numpy as np
import pytest

from tests.integration.helpers import predict, train
from tests.integration.server import serve

pytestmark = pytest.mark.slow

ACCURACY = {"a9a": 0.8504, "letter": 0.9772}  # On the first 10,000 test rows.


def load_case(shared_data, name):
    [case] = (c for c in json.loads((shared_data.parent / "cases.json").read_text())["rbf"] if c["name"] == name)
    with np.load(shared_data / "bench" / f"{case['data']}.npz") as data:
        rows, test_rows = data["X_train"].astype(float), data["X_test"][:10_000].astype(float)
        labels, test_labels = data["y_train"], data["y_test"][:10_000]
    if case.get("scale") == "pm1":
        low, span = rows.min(axis=0), np.ptp(rows, axis=0)
        rows, test_rows = (2 * (part - low) / span - 1 for part in (rows, test_rows))
    request = {"features": rows.tolist(), "labels": labels.tolist(), "C": case["C"], "gamma": case["gamma"]}
    return request | {"scale": "none"}, test_rows.tolist(), test_labels


@pytest.mark.parametrize("name", ACCURACY)
def test_accuracy_before_and_after_a_restart(shared_data, tmp_path, name):
    request, test_rows, test_labels = load_case(shared_data, name)

    with serve(tmp_path) as server:
        model = train(server.client, request)
        before = predict(server.client, model["id"], test_rows, include=["decision_values"])
    with serve(tmp_path) as server:
        after = predict(server.client, model["id"], test_rows, include=["decision_values"])

    assert model["fit"]["kkt_gap"] <= 1e-3
    assert np.mean(before["predictions"] == test_labels) == pytest.approx(ACCURACY[name], abs=5e-4)
    assert after == before
