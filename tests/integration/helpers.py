"""Requests to send, and ways to watch a server from outside."""

import json
import os
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import orjson

from tests.integration.server import SVM, eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
FRUIT, BASKET = ((EXAMPLES / name).read_bytes() for name in ("fruit.csv", "basket.csv"))

# The widest margin lies between x = 1 and x = 3: w = (1, 0), b = -2.
TINY = {
    "features": [[0, 0], [1, 0], [3, 0], [4, 1]],
    "labels": ["a", "a", "b", "b"],
    "kernel": "linear",
    "C": 0.6,
}


def blobs(n_rows, n_columns=4, n_classes=2, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(n_rows) % n_classes
    return random.normal(size=(n_rows, n_columns)) + 2 * np.eye(n_columns)[labels], labels


@cache
def endless_job():
    """Noise at a large C: minutes of training."""
    random = np.random.default_rng(0)
    features, labels = random.normal(size=(60_000, 10)).round(2), random.integers(2, size=60_000)
    return {"features": features, "labels": labels, "C": 1e5, "gamma": 0.2, "wait": 0}


def post(client, path, document):
    return client.post(path, content=orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY))


def train(client, document):
    response = post(client, "/train", {"wait": 200} | document)
    assert response.status_code == 201, response.text
    return response.json()


def submit(client, document):
    response = post(client, "/train", document | {"wait": 0})
    assert response.status_code in (201, 202), response.text
    return response.json()["id"]


def predict(client, model_id, features, **options):
    response = post(client, "/predict", {"model_id": model_id, "features": features, **options})
    assert response.status_code == 200, response.text
    return response.json()


def upload(client, path, content, **settings):
    fields = {name: value if isinstance(value, str) else json.dumps(value) for name, value in settings.items()}
    return client.post(path, files={"file": content}, data=fields)


def train_file(client, content, **settings):
    response = upload(client, "/train", content, wait=200, **settings)
    assert response.status_code == 201, response.text
    return response.json()


def ask(client, model, content, **settings):
    response = upload(client, "/predict", content, model_id=model["id"], **settings)
    assert response.status_code == 200, response.text
    return response.json()


def svm(*arguments, stdin=b""):
    """What the command prints."""
    result = subprocess.run([SVM, *arguments], input=stdin, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode()


def outcome(client, model_id):
    return client.get(f"/models/{model_id}", params={"wait": 200}).json()


def until_training(client, model_id):
    eventually(lambda: client.get(f"/models/{model_id}").json()["status"] == "training")


def agrees(storage, condition):
    """Servers on one folder agree at once. Replicas take a moment, or several on a busy machine."""
    eventually(condition, timeout=5 if storage.database_url else 0)


def problem_detail(response, status, code):
    """Check that `response` is this problem, and return its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem.keys() == {"type", "title", "status", "code", "detail"}
    assert (problem["status"], problem["code"]) == (status, code), problem
    return problem["detail"]


def stored_files(server, pattern="*"):
    """In a bucket, as if its prefix were the data folder."""
    paths = (server.data_dir / name for name in server.storage.stored(server.data_dir))
    return [path for path in paths if path.match(pattern)]


def overwrite(server, path, content):
    server.storage.overwrite(server.data_dir, str(path.relative_to(server.data_dir)), content)


def everything_stored(server):
    return stored_files(server), server.client.get("/models", params={"limit": 1000}).json()


def living_processes():
    """Each process id, with its parent's."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = (line.split() for line in table.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def children_of(*pids):
    return {pid for pid, parent in living_processes().items() if parent in pids}


def forks(server):
    """The children that do the work of a server with one worker."""
    return children_of(*children_of(server.process.pid))


def trainers(server):
    return {pid for pid in forks(server) if os.getpriority(os.PRIO_PROCESS, pid) > os.getpriority(os.PRIO_PROCESS, 0)}


def children(server):
    """With the template from which they are forked."""
    return children_of(server.process.pid) | forks(server)


def signal_children(server, signal):
    for pid in children(server):
        with suppress(ProcessLookupError):
            os.kill(pid, signal)
