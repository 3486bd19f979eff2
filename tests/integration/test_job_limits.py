"""A full queue, work that takes too much memory, the children's priority, and a full disk."""

import os
import socket
import subprocess
import sys

import numpy as np
import psutil
import pytest

from tests.integration.helpers import (
    FRUIT,
    TINY,
    blobs,
    children,
    endless_job,
    everything_stored,
    outcome,
    post,
    predict,
    problem_detail,
    stored_files,
    submit,
    train,
    trainers,
    until_training,
    upload,
)
from tests.integration.server import eventually, serve

pytestmark = [pytest.mark.slow, pytest.mark.back_ends("postgres+s3")]


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def fill(disk):
    with (disk / "filler").open("ab") as file, pytest.raises(OSError, match="No space left"):
        file.write(bytes(2**25))


def test_a_full_queue_refuses_a_job_before_its_body_but_not_a_retry(tmp_path, storage):
    with serve(tmp_path, storage=storage, env={"SVM_TRAINERS": "1", "SVM_MAX_QUEUED_JOBS": "1"}) as server:
        client, keyed = server.client, {"json": TINY | {"wait": 0}, "headers": {"Idempotency-Key": "last"}}
        until_training(client, long_job := submit(client, endless_job()))
        queued = client.post("/train", **keyed).json()["id"]

        refused = post(client, "/train", TINY)

        assert "SVM_MAX_QUEUED_JOBS" in problem_detail(refused, 429, "queue_full")
        assert int(refused.headers["Retry-After"]) > 0
        with socket.create_connection((client.base_url.host, client.base_url.port), timeout=10) as connection:
            connection.sendall(b"POST /train HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000000\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 429"
        assert client.post("/train", **keyed).json()["id"] == queued
        client.delete(f"/models/{long_job}")
        assert outcome(client, queued)["status"] == "ready"
        train(client, TINY)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_job_that_takes_too_much_memory_fails_and_the_next_goes_on(tmp_path):
    features, labels = blobs(5000)  # The textbook solver keeps their whole kernel matrix: 200 MB.
    with serve(tmp_path, env={"SVM_TRAINERS": "1", "SVM_MAX_JOB_MEMORY_BYTES": "80000000"}) as server:
        greedy = submit(server.client, {"features": features, "labels": labels, "solver": "platt", "C": 1e4})

        error = outcome(server.client, greedy)["error"]

        assert error["code"] == "memory_limit_reached"
        assert "80,000,000" in error["detail"]
        train(server.client, {"features": features, "labels": labels})


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_request_that_takes_too_much_memory_gets_413_and_the_next_goes_on(tmp_path):
    rows = b"[1,2]," * 3_000_000 + b"[1,2]"  # As Python's lists, some 300 MB.
    with serve(tmp_path, env={"SVM_TRAINERS": "1", "SVM_MAX_REQUEST_MEMORY_BYTES": "60000000"}) as server:
        client = server.client
        model = train(client, TINY)["id"]
        for path, body in (
            ("/train", b'{"features": [%b], "target": "x1"}' % rows),
            ("/predict", b'{"features": [%b], "model_id": "%b"}' % (rows, model.encode())),
        ):
            detail = problem_detail(client.post(path, content=body), 413, "memory_limit_reached")
            assert "60,000,000" in detail
            assert "SVM_MAX_REQUEST_MEMORY_BYTES" in detail
        tensor = b'{"inputs": [{"name": "x", "datatype": "FP64", "shape": [3000001, 2], "data": [%b]}]}' % rows
        assert client.post(f"/v2/models/{model}/infer", content=tensor).status_code == 413

        assert upload(client, "/train", FRUIT, target="fruit", wait=200).status_code == 201
        assert client.get(f"/models/{model}/plots/boundary.png").status_code == 200
        assert "Traceback" not in server.log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="each thread has a priority")
