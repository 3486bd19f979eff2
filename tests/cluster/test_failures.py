"""Two replicas with no folder in common, while each part of the cluster is killed or frozen."""

import re
import signal
import time
from contextlib import ExitStack, contextmanager

import pytest

from tests.back_ends import LEASE_SECONDS
from tests.cluster.dask_processes import dask_cluster, restart_scheduler, solving
from tests.cluster.services import query
from tests.integration.helpers import (
    FRUIT,
    TINY,
    blobs,
    outcome,
    predict,
    problem_detail,
    signal_children,
    stored_files,
    submit,
    train,
    train_file,
    until_training,
    upload,
)
from tests.integration.server import eventually, serve

pytestmark = pytest.mark.cluster

FEATURES, LABELS = blobs(5000, 6, 3)
SEARCH = {"features": FEATURES, "labels": LABELS, "cv": 3, "tol": 1e-6, "search": {"C": [1, 10], "gamma": [0.1, 0.5]}}
# Well below the time for which a call waits on a silent service.
PROMPT_SECONDS = 3


class Replicas:
    def __init__(self, stack, folders, storage, env):
        self._stack, self._folders, self.storage, self._env = stack, folders, storage, {"SVM_TRAINERS": "1"} | env
        self.started = []
        self.add(), self.add()

    def add(self):
        server = serve(self._folders.mktemp("replica"), storage=self.storage, env=self._env)
        self.started.append(self._stack.enter_context(server))

    @property
    def living(self):
        return [server for server in self.started if server.process.poll() is None]

    def owner_of(self, model_id):
        line = f"{model_id}, attempt 1: started"
        return eventually(lambda: next((server for server in self.living if line in server.log.read_text()), None))

    def until_healthy(self):
        for server in self.living:
            eventually(lambda server=server: health(server) == {"status": "ok"})

    def check_one_result(self, model_id, attempts):
        """Returns the model, on which all agree."""
        model, *others = (outcome(server.client, model_id) for server in self.living)
        assert model["status"] == "ready", model["error"]
        assert others == [model] * len(others)
        assert query(self.storage.database_url, f"SELECT attempt FROM models WHERE id = '{model_id}'") == [(attempts,)]
        eventually(lambda: [path.suffix for path in stored_files(self.living[0], f"{model_id}*")] == [".plots", ".svm"])
        eventually(lambda: len(re.findall(rf"{model_id}, attempt \d+: ready", self.logs())) == 1, 30)
        return model

    def logs(self):
        return "".join(server.log.read_text() for server in self.started)


@contextmanager
def two_replicas(tmp_path_factory, new_storage, env):
    with ExitStack() as stack:
        yield (replicas := Replicas(stack, tmp_path_factory, new_storage("postgres+s3"), env))
        # Dask's own client logs a traceback when it loses its scheduler.
        ours = [line for line in replicas.logs().splitlines() if '"logger": "distributed' not in line]
        assert [line for line in ours if "Traceback" in line] == []
        assert "hunter" not in replicas.logs()


def health(server):
    response = server.client.get("/health/ready", timeout=PROMPT_SECONDS)
    assert response.status_code == 200
    return response.json()


def until_degraded(server, name):
    eventually(lambda: name in health(server).get("problems", ()), 60)
    assert health(server)["status"] == "degraded"


