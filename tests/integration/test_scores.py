"""Scores that only some rows allow, through the server."""

import numpy as np
import pytest

from tests.integration.helpers import blobs, post, train


def test_a_novelty_model_is_scored_on_labelled_rows_or_says_how_to_label_them(client):
    normal = np.random.default_rng(0).normal(size=(100, 2))
    rows, labels = np.r_[normal[:20] / 2, normal[:5] + 9], [1] * 20 + [-1] * 5
    labelled = {"features": rows, "labels": labels}
    model = train(client, {"features": normal, "task": "novelty", "validation": labelled})
    path = f"/models/{model['id']}/evaluate"

    def sent_as_file(column, normal, novel):
        lines = [f"{x},{z},{normal if label > 0 else novel}" for (x, z), label in zip(rows, labels, strict=True)]
        return client.post(path, params={"target": column}, content="\n".join([f"x,z,{column}", *lines]))

    scores = post(client, path, labelled).json()
    assert (scores["auc"], scores["recall"], scores["per_class"]["-1"]["support"]) == (1, 1, 5)
    assert model["metrics"]["validation"] == scores == sent_as_file("is_anomaly", "FALSE", "TRUE").json()
    assert sent_as_file("kind", "Normal", "attack").json() == scores
    assert "-1 (novel)" in sent_as_file("label", 0, 1).json()["detail"]
    assert client.get(f"/console/models/{model['id']}").status_code == 200


@pytest.mark.slow
def test_a_class_of_one_row_has_no_curve(client):
    rows, labels = blobs(100)
    model = train(
        client, {"features": rows, "labels": ["willow", *np.array(["ash", "elm"])[labels[1:]].tolist()], "cv": 5}
    )
    assert model["metrics"]["validation"]["auc"] > 0.85
    for plot in ("roc", "precision-recall"):
        drawn = client.get(f"/models/{model['id']}/plots/{plot}.svg")
        assert ("elm" in drawn.text, "willow" in drawn.text) == (True, False)
