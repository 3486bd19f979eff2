"""Every release must open the model files of those before it, and give the same answers.

Each file in `model_files` was trained on made-up rows, and is named for its format version. Never write one again:
when the format changes, add more with `write_model_files`.
"""

import json

import numpy as np
import pytest

from svm_core.formats import files, native
from tests.svm_core.write_model_files import FOLDER, listings, table_for

FILES = sorted(FOLDER.glob("*.svm"))


def assert_same(found, expected):
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_same(found[name], value)
    elif isinstance(expected, list):
        for one, other in zip(found.tolist() if isinstance(found, np.ndarray) else found, expected, strict=True):
            assert_same(one, other)
    else:
        assert found == (pytest.approx(expected, rel=1e-9, abs=1e-9) if isinstance(expected, float) else expected)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_file_answers_as_it_did_even_when_saved_again(path):
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    question, opened = expected.pop("features"), files.loads(path.read_bytes())
    include = expected.keys() & {"decision_values", "probabilities", "explanations"}
    for model in opened, files.loads(native.dumps(opened)):
        assert_same(model.predict(table_for(model, question), include, top=1) | listings(model), expected)


def test_every_format_version_has_its_files():
    assert {int(path.name.split("-")[0]) for path in FILES} == set(range(1, native.FORMAT_VERSION + 1))