class TestWithoutDask:
    @pytest.fixture(scope="class")
    @classmethod
    def replicas(cls, tmp_path_factory, new_storage):
        with two_replicas(tmp_path_factory, new_storage, {}) as started:
            yield started

    @staticmethod
    def held_job(replicas):
        """A job that is in training, and ends once its owner's children are let go."""
        for server in replicas.living:
            signal_children(server, signal.SIGSTOP)
        model_id = submit(replicas.living[0].client, TINY)
        owner = replicas.owner_of(model_id)
        [other] = (server for server in replicas.living if server is not owner)
        signal_children(other, signal.SIGCONT)
        return model_id, owner, other

    def test_what_one_trains_the_other_serves_until_it_is_deleted(self, replicas):
        one, other = replicas.living
        model = train_file(one.client, FRUIT, target="fruit", validation=0.3)
        answers = [upload(server.client, "/predict", FRUIT, model_id=model["id"]).json() for server in (one, other)]
        assert answers[0] == answers[1]
        assert len(answers[0]["predictions"]) == len(FRUIT.splitlines()) - 1
        for server in (one, other):
            assert server.client.get(f"/models/{model['id']}/plots/convergence.svg").status_code == 200
            assert len(list(server.data_dir.rglob(f"{model['id']}*"))) == 2

        assert one.client.delete(f"/models/{model['id']}").status_code == 204

        eventually(lambda: not any(any(server.data_dir.rglob(f"{model['id']}*")) for server in (one, other)), 5)
        assert not stored_files(one, f"{model['id']}*")

    @pytest.mark.parametrize(
        ("service", "name", "failure"),
        [
            ("postgres", "database", "killed"),
            ("postgres", "database", "frozen"),
            ("seaweed", "store", "frozen"),
            ("seaweed", "store", "killed"),
        ],
    )
    def test_through_an_outage_loaded_models_answer_and_no_job_suffers(self, replicas, request, service, name, failure):
        one, other = replicas.living
        live = train(one.client, TINY)["id"]
        for server in (one, other):
            predict(server.client, live, [[9, 0]])
        one.client.put("/aliases/live", json={"model_id": live})  # Nobody asks for it by this name before the outage.
        finishing, owner, _ = self.held_job(replicas)
        time.sleep(1)  # In which replicas agree.

        def answers_promptly():
            for server in (one, other):
                for asked in (live, "live"):
                    question = {"model_id": asked, "features": [[4, 0]]}
                    answer = server.client.post("/predict", json=question, timeout=PROMPT_SECONDS).json()
                    assert (answer["model_id"], answer["predictions"]) == (live, ["b"])
            return True

        with getattr(request.getfixturevalue(service), failure)():
            signal_children(owner, signal.SIGCONT)
            eventually(lambda: answers_promptly() and all(health(one)["status"] != "ok" for one in replicas.living), 60)
            until_degraded(one, name)
            refused = one.client.post("/train", json=TINY, timeout=PROMPT_SECONDS)
            assert f"The {name} at SVM_" in problem_detail(refused, 503, "storage_failed")
            assert one.client.get("/metrics").status_code == 200
            eventually(lambda: "yet to be recorded" in owner.log.read_text().rpartition(finishing)[2], 60)
            assert answers_promptly()

        replicas.until_healthy()
        replicas.check_one_result(finishing, attempts=1)

    def test_a_replica_starts_during_an_outage_and_opens_when_it_ends(self, replicas, postgres, tmp_path):
        made = train(replicas.living[0].client, TINY)["id"]
        with ExitStack() as stack:
            with postgres.killed():
                late = stack.enter_context(serve(tmp_path, storage=replicas.storage, env={"SVM_TRAINERS": "1"}))
                until_degraded(late, "database")
                assert "refused" in problem_detail(late.client.get("/models"), 503, "storage_failed")
            eventually(lambda: health(late) == {"status": "ok"})
            assert predict(late.client, made, [[9, 0]])["predictions"] == ["b"]
        replicas.until_healthy()

    def test_a_former_owner_that_wakes_changes_nothing_and_works_on(self, replicas):
        model_id, owner, other = self.held_job(replicas)
        owner.process.send_signal(signal.SIGSTOP)
        signal_children(owner, signal.SIGCONT)  # Its result is waiting when it wakes.
        try:
            result = outcome(other.client, model_id)
        finally:
            owner.process.send_signal(signal.SIGCONT)

        eventually(lambda: f"{model_id}, attempt 1: interrupted" in owner.log.read_text())
        replicas.until_healthy()
        assert replicas.check_one_result(model_id, attempts=2) == result
        assert predict(other.client, train(owner.client, TINY)["id"], [[9, 0]])["predictions"] == ["b"]


class TestInMidSearch:
    @pytest.fixture(scope="class")
    @classmethod
    def dask(cls):
        with dask_cluster(2) as started:
            yield started

    @pytest.fixture(scope="class")
    @classmethod
    def replicas(cls, tmp_path_factory, new_storage, dask):
        with two_replicas(tmp_path_factory, new_storage, {"SVM_DASK_SCHEDULER": dask.address}) as started:
            yield started

    @pytest.fixture(scope="class")
    @classmethod
    def undisturbed(cls, replicas):
        return train(replicas.living[0].client, SEARCH)

    @pytest.fixture
    def search(self, replicas, dask, undisturbed):
        """Starts a search and two small jobs, and once the block has done its harm, checks how they end."""

        @contextmanager
        def run(attempts=1):
            replicas.until_healthy()
            client = replicas.living[0].client
            model_id = submit(client, SEARCH)
            until_training(client, model_id)
            eventually(lambda: any(solving(dask)) and client.get(f"/models/{model_id}").json()["progress"] > 0)
            others = [submit(server.client, TINY) for server in replicas.living]
            assert client.get(f"/models/{model_id}").json()["status"] == "training"

            yield model_id

            replicas.until_healthy()
            model = replicas.check_one_result(model_id, attempts)
            assert model["search"] == undisturbed["search"]
            asked = {"features": FEATURES[:50], "include": ["decision_values"]}
            for server in replicas.living:
                got, expected = (predict(server.client, one["id"], **asked) for one in (model, undisturbed))
                assert got["predictions"] == expected["predictions"]
                assert [outcome(server.client, other)["b"] for other in others] == [pytest.approx([-2])] * 2

        return run

    def test_a_worker_is_killed(self, search, dask):
        with search():
            dask.workers[0].kill()

    def test_the_scheduler_is_killed(self, search, replicas, dask):
        with search():
            dask.scheduler.kill()
            until_degraded(replicas.living[0], "dask")
            restart_scheduler(dask, n_workers=2)

    def test_the_database_is_killed_for_longer_than_a_lease(self, search, replicas, postgres):
        with search(), postgres.killed():
            until_degraded(replicas.living[0], "database")
            time.sleep(LEASE_SECONDS + 1)

    def test_the_replica_that_owns_it_is_killed(self, search, replicas):
        with search(attempts=2) as model_id:
            replicas.owner_of(model_id).kill()