def test_children_compile_at_normal_priority_and_train_at_low_priority(tmp_path):
    def niceness(pid):
        threads = psutil.Process(pid).threads()
        return {os.getpriority(os.PRIO_PROCESS, thread.id) for thread in threads}

    normal = os.getpriority(os.PRIO_PROCESS, 0)
    with serve(tmp_path, env={"SVM_TRAINERS": "1"}) as server:
        [template] = children(server)
        until_training(server.client, submit(server.client, endless_job()))
        [trainer] = eventually(lambda: trainers(server), 10)
        [reader] = children(server) - {template, trainer}  # It has read that job.
        assert niceness(trainer) == {min(normal + 10, 19)}
        # No process may raise its priority again, so these have never had a lower one.
        assert niceness(template) == niceness(reader) == {normal}


def test_a_job_keeps_no_more_kernel_rows_than_its_memory_allows(tmp_path):
    # Wide noise: every row is a support vector, and their kernel rows would take 256 MB.
    random = np.random.default_rng(0)
    job = {"features": random.integers(10, size=(8000, 150)), "labels": random.integers(2, size=8000), "C": 10}
    with serve(tmp_path, env={"SVM_TRAINERS": "1", "SVM_MAX_JOB_MEMORY_BYTES": "180000000"}) as server:
        assert outcome(server.client, submit(server.client, job))["error"] is None


def test_the_log_tells_how_jobs_end_and_quotes_no_data(tmp_path, storage):
    inseparable = {"features": [[0], [1], [2], [3]], "labels": ["secret-a", "secret-b"] * 2, "kernel": "linear"}
    with serve(tmp_path, storage=storage) as server:
        train(server.client, inseparable | {"tags": {"secret-tag": ""}})
        assert outcome(server.client, submit(server.client, inseparable | {"C": "inf"}))["status"] == "failed"
        eventually(lambda: all(f'"outcome": "{end}"' in server.log.read_text() for end in ("ready", "failed")), 10)
        assert "secret-" not in server.log.read_text()


def test_on_a_full_disk_models_are_served_rolled_back_and_deleted_even_after_a_restart(small_disk):
    wide = {"features": np.random.default_rng(0).normal(size=(60, 1000)), "labels": np.arange(60) % 6}
    with serve(small_disk / "data") as server:
        client = server.client
        old, new = (train(client, TINY | {"alias": "live"})["id"] for _ in range(2))
        large = train(client, wide | {"kernel": "linear"})["id"]
        before = everything_stored(server)
        fill(small_disk)

        for response in (post(client, "/train", TINY), upload(client, "/train", FRUIT, target="fruit")):
            assert "No space left" in problem_detail(response, 503, "storage_failed")
        assert everything_stored(server) == before
        assert predict(client, "live", [[9, 0]])["model_id"] == new
        assert client.put("/aliases/live", json={"model_id": old}).status_code == 200
        fill(small_disk)
        assert client.delete(f"/models/{new}").status_code == 204

    fill(small_disk)
    with serve(small_disk / "data") as server:
        fill(small_disk)
        assert predict(server.client, "live", [[9, 0]])["model_id"] == old
        assert server.client.delete(f"/models/{large}").status_code == 204
        assert {path.name[:32] for path in stored_files(server)} == {old}
        train(server.client, TINY)  # In the room that the deletion made.


def test_a_job_whose_model_finds_the_disk_full_fails_and_frees_its_upload(small_disk):
    features, labels = blobs(3000, n_columns=8)
    with serve(small_disk / "data", env={"SVM_TRAINERS": "1"}) as server:
        until_training(server.client, long_job := submit(server.client, endless_job()))
        job = submit(server.client, {"features": features, "labels": labels})
        # Deleting the job in front starts this one, but frees no room while its upload has a second name.
        (small_disk / "kept").hardlink_to(next(server.data_dir.glob(f"uploads/{long_job}*")))
        fill(small_disk)
        assert server.client.delete(f"/models/{long_job}").status_code == 204

        assert outcome(server.client, job)["error"]["code"] == "storage_failed"
        eventually(lambda: not stored_files(server), timeout=10)
