import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.helpers import FRUIT, TINY, everything_stored, problem_detail, stored_files
from tests.integration.server import eventually

pytestmark = pytest.mark.back_ends("postgres+s3")

PATIENT = TINY | {"wait": 200}


def keyed(client, key, **request):
    return client.post("/train", headers={"Idempotency-Key": key}, **request)


def test_a_retry_returns_the_same_model_however_it_is_spelled(server, client):
    first = keyed(client, "spelled", json=PATIENT)
    eventually(lambda: not any(stored_files(server, f"uploads/{first.json()['id']}*")))
    stored = everything_stored(server)

    again = keyed(client, "spelled", content=json.dumps(dict(reversed(TINY.items())), indent=2))

    assert (again.status_code, again.json(), again.headers["location"]) == (
        201,
        first.json(),
        first.headers["location"],
    )
    other = keyed(client, "spelled", json=PATIENT | {"C": 2})
    assert first.json()["id"] in problem_detail(other, 422, "idempotency_key_reused")
    assert everything_stored(server) == stored
    assert keyed(client, "another", json=PATIENT).json()["id"] != first.json()["id"]


def test_a_form_is_known_by_its_content_whatever_its_boundary(client):
    def send(content, **fields):
        return keyed(client, "form", files={"file": content}, data={"target": "fruit", "wait": "200"} | fields)

    first, again = send(FRUIT), send(FRUIT)

    assert first.request.headers["content-type"] != again.request.headers["content-type"]
    assert (again.status_code, again.json()) == (201, first.json())
    assert keyed(client, "form", content=FRUIT, params={"target": "fruit"}).json() == first.json()
    problem_detail(send(FRUIT + FRUIT.splitlines(keepends=True)[-1]), 422, "idempotency_key_reused")
    problem_detail(send(FRUIT, C="2"), 422, "idempotency_key_reused")


def test_retries_at_the_same_moment_make_one_model(server, client):
    request = PATIENT | {"tags": {"raced": ""}}
    with ThreadPoolExecutor(8) as threads:
        responses = list(threads.map(lambda _: keyed(client, "raced", json=request), range(8)))

    [model] = client.get("/models", params={"tag": "raced"}).json()["items"]
    assert {(response.status_code, response.json()["id"]) for response in responses} == {(201, model["id"])}
    eventually(lambda: not any(stored_files(server, "uploads/*")), timeout=10)


def test_retries_of_a_training_that_fails_all_learn_why(client):
    overlapping = PATIENT | {"labels": ["a", "b", "a", "b"], "features": [[0], [1], [2], [3]], "C": "inf"}
    with ThreadPoolExecutor(4) as threads:
        responses = list(threads.map(lambda _: keyed(client, "doomed", json=overlapping), range(4)))
    assert len({(response.status_code, response.text) for response in responses}) == 1
    assert responses[0].status_code == 422


def test_a_key_is_free_after_a_refusal_and_after_its_model_is_deleted(client):
    problem_detail(keyed(client, "freed", json=PATIENT | {"C": -1}), 422, "invalid_setting")
    client.delete(f"/models/{keyed(client, 'freed', json=PATIENT).json()['id']}")
    assert keyed(client, "freed", json=PATIENT | {"C": 2}).status_code == 201
