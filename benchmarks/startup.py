"""How long a user waits before anything happens."""

import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import svm_core
from benchmarks.contenders import Run
from benchmarks.measure import clocked, timed
from benchmarks.results import OUR, Entry, Row
from benchmarks.servers import SVM, our_server, output_of


def startup_rows(name: str, seconds: Callable[[], float], run: Run, *, most: float) -> list[Row]:
    return [Row(name, "", {OUR: Entry(seconds())}, allowance=most)]


def serve_seconds() -> float:
    def start() -> float:
        with our_server() as server:
            return server.seconds_to_ready

    return min(start() for _ in range(3))


def help_seconds() -> float:
    return timed(lambda: output_of([SVM, "--help"])).seconds


def compile_seconds() -> float:
    """In a copy of the package, where neither of the two caches holds anything."""
    with TemporaryDirectory() as folder:
        package = Path(svm_core.__file__).parent
        shutil.copytree(package, Path(folder, package.name), ignore=shutil.ignore_patterns("__pycache__"))
        environment = os.environ | {"PYTHONPATH": folder, "XDG_CACHE_HOME": folder}
        command = [sys.executable, "-m", "svm_core.warmup"]
        return clocked(lambda: output_of(command, cwd=folder, env=environment))[0]
