"""Compiled loops give the same answers on any processor, and their cache never outlives the source."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import svm_core
from svm_core.runtime.compiled import jit

pytestmark = pytest.mark.slow

AT_THE_OTHER_WIDTH = """
from svm_core.runtime.compiled import jit

jit.LANE_BYTES = {256: 512, 512: 256}[jit.LANE_BYTES]

import numpy as np
import sklearn.svm

from svm_core import SVC
from svm_core.runtime.compiled.scratch import whole_lanes

random = np.random.default_rng(0)
# Rows that end in part of a vector; pairs in batches; rounds in float32; and points that go through BLAS.
cases = (37, 3, 2, "poly"), (203, 4, 6, "rbf"), (2301, 5, 2, "rbf"), (301, 170, 2, "rbf")
for n_rows, n_columns, n_classes, kernel in cases:
    rows, labels = random.normal(size=(n_rows, n_columns)), np.arange(n_rows) % n_classes
    rows[:, 0] += labels
    settings = {"kernel": kernel, "tol": 1e-6, "decision_function_shape": "ovo"}
    ours, theirs = (make(**settings).fit(rows, labels) for make in (SVC, sklearn.svm.SVC))
    for some in rows, rows[:1]:
        np.testing.assert_allclose(ours.decision_function(some), theirs.decision_function(some), atol=1e-4)
print(whole_lanes(1, np.dtype(np.uint8)))
"""

LOOP = """
from typing import NamedTuple

from svm_core.runtime.compiled.jit import jit


class Pair(NamedTuple):
    first: int
    second: int


@jit
def total(pair):
    return pair.first + pair.second
"""
CALL = "from svm_core.{}.loop import Pair, total; print(total(Pair(2, 3)), len(total.stats.cache_hits))"


def output_of(program, folder):
    """With the package in `folder`, whose cache is its own."""
    env = os.environ | {"PYTHONPATH": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    run = subprocess.run([sys.executable, "-c", program], cwd=folder, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


@pytest.fixture
def package(tmp_path):
    return Path(shutil.copytree(svm_core.__path__[0], tmp_path / "svm_core", ignore=lambda *_: ["__pycache__"]))


def test_the_other_width_of_vector_agrees_with_libsvm(package):
    assert {int(output_of(AT_THE_OTHER_WIDTH, package.parent)), jit.LANE_BYTES} == {256, 512}


def test_a_cache_from_before_a_module_moved_is_passed_over(package):
    (package / "zone").mkdir()
    (package / "zone" / "loop.py").write_text(LOOP)
    assert [output_of(CALL.format("zone"), package.parent) for _ in range(2)] == ["5 0", "5 1"]
    (package / "zone").rename(package / "zones")  # No file's text changes, nor their order.
    assert output_of(CALL.format("zones"), package.parent) == "5 0"
