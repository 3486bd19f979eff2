"""Deleting a model, or stopping the server, at each moment of a job."""

import json
import time

import pytest

from tests.integration.helpers import FRUIT, TINY, endless_job, stored_files, submit, train, until_training, upload
from tests.integration.server import eventually, serve
from tests.integration.test_access import half_sent

pytestmark = pytest.mark.slow


def test_deleting_a_job_at_any_moment_or_outlasting_a_stop_logs_no_fault(tmp_path):
    # The second worker keeps no parsed rows, so its jobs are read from their uploads.
    with serve(tmp_path, flags=["--workers", "2"], env={"SVM_TRAINERS": "1"}) as server:
        client = server.client
        client.headers["Connection"] = "close"
        for step in range(40):
            by_file = step % 2
            job = (
                upload(client, "/train", FRUIT, target="fruit", wait=0).json()["id"]
                if by_file
                else submit(client, TINY)
            )
            time.sleep(step % 10 * 0.004)
            assert client.delete(f"/models/{job}").status_code == 204
        train(client, TINY)
        eventually(lambda: len(stored_files(server)) == 2, 10)  # That model and its side file.

        until_training(client, submit(client, endless_job()))
        with half_sent(server, "/predict", len(json.dumps(TINY))):
            server.process.terminate()
            assert server.process.wait() == 0

        log = server.log.read_text()
    assert "Traceback" not in log
    assert '"outcome": "failed"' not in log
