import stat

import pytest

from tests.integration.helpers import TINY, blobs, overwrite, post, predict, problem_detail, stored_files, train

pytestmark = pytest.mark.back_ends("postgres+s3")


def pages(client, path, **query):
    page = client.get(path, params=query).json()
    yield page["items"]
    while page["next"] is not None:
        page = client.get(path, params=query | {"cursor": page["next"]}).json()
        yield page["items"]


def test_models_are_listed_newest_first_in_pages(client):
    made = [train(client, TINY | {"tags": {"paged": number}}) for number in range(5)][::-1]
    assert list(pages(client, "/models", tag="paged", limit=2)) == [made[:2], made[2:4], made[4:]]


def test_models_are_filtered_by_tag_and_status(client):
    hostile = "x' OR '1'='1 %_:猫"
    first = train(client, TINY | {"tags": {"team": hostile, "live": True}})
    second = train(client, TINY | {"tags": {"team": "ads", "live": True, "run": 3}})

    def found(**query):
        return client.get("/models", params=query).json()["items"]

    assert second["tags"] == {"team": "ads", "live": True, "run": 3}
    assert found(tag="team") == found(tag="live:true", status="ready") == [second, first]
    assert found(tag=f"team:{hostile}") == [first]
    assert found(tag=["team", "run:3"]) == [second]
    assert found(tag="team:%") == found(tag="team", status="failed") == []


def test_any_text_may_be_a_tag_a_label_a_filter_or_a_name(client):
    long = "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(1000))  # It does not compress.
    tags = {"z": "a\0b", "nul\0": 2**62, "long": long, "a": 1e-300}
    model = train(client, TINY | {"labels": ["a\0", "a\0", "\\u0000", "\\u0000"], "tags": tags})

    assert list(model["tags"].items()) == list(tags.items())
    assert predict(client, model["id"], [[0, 0], [9, 0]])["predictions"] == ["a\0", "\\u0000"]
    for tag in ("z:a\0b", "nul\0", f"long:{long}"):
        assert client.get("/models", params={"tag": tag, "cursor": 2**62}).json()["items"] == [model]
    assert client.get("/models", params={"tag": "z:a\0c"}).json()["items"] == []
    problem_detail(client.get("/models/a%00"), 404, "model_not_found")
    problem_detail(post(client, "/predict", {"model_id": "a\0", "features": [[0, 0]]}), 404, "model_not_found")


def test_support_vectors_are_the_rows_that_were_sent(client):
    features, labels = blobs(80)
    model = train(client, {"features": features, "labels": labels, "scale": "standard"})

    paged = list(pages(client, f"/models/{model['id']}/support-vectors", limit=7))

    vectors = [vector for page in paged for vector in page]
    assert len(paged[0]) == 7
    assert [vector["row"] for vector in vectors] == model["support"]["rows"]
    assert [vector["alpha"][0] for vector in vectors] == model["support"]["alphas"]
    for vector in vectors:
        assert vector["vector"] == pytest.approx(features[vector["row"]])
        assert vector["label"] == labels[vector["row"]]
    beyond = client.get(f"/models/{model['id']}/support-vectors", params={"cursor": 10**6})
    assert beyond.json() == {"items": [], "next": None}


def test_a_deleted_model_is_gone_everywhere(server, client):
    before = stored_files(server)
    model_id = train(client, TINY | {"tags": {"doomed": ""}})["id"]
    predict(client, model_id, [[0, 0]])

    assert client.delete(f"/models/{model_id}").status_code == 204

    for response in (
        client.get(f"/models/{model_id}"),
        client.delete(f"/models/{model_id}"),
        client.get(f"/models/{model_id}/support-vectors"),
        post(client, "/predict", {"model_id": model_id, "features": [[0, 0]]}),
    ):
        assert model_id in problem_detail(response, 404, "model_not_found")
    assert client.get("/models", params={"tag": "doomed"}).json()["items"] == []
    assert stored_files(server) == before


@pytest.mark.parametrize("damage", [b"torn", None])
def test_a_damaged_model_file_is_named_and_can_be_deleted(server, client, damage):
    model_id = train(client, TINY)["id"]
    [file] = stored_files(server, f"{model_id}.*.svm")
    overwrite(server, file, damage)

    response = post(client, "/predict", {"model_id": model_id, "features": [[0, 0]]})

    assert file.name in problem_detail(response, 409, "model_damaged")
    assert client.delete(f"/models/{model_id}").status_code == 204


@pytest.mark.back_ends
def test_the_data_folder_is_private_to_its_owner(server):
    train(server.client, TINY)
    for path in (server.data_dir, *server.data_dir.iterdir(), *stored_files(server)):
        assert path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) == 0, path
