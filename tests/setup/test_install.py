"""The package works where users put it: in an environment of their own, away from the checkout."""

import subprocess
import sys
import venv

import pytest

from tests.integration.server import serve
from tests.setup.readme import CHECKOUT, assert_curl_calls_answer_as_shown


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, CHECKOUT], check=True)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_installs_then_trains_and_predicts(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    requirement, programs = source(tmp_path), tmp_path / "venv" / "bin"
    venv.create(programs.parent, symlinks=True, with_pip=True)
    subprocess.run([programs / "pip", "install", "-q", "-c", CHECKOUT / "constraints.txt", requirement], check=True)

    with serve(tmp_path / "data", svm=programs / "svm") as server:
        assert_curl_calls_answer_as_shown(server)
