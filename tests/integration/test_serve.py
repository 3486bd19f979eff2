"""The `svm` command, and the first seconds of a server."""

import os
import socket
import subprocess
import sys

import pytest

from tests.integration.helpers import TINY, problem_detail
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
