"""A full queue, a job that takes too much memory, and a full disk."""

import socket
import subprocess
import sys

import numpy as np
import pytest

from tests.integration.helpers import (
    FRUIT,
    TINY,
    blobs,
    endless_job,
    everything_stored,
    outcome,
    post,
    predict,
    problem_detail,
    stored_files,
    submit,
    train,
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


def test_a_full_queue_refuses_a_job_before_its_body_but_not_a_retry(tmp_path, site):
    with serve(tmp_path, site=site, env={"SVM_TRAINERS": "1", "SVM_MAX_QUEUED_JOBS": "1"}) as server:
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


def test_the_log_tells_how_jobs_end_and_quotes_no_data(tmp_path, site):
    inseparable = {"features": [[0], [1], [2], [3]], "labels": ["secret-a", "secret-b"] * 2, "kernel": "linear"}
    with serve(tmp_path, site=site) as server:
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
