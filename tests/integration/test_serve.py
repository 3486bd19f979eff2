"""The `svm` command, and the first seconds of a server."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.integration.helpers import TINY, blobs, predict, problem_detail, train
from tests.integration.server import SVM, eventually, serve


def refusal(*arguments, **environment):
    """The one line with which `svm serve` gives up."""
    result = subprocess.run(
        [SVM, "serve", *arguments], env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


def test_help_imports_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", SVM, "--help"], capture_output=True, text=True, check=True
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "serve" in result.stdout
    assert "cyclopts" in imported
    assert not imported & {"numpy", "numba", "fastapi", "pydantic", "sqlalchemy"}


def test_a_busy_port_is_one_line_and_makes_no_folder(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        line = refusal(SVM_LISTEN_HOST="127.0.0.1", SVM_LISTEN_PORT=port, SVM_DATA_DIR=str(tmp_path / "data"))
    assert f"127.0.0.1:{port}" in line
    assert "--port" in line
    assert not (tmp_path / "data").exists()


def test_an_unusable_folder_is_one_line(tmp_path):
    (tmp_path / "file").touch()
    line = refusal("--port", "0", SVM_DATA_DIR=str(tmp_path / "file" / "data"))
    assert str(tmp_path / "file" / "data") in line
    assert "--data-dir" in line


def test_a_client_that_comes_early_gets_an_answer_or_is_told_to_retry(tmp_path):
    with serve(tmp_path, wait_until_ready=False) as server:
        assert server.client.get("/health/live").json() == {"status": "ok"}

        def answered(response):
            if response.status_code == 503:
                assert "starting" in problem_detail(response, 503, "not_serving")
                assert int(response.headers["retry-after"]) > 0
                return None
            return response

        answered(server.client.get("/health/ready"))
        trained = eventually(lambda: answered(server.client.post("/train", json=TINY | {"wait": 200})))
        assert trained.json()["b"] == pytest.approx([-2])
        assert server.client.get("/health/ready").json() == {"status": "ok"}


def test_sigterm_during_the_start_is_an_orderly_stop(tmp_path):
    with serve(tmp_path, wait_until_ready=False) as server:
        server.process.terminate()
        assert server.process.wait() == 0
        assert "Traceback" not in server.log.read_text()


@pytest.mark.slow
def test_a_cold_start_compiles_everything_once_and_before_it_is_ready(tmp_path):
    for package in ("service", "svm_core"):
        source = Path(__file__).parents[2] / package
        shutil.copytree(source, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    cold = {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    chatty = {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}

    with serve(tmp_path / "data", env=cold | chatty, wait_until_ready=False) as server:

        def compiled():
            return [line for line in server.log.read_text().splitlines() if "data saved" in line]

        assert "starting" in problem_detail(server.client.get("/health/ready"), 503, "not_serving")
        eventually(lambda: server.client.get("/health/ready").status_code == 200)
        at_ready = compiled()
        for n_rows, n_classes in ((20, 2), (3000, 2), (3000, 4)):
            features, labels = blobs(n_rows, n_classes=n_classes)
            model = train(server.client, {"features": features, "labels": labels})
            predict(server.client, model["id"], features, include=["decision_values"])

        assert len(at_ready) == len(set(at_ready)) > 0
        assert compiled() == at_ready
