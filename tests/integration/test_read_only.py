"""Serving from an immutable image."""

import json
import shlex
import socket
import subprocess

import pytest

from tests.integration.helpers import EXAMPLES, TINY, children, post, predict, problem_detail, svm, train, upload
from tests.integration.server import SVM, serve

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("image") / "fruit.svm"
    svm("train", EXAMPLES / "fruit.csv", "--target", "fruit", "-o", path)
    return path


def labels_from(client, name):
    return upload(client, "/predict", (EXAMPLES / "basket.csv").read_bytes(), model_id=name)


def snapshot(folder):
    return {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in (folder, *folder.rglob("*"))}


def test_a_folder_and_a_file_are_served_with_no_write_and_no_trainer(tmp_path, model_file):
    given = {"SVM_MODELS": json.dumps({"fruit": str(model_file)})}
    with serve(tmp_path / "elsewhere", env=given) as writable:
        expected = labels_from(writable.client, "fruit").json()
    with serve(tmp_path / "data") as writable:
        stored = train(writable.client, TINY | {"alias": "live"})
    before = snapshot(tmp_path)

    with serve(tmp_path / "data", env=given | {"SVM_READ_ONLY": "1"}) as server:
        client = server.client
        assert labels_from(client, "fruit").json() == expected
        assert len(children(server)) == 2  # The template, and the reader of that file.
        assert client.get("/models/live").json() == stored
        assert predict(client, "live", [[9, 0]])["predictions"] == ["b"]
        for name in ("live", "fruit"):
            assert client.get(f"/models/{name}/plots/boundary.svg").status_code == 200
        for refused in (
            post(client, "/train", TINY),
            client.delete(f"/models/{stored['id']}"),
            client.put("/aliases/live", json={"model_id": "fruit"}),
            client.delete("/aliases/live"),
        ):
            problem_detail(refused, 403, "read_only")
        with socket.create_connection((client.base_url.host, client.base_url.port), timeout=10) as connection:
            connection.sendall(b"POST /train HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100000000\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 403"

    assert snapshot(tmp_path) == before


def test_workers_serve_a_file_where_nothing_at_all_can_be_written(tmp_path, model_file):
    # In a mount namespace of its own, so nobody else sees these mounts change.
    lock = 'for d in / /tmp /var/tmp "$PWD"; do mount -o remount,bind,ro "$(findmnt -no TARGET -T "$d")" || exit; done'
    if subprocess.run(["unshare", "--mount", "sh", "-c", lock], capture_output=True).returncode:
        pytest.skip("cannot make a read-only root")
    program = shlex.quote(f'{lock}; exec {SVM} "$@"')
    (locked := tmp_path / "svm").write_text(f'#!/bin/sh\nexec unshare --mount sh -c {program} svm "$@"\n')
    locked.chmod(0o700)
    flags = ["--read-only", "--model", f"fruit={model_file}", "--workers", "2"]

    with serve(tmp_path / "absent", flags=flags, svm=locked, env={"TMPDIR": "/tmp"}) as server:
        [model] = server.client.get("/models").json()["items"]
        row = [dict.fromkeys(column["name"] for column in model["columns"])]
        question = {"json": {"model_id": "fruit", "features": row}, "headers": {"Connection": "close"}}
        assert {server.client.post("/predict", **question).json()["model_id"] for _ in range(20)} == {model["id"]}
        for response in (labels_from(server.client, "fruit"), server.client.get("/models/fruit/plots/boundary.svg")):
            assert "writable /tmp" in problem_detail(response, 503, "storage_failed")
        assert "Traceback" not in server.log.read_text()
