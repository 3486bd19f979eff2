"""Starts the benchmark's own servers on loopback, loads them with wrk for a set time, and stops them."""

import json
import math
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from benchmarks.measure import Failed

SVM = str(Path(sys.executable).with_name("svm"))
PATIENCE = 300  # Seconds; a cold start compiles.
IDLE_TICKS, IDLE_SECONDS = 2, 0.2  # An idle server takes no more of the CPU's clock ticks than this, in this time.
KEY = secrets.token_hex(32)  # Every server is sent it. Ours checks it.
AUTHORIZATION = f"Bearer {KEY}"
_WRK_SCRIPT = """
wrk.method, wrk.body = "POST", io.open("body.json"):read("*a")
wrk.headers["Content-Type"] = "application/json"
wrk.headers["Authorization"] = os.getenv("AUTHORIZATION")
function done(run, latency)
  local e = run.errors
  print(run.requests / run.duration * 1e6, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


@dataclass(frozen=True)
class Server:
    pid: int
    client: httpx.Client
    seconds_to_ready: float

    def ask(self, method: str, path: str, **request: Any) -> Any:
        response = self.client.request(method, path, **request)
        if response.is_error:
            raise Failed(f"{method} {path} answered {response.status_code}: {response.text:.300}")
        return response.json() if response.content else None

    def train(self, **request: Any) -> str:
        """The id of the model, once it is ready."""
        model = self.ask("POST", "/train", **request)
        if model["status"] != "ready":
            model = self.ask("GET", f"/models/{model['id']}", params={"wait": PATIENCE - 10})
        if model["status"] != "ready":
            raise Failed(f"The model is {model['status']}: {model['error']}")
        return str(model["id"])


@dataclass(frozen=True)
class Load:
    requests_per_second: float
    p99_milliseconds: float


@contextmanager
def our_server(core: int | None = None) -> Iterator[Server]:
    with (
        TemporaryDirectory() as folder,
        started([SVM, "serve", "--host", "127.0.0.1", "--port", "0", "--data-dir", folder], core) as server,
    ):
        _until_idle(server.pid)
        yield server


def family(pid: int) -> list[int]:
    """A process and all its descendants."""
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    return [pid, *(member for child in children for member in family(int(child)))]


def _until_idle(pid: int) -> None:
    """A child that is still starting would take a core from what is timed."""

    def ticks() -> int:
        stats = (Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split() for member in family(pid))
        return sum(int(fields[11]) + int(fields[12]) for fields in stats)  # In user and in kernel mode.

    deadline, before = time.perf_counter() + PATIENCE, -math.inf
    while sys.platform == "linux" and (now := ticks()) - before > IDLE_TICKS:
        if time.perf_counter() > deadline:
            raise Failed("The server did not become idle.")
        before = now
        time.sleep(IDLE_SECONDS)


@contextmanager
def started(command: Sequence[str], core: int | None) -> Iterator[Server]:
    """A server that prints "Ready at URL"."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SVM_")}
    environment["SVM_API_KEY"] = KEY
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as output:
        start = time.perf_counter()
        process = subprocess.Popen(_pinned(command, core), env=environment, stdout=output, stderr=output)
        try:
            while not (ready := re.search(r"Ready at (http://127\.0\.0\.1:\d+)\s", log.read_text())):
                if process.poll() is not None or time.perf_counter() - start > PATIENCE:
                    raise Failed(f"The server did not start: {log.read_text()[-500:]}")
                time.sleep(0.01)
            seconds = time.perf_counter() - start
            headers = {"Authorization": AUTHORIZATION}
            with httpx.Client(base_url=ready[1], headers=headers, timeout=PATIENCE, trust_env=False) as client:
                yield Server(process.pid, client, seconds)
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def require_wrk() -> None:
    if not shutil.which("wrk"):
        raise Failed("This needs the load generator wrk. Install it (Debian: apt-get install wrk).")


def load_predict(server: Server, body: object, connections: int, seconds: int, core: int | None = None) -> Load:
    url = str(server.client.base_url.join("/predict"))
    with TemporaryDirectory() as folder:
        Path(folder, "body.json").write_text(json.dumps(body))
        Path(folder, "post.lua").write_text(_WRK_SCRIPT)
        wrk = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", "post.lua", url]
        report = output_of(_pinned(wrk, core), cwd=folder, env=os.environ | {"AUTHORIZATION": AUTHORIZATION})
    rate, p99, errors = map(float, report.splitlines()[-1].split())
    if errors or not rate:
        raise Failed(f"{errors:.0f} requests failed under load, at {rate:.0f} a second.")
    return Load(rate, p99)


def output_of(command: Sequence[str | Path], **options: Any) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    if done.returncode:
        raise Failed(f"{' '.join(map(str, command[:2]))} failed: {done.stderr[-500:]}")
    return str(done.stdout)


def _pinned(command: Sequence[str], core: int | None) -> list[str]:
    return [*command] if core is None else ["taskset", "--cpu-list", str(core), *command]
