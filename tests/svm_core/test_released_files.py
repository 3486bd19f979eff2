"""Every release must open the model files of those before it, and give the same answers.

Each file in `model_files` was trained on made-up rows, and is named for its format version. Never write one again:
when the format changes, add more.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from svm_core.formats import native, portable
from tests.svm_core.helpers import table

FILES = sorted(Path(__file__).with_name("model_files").glob("*.svm"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_answers_as_it_did(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    rows, predictions = table(expected.pop("features")), expected.pop("predictions")
    answer = portable.loads(path.read_bytes()).predict(rows, list(expected))
    assert answer["predictions"] == pytest.approx(predictions)
    for name, values in expected.items():
        np.testing.assert_allclose(answer[name], values, rtol=1e-9, atol=1e-9)


def test_every_format_version_has_its_files():
    assert {int(path.name.split("-")[0]) for path in FILES} == set(range(1, native.FORMAT_VERSION + 1))
