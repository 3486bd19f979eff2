"""The package works where users put it: in an environment of their own, away from the checkout."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.integration.server import serve
from tests.setup.readme import CHECKOUT, assert_curl_calls_answer_as_shown, block

LIBRARY = """
import sys, svm_core
assert svm_core.__file__.startswith(sys.prefix)
svm_core.train("examples/fruit.csv", target="fruit", cv=4).save("library.svm")
print(*svm_core.load("library.svm").predict("examples/basket.csv"))
"""
CLIENT = """
import sys, svm_client
assert svm_client.__file__.startswith(sys.prefix)
client = svm_client.Client(sys.argv[1], trust_env=False)
client.train("examples/fruit.csv", target="fruit", alias="fruit")
print(*client.predict("fruit", "examples/basket.csv"))
"""


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, CHECKOUT], check=True)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("not a git checkout")
    return f"git+{CHECKOUT.as_uri()}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Of one environment, so that the dependencies are installed once."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True, with_pip=True)
    return folder / "bin"


@pytest.fixture(scope="module")
def user_cache(tmp_path_factory):
    """With what the checkout has compiled already. Whatever is missing or stale there is compiled again."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "svm-service").mkdir()
    for compiled in CHECKOUT.glob("svm_core/__pycache__/*.nb[ci]"):
        shutil.copy(compiled, folder / "svm-service")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_library_the_command_and_the_client_do_the_readmes_job(source, programs, user_cache, tmp_path, monkeypatch):
    def output(*command):
        return subprocess.check_output(command, text=True)

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(user_cache))
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    shutil.copytree(CHECKOUT / "examples", "examples")
    output("pip", "uninstall", "-qq", "-y", "svm-service")
    output("pip", "install", "-q", "--no-compile", "-c", CHECKOUT / "constraints.txt", source(tmp_path))

    assert output("python", "-c", LIBRARY) == "lime grapefruit\n"
    assert "101,lime," in output("sh", "-ec", block("sh", "svm train"))
    with serve(tmp_path / "data", svm=programs / "svm") as server:
        assert_curl_calls_answer_as_shown(server)
        assert output("python", "-c", CLIENT, server.url) == "lime grapefruit\n"
    assert len(list(programs.parent.glob("lib/*/site-packages/svm_*/py.typed"))) == 2
