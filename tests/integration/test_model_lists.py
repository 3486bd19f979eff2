"""Lists stay small whatever the models, and a model's own route gives all of it."""

import numpy as np
import pytest

from service.storage.catalogue.summaries import MOST_SUMMARY_BYTES
from svm_core.formats import native
from tests.integration.helpers import TINY, train, upload
from tests.integration.server import serve

pytestmark = [pytest.mark.slow, pytest.mark.back_ends("postgres+s3")]

RANDOM = np.random.default_rng(0)
LARGE = {
    "machines": {"features": RANDOM.normal(size=(180, 5)), "labels": [f"c{row // 3}" for row in range(180)]},
    "w": {"features": RANDOM.normal(size=(20, 900)), "labels": np.arange(20) % 2, "kernel": "linear"},
    "support": {"features": RANDOM.normal(size=(900, 2)), "labels": np.arange(900) % 2, "C": 1 / 3},
    "classes": TINY | {"labels": [letter * 9000 for letter in "aabb"]},
    "search.results": TINY | {"cv": 2, "search": {"C": np.linspace(1, 9, 200)}},
}


@pytest.fixture(scope="module")
def client(tmp_path_factory, new_storage, back_end):
    with serve(tmp_path_factory.mktemp("data"), storage=new_storage(back_end), env={"SVM_TRAINERS": "1"}) as server:
        yield server.client


@pytest.mark.parametrize("field", LARGE)
def test_a_large_model_is_listed_in_brief_and_shown_whole(client, field):
    trained = train(client, LARGE[field] | {"tags": {field: True}})
    file = client.get(f"/models/{trained['id']}/file").content
    summary = native.loads(file).summary.model_dump(mode="json")

    for whole in (trained, client.get(f"/models/{trained['id']}").json(), upload(client, "/models", file).json()):
        assert {name: whole[name] for name in summary} == summary
        assert "omitted" not in whole

    listing = client.get("/models", params={"tag": field})
    assert len(listing.content) < 1.25 * MOST_SUMMARY_BYTES
    [item] = listing.json()["items"]
    assert field in item["omitted"]
    cut = {path.partition(".")[0] for path in item.pop("omitted")}
    assert {name for name in trained if item[name] != trained[name]} == cut
    assert item["metrics"]["train"]["accuracy"] == trained["metrics"]["train"]["accuracy"]

    assert trained["id"] in client.get("/console/models").text
    assert "How good is it?" in client.get(f"/console/models/{trained['id']}").text


def test_an_ordinary_model_is_listed_whole(client):
    trained = train(client, TINY | {"tags": {"ordinary": True}})
    assert client.get("/models?tag=ordinary").json()["items"] == [trained]


def test_a_model_that_keeps_no_rows_has_its_page_and_its_form(client):
    page = client.get(f"/console/models/{train(client, TINY | {'support_vectors': False})['id']}")
    assert page.status_code == 200
    assert "Fill in a row" in page.text
    assert "which the model does not keep" in page.text
