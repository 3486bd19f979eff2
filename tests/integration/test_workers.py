"""`--workers N`, and stopping with and without it."""

import json
import os
import signal

import httpx
import pytest

from tests.integration.helpers import TINY, children_of, endless_job, living_processes, predict, submit, train
from tests.integration.server import eventually, serve
from tests.integration.test_access import ROW, answer_on, half_sent, log_entries, samples
from tests.integration.test_serve import refusal

pytestmark = pytest.mark.slow


def family(server):
    members = {server.process.pid}
    for _ in ("workers", "templates", "children"):
        members |= children_of(*members)
    return members


def statuses(client):
    return sorted(model["status"] for model in client.get("/models").json()["items"])


def test_workers_share_metrics_and_trainers_and_a_dead_one_is_replaced(tmp_path):
    env = {"SVM_TRAINERS": "1", "SVM_LOG_REQUESTS": "all"}
    with serve(tmp_path / "data", flags=["--workers", "2"], env=env) as server:
        client, n_predictions = server.client, 0
        client.headers["Connection"] = "close"
        model_id = train(client, TINY)["id"]

        def all_have_predicted():
            nonlocal n_predictions
            n_predictions += len(predict(client, model_id, ROW)["predictions"])
            busy = {entry["pid"] for entry in log_entries(server) if entry.get("route") == "/predict"}
            return len(workers := children_of(server.process.pid)) == 2 and workers <= busy

        def counted():
            return samples(client, "svm_http_requests_total")["POST", "/predict", "200"] == n_predictions

        eventually(all_have_predicted)
        eventually(counted, 10)
        for worker in children_of(server.process.pid):
            os.kill(worker, signal.SIGKILL)
            eventually(lambda worker=worker: worker not in living_processes())
            eventually(all_have_predicted)
        eventually(counted, 10)

        jobs = [submit(client, endless_job()) for _ in range(2)]
        eventually(lambda: "training" in statuses(client))
        assert client.get(f"/models/{jobs[1]}?wait=3").json()["status"] == "queued"

        everyone = family(server)
        server.kill()
        eventually(lambda: not everyone & living_processes().keys(), 30)
        assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize("workers", ["1", "2"])
def test_sigterm_finishes_requests_and_leaves_jobs_to_the_next_start(tmp_path, workers):
    with serve(tmp_path, flags=["--workers", workers]) as server:
        question = json.dumps({"model_id": train(server.client, TINY)["id"], "features": ROW}).encode()
        submit(server.client, endless_job())
        eventually(lambda: "training" in statuses(server.client))
        everyone = family(server)

        def refuses_connections():
            try:
                server.client.get("/health/live", headers={"Connection": "close"})
            except httpx.TransportError as error:
                return isinstance(error, httpx.ConnectError)

        with half_sent(server, "/predict", len(question)) as connection:
            server.process.terminate()
            eventually(refuses_connections, 5)
            connection.sendall(question)
            status, answer = answer_on(connection)
        assert (status, answer["predictions"]) == (200, ["a"])
        assert server.process.wait() == 0
        eventually(lambda: not everyone & living_processes().keys(), 5)
        assert "Traceback" not in server.log.read_text()
    with serve(tmp_path) as server:
        eventually(lambda: statuses(server.client) == ["ready", "training"])


def test_a_worker_that_cannot_start_stops_the_server_with_its_reason(tmp_path):
    (tmp_path / "file").touch()
    assert "--data-dir" in refusal("--port", "0", "--workers", "2", SVM_DATA_DIR=str(tmp_path / "file" / "data"))


@pytest.mark.parametrize("flags", [[], ["--read-only"]])
def test_workers_agree_on_the_models_given_at_the_start(client, tmp_path, flags):
    (file := tmp_path / "tiny.svm").write_bytes(client.get(f"/models/{train(client, TINY)['id']}/file").content)
    flags = [*flags, "--workers", "2", "--model", f"tiny={file}", "--model", f"same={file}"]
    with serve(tmp_path / "data", flags=flags, env={"SVM_LOG_REQUESTS": "all"}) as server:
        server.client.headers["Connection"] = "close"
        model_id = server.client.get("/models/tiny").json()["id"]

        def both_have_predicted():
            assert predict(server.client, "tiny", ROW)["model_id"] == model_id
            return len({entry["pid"] for entry in log_entries(server) if entry.get("route") == "/predict"}) == 2

        eventually(both_have_predicted)
        assert predict(server.client, "same", ROW)["predictions"] == ["a"]
