"""What a request may cost the server: where its work is done, when it stops, and the limits on its answer."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import orjson
import psutil
import pytest

from tests.integration.helpers import (
    FRUIT,
    TINY,
    ask,
    blobs,
    children,
    forks,
    post,
    predict,
    problem_detail,
    signal_children,
    train,
    trainers,
    upload,
)
from tests.integration.server import eventually, serve

RANDOM = np.random.default_rng(0)
SCATTERED = [{f"k{key}": 1 for key in RANDOM.choice(10_000, 10)} for _ in range(850)]
FEW_SCATTERED = [{f"k{row}": 1} for row in range(600)]
NESTED = [{"within": {f"k{row}_{key}": 1 for key in range(3)}} for row in range(100)]
WIDE_STRINGS = [[letter] * 15_000 for letter in "ab" * 5]
WIDE_WITH_A_NULL = [[1] * 14_999 + [None]] * 10


@pytest.fixture(scope="module")
def noise(server):
    """A model of more than 1,000 support vectors."""
    return train(server.client, {"features": RANDOM.normal(size=(1500, 4)), "labels": RANDOM.integers(2, size=1500)})


@contextmanager
def stopped(pids):
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@contextmanager
def sent(server, method, path, body=b""):
    """A request whose client waits until the block ends."""
    address = server.client.base_url.host, server.client.base_url.port
    with socket.create_connection(address) as connection:
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        yield


def n_departures(server):
    return server.log.read_text().count('"client_gone"')


def wordy(n_rows):
    words = np.array(["".join(RANDOM.choice(list("abcdefghijklmnop"), 7)) for _ in range(5000)])
    return [" ".join(row) for row in words[RANDOM.integers(5000, size=(n_rows, 20))].tolist()]


@pytest.mark.slow
def test_no_costly_request_is_worked_on_by_the_serving_process_and_only_training_outlasts_its_client(tmp_path):
    """With every child stopped, a request is answered only if the serving process does its work."""
    with serve(tmp_path) as server:
        client = server.client
        model_id = train(client, TINY)["id"]
        client.get(f"/models/{model_id}/plots/boundary.svg").raise_for_status()
        requests = [
            ("GET", f"/models/{model_id}/plots/boundary.svg", b""),
            ("GET", f"/models/{model_id}/file?format=onnx", b""),
            ("POST", "/preview?header=true", FRUIT),
            ("POST", "/console/columns?header=true", FRUIT),
            ("POST", f"/v2/models/{model_id}/infer", orjson.dumps({"inputs": [{}] * 300_000})),
        ]
        trainings = [("POST", "/train?target=fruit", FRUIT * 2000)]
        for rows in SCATTERED, FEW_SCATTERED, NESTED, WIDE_STRINGS, WIDE_WITH_A_NULL:
            labelled = {"features": rows, "labels": ["a", "b"] * (len(rows) // 2)}
            trainings.append(("POST", "/train", orjson.dumps(labelled)))
            requests += [
                ("POST", f"/models/{model_id}/evaluate", orjson.dumps(labelled)),
                ("POST", "/predict", orjson.dumps({"model_id": model_id, "features": rows})),
            ]
        explained = {"model_id": model_id, "features": [[0, 1]] * 5000, "include": ["explanations"]}
        requests += [("POST", "/predict", orjson.dumps(explained))] * 8
        before = children(server)

        with stopped(before), ExitStack() as clients:
            for request in requests + trainings:
                clients.enter_context(sent(server, *request))
            for _ in range(50):
                signal_children(server, signal.SIGSTOP)
                assert client.get("/health/ready").status_code == 200
                assert predict(client, model_id, [[0, 0]])["predictions"] == ["a"]
            assert not n_departures(server)
            assert [model["id"] for model in client.get("/models").json()["items"]] == [model_id]
            clients.close()
            eventually(lambda: n_departures(server) == len(requests), timeout=30)
            eventually(lambda: before - children(server), timeout=30)
            signal_children(server, signal.SIGCONT)

        # A disconnect never cancels training, even while its rows are being checked.
        eventually(lambda: len(client.get("/models").json()["items"]) == 1 + len(trainings), timeout=100)
        assert ask(client, {"id": model_id}, b"0,0\n")["predictions"] == ["a"]
        assert "Traceback" not in server.log.read_text()


@pytest.mark.slow
def test_a_small_file_does_not_wait_for_large_ones(tmp_path):
    with serve(tmp_path) as server:
        model = train(server.client, TINY)
        large = b"0.5,1.5\n" * 20_000
        ask(server.client, model, large)
        [reader] = forks(server) - trainers(server)
        with ThreadPoolExecutor() as threads, stopped([reader]):
            held = threads.submit(ask, server.client, model, large)
            eventually(lambda: len(large) in [file.stat().st_size for file in server.data_dir.glob("uploads/*/file")])
            server.client.get("/health/live")

            assert ask(server.client, model, b"4,0\n")["predictions"] == ["b"]
            assert not held.done()
        assert len(held.result()["predictions"]) == 20_000


def test_an_answer_past_the_limit_is_refused_by_name(client, noise):
    question = {"model_id": noise["id"], "features": np.zeros((5000, 4)), "include": ["explanations"], "top": 1000}

    detail = problem_detail(post(client, "/predict", question), 413, "answer_too_large")

    assert "268,435,456 bytes" in detail
    assert "SVM_MAX_ANSWER_BYTES" in detail


def test_an_answer_from_a_child_is_that_of_its_rows_asked_one_by_one(client, noise):
    rows, options = RANDOM.normal(size=(300, 4)), {"include": ["explanations", "decision_values"], "top": 3}

    together = predict(client, noise["id"], rows, **options)

    assert list(together) == list(predict(client, noise["id"], rows[:1], **options))
    for row in 0, 150, 299:
        alone = predict(client, noise["id"], rows[row : row + 1], **options)
        assert together["predictions"][row] == alone["predictions"][0]
        assert together["decision_values"][row] == pytest.approx(alone["decision_values"][0], abs=1e-8)
        assert together["explanations"][row]["rest"] == pytest.approx(alone["explanations"][0]["rest"], abs=1e-8)


def test_a_child_follows_an_alias_and_knows_of_a_deletion(client):
    first = train(client, TINY | {"alias": "followed"})
    assert ask(client, {"id": "followed"}, b"0,0\n")["predictions"] == ["a"]
    train(client, TINY | {"alias": "followed", "labels": ["b", "b", "a", "a"]})
    assert ask(client, {"id": "followed"}, b"0,0\n")["predictions"] == ["b"]

    client.delete(f"/models/{first['id']}")

    problem_detail(upload(client, "/predict", b"0,0\n", model_id=first["id"]), 404, "model_not_found")
    client.delete("/aliases/followed")


@pytest.mark.parametrize(
    ("setting", "limit"), [({"include": ["explanations"] * 101}, "100"), ({"keep": ["x0"] * 100_001}, "100000")]
)
def test_a_long_list_is_refused_with_its_limit(client, noise, setting, limit):
    response = post(client, "/predict", {"model_id": noise["id"], "features": [[0, 0, 0, 0]], **setting})
    assert f"at most {limit} items" in problem_detail(response, 422, "invalid_setting")


def test_a_query_of_too_many_fields_is_refused(client, noise):
    query = "&".join(f"a{number}=" for number in range(1001))
    response = client.get(f"/models/{noise['id']}/plots/roc.svg?{query}")
    assert "limit of 1,000 fields" in problem_detail(response, 422, "invalid_setting")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_large_jobs_fit_a_small_cap_on_memory_and_the_server_stays_small(tmp_path):
    """Done whole, each of these takes over 400 MB."""
    limits = {"SVM_MAX_REQUEST_MEMORY_BYTES": str(250 * 2**20), "SVM_MAX_ANSWER_BYTES": str(80 * 2**20)}
    with serve(tmp_path, env=limits) as server:
        client = server.client
        texts = train(client, {"features": [{"text": text} for text in wordy(200)], "labels": [0, 1] * 100})
        rows, labels = blobs(1500)
        kernel = train(client, {"features": rows, "labels": RANDOM.permutation(labels)})
        many = {"features": RANDOM.normal(size=(2000, 4)), "labels": [f"c{row % 1000}" for row in range(2000)]}
        classes = train(client, many | {"multiclass": "ovr", "kernel": "linear"})
        wide = train(client, {"features": RANDOM.normal(size=(20, 5000)), "labels": [0, 1] * 10, "scale": "standard"})
        before = psutil.Process(server.process.pid).memory_info().rss

        assert len(ask(client, texts, "\n".join(["text", *wordy(30_000)]).encode())["predictions"]) == 30_000
        assert len(predict(client, classes["id"], np.zeros((50_000, 4)))["predictions"]) == 50_000
        assert len(ask(client, wide, b"1 1:1\n" * 10_000)["predictions"]) == 10_000
        explained = predict(client, kernel["id"], rows[:1200], include=["explanations"], top=1000)
        assert {len(one["contributions"]) for one in explained["explanations"]} == {1000}

        assert psutil.Process(server.process.pid).memory_info().rss - before < 150 * 2**20
        scores = {"model_id": classes["id"], "features": np.zeros((5000, 4)), "include": ["decision_values"]}
        problem_detail(post(client, "/predict", scores), 413, "answer_too_large")
        exam = {"features": np.zeros((50_001, 4)), "labels": ["c1"] * 50_001}
        assert "50,000,000" in problem_detail(
            post(client, f"/models/{classes['id']}/evaluate", exam), 413, "too_much_work"
        )
