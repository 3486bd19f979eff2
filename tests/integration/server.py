"""Start a real `svm serve` on a free loopback port.

with serve(tmp_path / "data") as server:
    server.client.post("/train", json=...)
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.back_ends import Storage

SVM = Path(sys.executable).with_name("svm")
PATIENCE = 240  # Seconds; a cold start compiles, perhaps on a busy machine.


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    client: httpx.Client
    data_dir: Path
    log: Path
    storage: Storage

    def kill(self):
        self.process.kill()
        self.process.wait()


def eventually(condition, timeout=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.02)
    return value


@contextmanager
def serve(data_dir, *, storage=None, env=None, flags=(), svm=SVM, wait_until_ready=True):
    """Yield a `Server` once it says that it is ready, and stop it afterwards."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("SVM_")}
    storage = storage or Storage()
    announcement = "Ready" if wait_until_ready else "Starting"
    with tempfile.NamedTemporaryFile(suffix=".log") as output:
        log = Path(output.name)
        process = subprocess.Popen(
            [svm, "serve", "--port", "0", "--data-dir", data_dir, *flags],
            env=inherited | storage.env | (env or {}),
            stdout=output,
            stderr=output,
        )

        def announced_address():
            assert process.poll() is None, log.read_text()
            return re.search(rf"{announcement} at (http://[\d.:]+)\s", log.read_text())

        try:
            url = eventually(announced_address)[1].replace("0.0.0.0", "127.0.0.1")
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
                yield Server(process, url, client, Path(data_dir), log, storage)
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
                print(log.read_text())  # pytest shows it when a test fails.
