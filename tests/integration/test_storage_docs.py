"""The examples in the manual's pages on aliases and storage."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.integration.helpers import FRUIT, TINY, outcome, predict, submit, train, train_file
from tests.integration.server import serve

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))


def test_the_commands_for_aliases_work(server, client):
    script = examples("aliases.md", "sh").replace("localhost:8000", server.url)
    script = 'curl() { command curl --fail --noproxy "*" "$@"; echo; }\n' + script
    output = subprocess.check_output(["bash", "-e", "-o", "pipefail", "-c", script], cwd=DOCS.parent, text=True)

    assert '"code":"min_score_not_met"' in output
    assert [move["by"] for move in client.get("/aliases/fruit").json()["history"]] == ["put", "put", "train"]
    assert '{"items":[{"id"' in output
    first, retry = output.split()[-2:]
    assert first == retry


@pytest.mark.slow
def test_a_backup_of_a_busy_server_is_whole(tmp_path):
    done = threading.Event()

    def churn(client):
        while not done.is_set():
            made = submit(client, TINY), train_file(client, FRUIT, target="fruit")["id"]
            for model_id in made:
                client.delete(f"/models/{model_id}")

    with serve(tmp_path / "svm-data") as server, ThreadPoolExecutor() as threads:
        live = train(server.client, TINY | {"alias": "live"})
        busy = [threads.submit(churn, server.client) for _ in range(3)]
        try:
            for number in range(3):
                subprocess.run([sys.executable, "-c", examples("storage.md", "python")], cwd=tmp_path, check=True)
                (tmp_path / "svm-snapshot").rename(tmp_path / f"backup{number}")
        finally:
            done.set()
        for thread in busy:
            thread.result()

    for backup in tmp_path.glob("backup*"):
        with serve(backup) as restored:
            assert restored.client.get("/models/live").json() == live
            assert predict(restored.client, "live", [[9, 0]])["predictions"] == ["b"]
            for model in restored.client.get("/models").json()["items"]:
                assert outcome(restored.client, model["id"])["status"] == "ready"
                assert "convergence" in restored.client.get(f"/models/{model['id']}/plots").text
