"""Training in child processes, and what happens when they or the server die."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.integration.helpers import (
    TINY,
    agrees,
    blobs,
    children,
    endless_job,
    everything_stored,
    living_processes,
    outcome,
    post,
    predict,
    problem_detail,
    signal_children,
    stored_files,
    submit,
    train,
    trainers,
    until_training,
)
from tests.integration.server import eventually, serve

pytestmark = pytest.mark.back_ends("postgres+s3")

ONE_TRAINER = {"SVM_TRAINERS": "1"}


@pytest.fixture(scope="module")
def lone(tmp_path_factory, new_storage, back_end):
    """A server on which one job fills the queue."""
    with serve(tmp_path_factory.mktemp("lone"), storage=new_storage(back_end), env=ONE_TRAINER) as server:
        yield server


def test_all_else_goes_on_beside_a_long_job(server, client):
    long_job = submit(client, endless_job())
    until_training(client, long_job)

    small = train(client, TINY)
    assert predict(client, small["id"], [[9, 0]])["predictions"] == ["b"]
    too_soon = post(client, "/predict", {"model_id": long_job, "features": [[0]]})
    assert "still training" in problem_detail(too_soon, 409, "model_not_ready")
    assert client.get(f"/models/{long_job}", params={"wait": 0.1}).json()["status"] == "training"
    assert client.delete(f"/models/{long_job}").status_code == 204


def test_delete_stops_training_and_frees_the_queue(lone):
    client, before = lone.client, everything_stored(lone)
    long_job = submit(client, endless_job())
    until_training(client, long_job)
    eventually(lambda: trainers(lone))
    working, queued = children(lone), submit(client, TINY)
    assert client.get(f"/models/{queued}").json()["status"] == "queued"
    problem_detail(post(client, "/train", endless_job() | {"labels": [1, 2]}), 422, "invalid_data")

    assert client.delete(f"/models/{long_job}").status_code == 204

    eventually(lambda: working - children(lone), timeout=10)
    assert outcome(client, queued)["status"] == "ready"
    client.delete(f"/models/{queued}")
    assert everything_stored(lone) == before


def test_a_job_past_its_time_limit_fails_and_is_not_served(lone):
    before = stored_files(lone)
    model = outcome(lone.client, submit(lone.client, endless_job() | {"time_limit": 0.3}))

    assert (model["status"], model["error"]["code"]) == ("failed", "time_limit_reached")
    response = post(lone.client, "/predict", {"model_id": model["id"], "features": [[0]]})
    assert "failed" in problem_detail(response, 409, "model_not_ready")
    eventually(lambda: stored_files(lone) == before, timeout=10)


def test_a_disconnect_does_not_cancel(lone):
    signal_children(lone, signal.SIGSTOP)
    with pytest.raises(httpx.ReadTimeout):
        lone.client.post("/train", json=TINY | {"tags": {"abandoned": ""}, "wait": 60}, timeout=0.3)
    signal_children(lone, signal.SIGCONT)

    [model] = eventually(lambda: lone.client.get("/models", params={"tag": "abandoned"}).json()["items"])
    assert outcome(lone.client, model["id"])["status"] == "ready"


def test_a_job_whose_process_is_killed_is_retried(lone):
    train(lone.client, TINY)
    signal_children(lone, signal.SIGSTOP)  # Holds the job in `training`.
    model_id = submit(lone.client, TINY)
    until_training(lone.client, model_id)

    signal_children(lone, signal.SIGKILL)

    assert outcome(lone.client, model_id)["status"] == "ready"


def test_a_job_killed_twice_fails_with_the_cause_and_the_next_goes_on(lone):
    doomed, following = submit(lone.client, endless_job()), submit(lone.client, TINY)
    for attempt in (1, 2):
        until_training(lone.client, doomed)
        eventually(lambda: trainers(lone))
        signal_children(lone, signal.SIGKILL)
        eventually(lambda line=f"{doomed}, attempt {attempt}: The process": line in lone.log.read_text())

    error = outcome(lone.client, doomed)["error"]
    assert error["code"] == "process_died"
    assert "memory" in error["detail"]
    assert outcome(lone.client, following)["status"] == "ready"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.back_ends
def test_a_full_disk_is_a_clear_error_that_harms_no_model(lone):
    import resource

    model_id = train(lone.client, TINY)["id"]
    before = everything_stored(lone)
    limits = resource.prlimit(lone.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(lone.process.pid, resource.RLIMIT_FSIZE, (2**20, limits[1]))
    response = post(lone.client, "/train", endless_job())
    resource.prlimit(lone.process.pid, resource.RLIMIT_FSIZE, limits)

    assert "space" in problem_detail(response, 503, "storage_failed")
    assert everything_stored(lone) == before
    assert predict(lone.client, model_id, [[9, 0]])["predictions"] == ["b"]


@pytest.mark.slow
def test_after_kill_9_models_are_intact_and_every_job_ends(tmp_path, storage):
    features, labels = blobs(300, n_classes=3)
    with serve(tmp_path, storage=storage, env=ONE_TRAINER) as first:
        model = train(first.client, {"features": features, "labels": labels, "scale": "standard"})
        answer = predict(first.client, model["id"], features, include=["decision_values"])
        interrupted = submit(first.client, endless_job())
        until_training(first.client, interrupted)
        queued = submit(first.client, TINY)
        orphans = children(first)
        first.kill()
        eventually(lambda: not orphans & living_processes().keys(), timeout=10)

    with serve(tmp_path, storage=storage, env={"SVM_MAX_TRAINING_SECONDS": "1"}) as second:
        assert second.client.get(f"/models/{model['id']}").json() == model
        assert predict(second.client, model["id"], features, include=["decision_values"]) == answer
        assert outcome(second.client, queued)["status"] == "ready"
        assert outcome(second.client, interrupted)["error"]["code"] == "time_limit_reached"

    assert [path.name[:32] for path in stored_files(second)] == sorted(2 * [model["id"], queued])
    assert not list(tmp_path.rglob("servers/*"))


@pytest.mark.slow
def test_sigterm_answers_those_waiting_and_hands_jobs_to_the_next_start(tmp_path, storage):
    with serve(tmp_path, storage=storage, env=ONE_TRAINER) as first, ThreadPoolExecutor() as threads:
        workers = children(first)
        signal_children(first, signal.SIGSTOP)
        waiting = threads.submit(post, first.client, "/train", TINY | {"wait": 3600})
        eventually(lambda: first.client.get("/models", params={"status": "training"}).json()["items"])

        first.process.terminate()

        assert waiting.result().status_code == 202
        assert first.process.wait() == 0
        assert not workers & living_processes().keys()
        assert "Traceback" not in first.log.read_text()

    with serve(tmp_path, storage=storage, env=ONE_TRAINER) as second:
        assert outcome(second.client, waiting.result().json()["id"])["status"] == "ready"


@pytest.mark.slow
def test_two_servers_agree_and_take_over_from_each_other(tmp_path, storage):
    with serve(tmp_path, storage=storage, env=ONE_TRAINER) as first:
        signal_children(first, signal.SIGSTOP)
        held = submit(first.client, TINY)
        until_training(first.client, held)

        with serve(storage.folder_for(tmp_path, "second"), storage=storage, env=ONE_TRAINER) as second:
            model_id = train(first.client, TINY)["id"]  # Only the second has a free trainer.
            for server in (first, second, first, second):
                assert predict(server.client, model_id, [[9, 0]])["predictions"] == ["b"]
            first.client.delete(f"/models/{model_id}")
            question = {"model_id": model_id, "features": [[9, 0]]}
            agrees(storage, lambda: post(second.client, "/predict", question).json().get("code") == "model_not_found")

            assert second.client.get(f"/models/{held}").json()["status"] == "training"
            first.kill()
            assert outcome(second.client, held)["status"] == "ready"
