"""What a server answers about a model of very many classes, or of no support vectors."""

import pytest

from tests.integration.helpers import blobs, predict, problem_detail, train
from tests.svm_core.test_many_classes import clusters


@pytest.mark.slow
def test_a_thousand_classes_get_small_answers(client):
    rows, labels = clusters(1000)
    model = train(client, {"features": rows, "labels": labels, "task": "classification"})
    path = f"/models/{model['id']}"

    page = client.get(f"{path}/support-vectors", params={"limit": 1000})

    assert (model["n_machines"], len(model["machines"])) == (499_500, 100)
    assert len(client.get(path).content) < 50_000
    assert len(page.content) < 4e6
    items, following = page.json()["items"], client.get(f"{path}/support-vectors?limit=1&cursor={page.json()['next']}")
    assert following.json()["items"][0]["row"] == items[-1]["row"] + 1
    assert len(items[0]["against"]) == len(items[0]["alpha"])
    assert len(predict(client, model["id"], rows[:3])["predictions"]) == 3
    client.delete(path)


def test_a_model_without_support_vectors_says_why_it_lists_and_draws_none(client):
    rows, labels = blobs(200)
    model = train(client, {"features": rows, "labels": labels, "support_vectors": False})
    path = f"/models/{model['id']}"
    assert "support_vectors false" in problem_detail(client.get(f"{path}/support-vectors"), 409, "no_support_vectors")
    assert "support_vectors false" in problem_detail(client.get(f"{path}/plots/boundary.svg"), 404, "plot_not_found")
    assert predict(client, model["id"], [[3, 0, 0, 0], [0, 3, 0, 0]])["predictions"] == [0, 1]
