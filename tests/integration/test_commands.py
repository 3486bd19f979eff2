"""The commands that need no server, run as a user would."""

import csv
import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest

from svm_core.params import TrainingSettings
from tests.integration.helpers import BASKET, EXAMPLES, FRUIT, ask, endless_job, svm, train_file
from tests.integration.server import SVM

DATA = EXAMPLES / "fruit.csv"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "fruit.svm"
    flags = (
        "--target",
        "fruit",
        "--C",
        "3",
        "--class-weight",
        '{"lime": 2}',
        "--header",
        "true",
        "--probability",
    )
    svm("train", "-", *flags, "--validation", DATA, "-o", path, stdin=FRUIT)
    return path


def refusal(*arguments, status=1):
    result = subprocess.run([SVM, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    return line


def test_the_commands_answer_as_the_api_does(client, model):
    served = train_file(client, FRUIT, target="fruit", C=3, class_weight={"lime": 2}, probability=True)
    query, accept = {"model_id": served["id"], "keep": "id"}, {"Accept": "text/csv"}

    summary = json.loads(svm("inspect", model, "--json"))
    table = svm("predict", model, "-", "--keep", "id", stdin=BASKET)
    lines = svm("predict", model, DATA, "--json").splitlines()

    assert (summary["b"], summary["metrics"]["validation"]["accuracy"]) == (served["b"], 1)
    assert table == client.post("/predict", params=query, content=BASKET, headers=accept).text
    assert [json.loads(line)["prediction"] for line in lines] == ask(client, served, FRUIT)["predictions"]


def test_every_setting_has_a_flag():
    flags = set(re.findall(r"--([\w-]+)", svm("train", "--help")))
    assert {name.replace("_", "-") for name in TrainingSettings.model_fields} <= flags


def test_a_summary_shows_users_text_as_it_is(tmp_path):
    table = b"[red]x,y\n0,[/b]\n1,[/b]\n3,:smile:\x1b[2J\n4,:smile:\x1b[2J\n"
    summary = svm("train", "-", "--target", "y", "--cv", "2", "-o", tmp_path / "model", stdin=table)
    assert all(text in summary for text in ("[red]x", "[/b]", r":smile:\x1b[2J", "accuracy"))
    assert "\x1b" not in summary


def test_errors_are_one_line(model, tmp_path):
    assert "--kernel" in refusal("train", DATA, "--kernal", "rbf", "-o", tmp_path / "model", status=2)
    assert "froot" in refusal("train", DATA, "--target", "froot", "-o", tmp_path / "model")
    assert "absent.csv" in refusal("predict", model, tmp_path / "absent.csv")
    assert "fruit.csv" in refusal("evaluate", DATA, model)
    assert list(tmp_path.iterdir()) == []


def test_the_model_never_overwrites_the_data(tmp_path):
    (tmp_path / "data").write_bytes(FRUIT)
    (tmp_path / "link").symlink_to("data")
    assert "overwrite" in refusal("train", tmp_path / "data", "--target", "fruit", "-o", tmp_path / "link")
    assert (tmp_path / "data").read_bytes() == FRUIT


def test_a_closed_pipe_is_a_quiet_end(model):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([SVM, "predict", model, DATA], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 128 + signal.SIGPIPE)


def test_a_terminal_shows_progress_and_ctrl_c_leaves_the_old_model(tmp_path):
    np.savez(tmp_path / "noise.npz", X=endless_job()["features"], y=endless_job()["labels"])
    (tmp_path / "model").write_text("old")
    screen, terminal = pty.openpty()
    command = [SVM, "train", "noise.npz", "--C", "1e5", "--gamma", "0.2", "-o", "model"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while b"Training" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):  # How a terminal ends.
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)

    assert process.returncode == 128 + signal.SIGINT
    assert b"Traceback" not in shown
    assert sorted(os.listdir(tmp_path)) == ["model", "noise.npz"]
    assert (tmp_path / "model").read_text() == "old"


@pytest.mark.slow
def test_predict_streams_in_bounded_memory(model, tmp_path):
    def peak_kilobytes(n_rows):
        with (tmp_path / "rows.csv").open("w") as rows:
            rows.write("id,weight,width,peel\n")
            rows.writelines(f"{row},68,5.0,green\n" for row in range(n_rows))
        with (tmp_path / "out.csv").open("w+") as out:
            process = subprocess.Popen([SVM, "predict", model, rows.name, "--keep", "id"], stdout=out)
            _, status, usage = os.wait4(process.pid, 0)
            out.seek(0)
            assert status == 0
            for number, row in enumerate(csv.DictReader(out)):
                assert (row["id"], row["prediction"]) == (str(number), "lime")
            assert number == n_rows - 1
        return usage.ru_maxrss

    assert peak_kilobytes(3_000_000) < 1.25 * peak_kilobytes(1_000_000)


@pytest.mark.slow
def test_the_manuals_commands_work(tmp_path):
    manual = (EXAMPLES.parent / "docs" / "cli.md").read_text()
    (tmp_path / "examples").symlink_to(EXAMPLES)
    script = "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL))
    environment = os.environ | {"PATH": f"{SVM.parent}{os.pathsep}{os.environ['PATH']}"}
    output = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=environment, text=True)
    assert "101,lime," in output
    assert "balanced_accuracy" in output
