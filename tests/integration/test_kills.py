"""`kill -9` at random moments, while clients train, promote, predict and delete.

KILLS=10 in the environment makes a shorter run.
"""

import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.integration.helpers import children, living_processes, outcome, predict
from tests.integration.server import eventually, serve

KILLS = int(os.environ.get("KILLS", 200))
MOST_SECONDS_OF_LOAD = 0.5
MODELS_KEPT = 3


class User:
    """Remembers what the server acknowledged, and which one request it left unanswered."""

    def __init__(self, name, sends_files):
        self.name, self.sends_files = name, sends_files
        self.numbers = itertools.count()
        self.models = {}  # Each id, with the label that only its model gives.
        self.live = None
        self.unanswered = None

    def work_until_the_server_dies(self, url):
        with httpx.Client(base_url=url, timeout=120, trust_env=False) as client, suppress(httpx.TransportError):
            while True:
                self.do(client, self.train, f"{self.name}-{next(self.numbers)}")
                newest = list(self.models)[-1]
                assert outcome(client, newest)["status"] == "ready"
                self.do(client, self.promote, newest)
                assert predict(client, self.name, [[9]])["predictions"] == [self.models[newest]]
                while len(self.models) > MODELS_KEPT:
                    self.do(client, self.delete, next(iter(self.models)))

    def do(self, client, step, argument):
        self.unanswered = step, argument
        step(client, argument, again=False)
        self.unanswered = None

    def train(self, client, label, again):
        headers = {"Idempotency-Key": label}
        if self.sends_files:
            rows = f"x,y\n0,a\n1,a\n8,{label}\n9,{label}\n".encode()
            response = client.post("/train", headers=headers, files={"file": rows}, data={"target": "y", "wait": "0"})
        else:
            request = {"features": [[0], [1], [8], [9]], "labels": ["a", "a", label, label], "wait": 0}
            response = client.post("/train", headers=headers, json=request | {"alias": f"{self.name}-latest"})
        assert response.status_code in (201, 202), response.text
        self.models[response.json()["id"]] = label

    def promote(self, client, model_id, again):
        assert client.put(f"/aliases/{self.name}", json={"model_id": model_id}).status_code == 200
        self.live = model_id

    def delete(self, client, model_id, again):
        assert client.delete(f"/models/{model_id}").status_code in ((204, 404) if again else (204,))
        del self.models[model_id]

    def check(self, client):
        step, argument = self.unanswered or (None, None)
        if step == self.promote:
            assert client.get(f"/aliases/{self.name}").json().get("model_id") in (self.live, argument)
        if step:
            step(client, argument, again=True)
        self.unanswered = None
        assert client.get(f"/aliases/{self.name}").json().get("model_id") == self.live
        for model_id, label in self.models.items():
            assert outcome(client, model_id)["status"] == "ready"
            assert predict(client, model_id, [[0], [9]])["predictions"] == ["a", label]
        if self.models and not self.sends_files:
            assert client.get(f"/models/{self.name}-latest").json()["id"] == list(self.models)[-1]


def check_nothing_is_lost_or_left_over(server, users):
    for user in users:
        user.check(server.client)
    acknowledged = {model_id for user in users for model_id in user.models}
    assert {model["id"] for model in server.client.get("/models").json()["items"]} == acknowledged

    def files():
        return sorted((path.name[:32], path.suffix) for path in server.data_dir.glob("[mu]*/*"))

    # An upload goes just after its model is ready.
    eventually(lambda: files() == sorted(itertools.product(acknowledged, (".plots", ".svm"))), timeout=10)
    assert len(list(server.data_dir.glob("servers/*"))) == 1


@pytest.mark.slow
def test_no_acknowledged_model_is_lost_or_torn_and_no_file_or_process_stays(tmp_path):
    moments, env = random.Random(0), {"SVM_TRAINERS": "1"}
    users = [User(f"user{number}", sends_files=number % 2) for number in range(4)]
    orphans = set()
    for _ in range(KILLS):
        with serve(tmp_path, env=env) as server, ThreadPoolExecutor(len(users)) as threads:
            assert not orphans & living_processes().keys()
            check_nothing_is_lost_or_left_over(server, users)
            working = [threads.submit(user.work_until_the_server_dies, server.url) for user in users]
            time.sleep(moments.uniform(0.05, MOST_SECONDS_OF_LOAD))
            orphans = children(server)
            server.kill()
            for user in working:
                user.result()
            assert "Traceback" not in server.log.read_text()

    with serve(tmp_path, env=env) as server:
        assert not orphans & living_processes().keys()
        check_nothing_is_lost_or_left_over(server, users)
    assert sum(next(user.numbers) for user in users) > 2 * KILLS
