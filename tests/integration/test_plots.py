"""Plots over HTTP and from the command line."""

import os
import re
import signal
import subprocess

import httpx
import pytest

from svm_core.plots.kinds import KINDS
from tests.integration.helpers import EXAMPLES, TINY, children, predict, problem_detail, train
from tests.integration.server import SVM

MANUAL = (EXAMPLES.parent / "docs" / "plots.md").read_text()


@pytest.fixture(scope="module")
def model_id(server):
    return train(server.client, TINY)["id"]


def names(client, model_id):
    return [plot["name"] for plot in client.get(f"/models/{model_id}/plots").json()["items"]]


def test_a_model_lists_its_plots_and_draws_them(client, model_id):
    scored = ["confusion", "roc", "precision-recall"]
    assert names(client, model_id) == ["boundary", *scored, "importance", "effect", "weights", "convergence"]
    for name in names(client, model_id):
        picture = client.get(f"/models/{model_id}/plots/{name}.svg")
        assert picture.headers["content-type"] == "image/svg+xml"
        assert picture.headers["x-content-type-options"] == "nosniff"
        assert picture.headers["content-security-policy"].startswith("default-src 'none'")
        assert f">{KINDS[name].title}</text>" in picture.text
    light, dark = (client.get(f"/models/{model_id}/plots/boundary.png?x=x1&theme={one}") for one in ("light", "dark"))
    assert light.content[:4] == dark.content[:4] == b"\x89PNG"
    assert light.content != dark.content


@pytest.mark.parametrize(
    ("path", "status", "code", "hint"),
    [
        ("tube.svg", 404, "plot_not_found", "Choose from: boundary, confusion"),
        ("boundary.svg?x=age", 422, "invalid_setting", "Choose from 'x0', 'x1'"),
        ("boundary.svg?x=x0&y=x0", 422, "invalid_setting", "two different columns"),
        ("roc.png?x=x0", 422, "invalid_setting", "Remove it"),
        ("roc.png?theme=pink", 422, "invalid_setting", "'light' or 'dark'"),
        ("roc.png?them=dark", 422, "invalid_setting", "'them'"),
    ],
)
def test_a_wrong_name_or_column_is_explained(client, model_id, path, status, code, hint):
    assert hint in problem_detail(client.get(f"/models/{model_id}/plots/{path}"), status, code)


def test_a_stuck_plot_holds_up_no_prediction(server, client, model_id):
    assert client.get(f"/models/{model_id}/plots/roc.svg").status_code == 200
    stopped = children(server)
    try:
        for pid in stopped:
            os.kill(pid, signal.SIGSTOP)
        with pytest.raises(httpx.ReadTimeout):
            client.get(f"/models/{model_id}/plots/roc.svg", timeout=0.2)
        assert predict(client, model_id, [[0, 0]])["predictions"] == ["a"]
    finally:
        for pid in stopped:
            os.kill(pid, signal.SIGCONT)


def test_the_side_file_goes_with_its_model(server, client):
    model_id = train(client, TINY)["id"]
    [side_file] = server.data_dir.glob(f"models/{model_id}.*.plots")
    client.delete(f"/models/{model_id}")
    assert not side_file.exists()
    problem_detail(client.get(f"/models/{model_id}/plots/boundary.svg"), 404, "model_not_found")


def test_a_damaged_side_file_is_named_and_can_be_done_without(server, client):
    model_id = train(client, TINY)["id"]
    [side_file] = server.data_dir.glob(f"models/{model_id}.*.plots")
    side_file.write_bytes(side_file.read_bytes()[:-9])
    assert side_file.stem in problem_detail(client.get(f"/models/{model_id}/plots/roc.svg"), 409, "model_damaged")
    side_file.unlink()
    assert names(client, model_id) == ["boundary", "importance", "effect", "weights"]
    assert "Only 2 support vectors" in client.get(f"/models/{model_id}/plots/boundary.svg").text


def test_the_manual_lists_exactly_the_plots():
    assert re.findall(r"^\| `([\w-]+)` \| [^|]+ \| [^|]+ \|$", MANUAL, re.MULTILINE) == list(KINDS)


@pytest.mark.slow
def test_the_command_draws_from_a_model_file_with_or_without_rows(tmp_path):
    def run(command):
        env = os.environ | {"PATH": f"{os.path.dirname(SVM)}:{os.environ['PATH']}"}
        return subprocess.run(["bash", "-ec", command], cwd=tmp_path, env=env, capture_output=True, text=True)

    (tmp_path / "examples").symlink_to(EXAMPLES)
    assert run(re.search(r"```sh\n(.*?)```", MANUAL, re.DOTALL)[1]).returncode == 0
    assert (tmp_path / "boundary.png").read_bytes().startswith(b"\x89PNG")
    assert "The best is coloured" in (tmp_path / "search.svg").read_text()

    assert "only the support vectors" in run("svm plot fruit.svm boundary -o alone.svg").stderr
    assert "svm plot MODEL roc DATA" in run("svm plot fruit.svm roc -o roc.svg").stderr
    assert ".svg or .png" in run("svm plot fruit.svm search -o search.pdf").stderr
    assert run("svm plot fruit.svm convergence examples/fruit.csv -o again.svg").returncode == 0
    assert "again on the rows of fruit.csv" in " ".join(
        re.findall(r">([^<]+)</text>", (tmp_path / "again.svg").read_text())
    )
