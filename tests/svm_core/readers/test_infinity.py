"""In every format, infinity is a mark of an empty cell, which `types` overrules."""

import json

import numpy as np
import pandas as pd
import pytest

from svm_core.data.readers import read_file
from svm_core.params import TrainingSettings
from svm_core.workflows.training import Training, training_hints
from tests.svm_core.readers.conftest import saved

FRAME = pd.DataFrame({"ratio": [np.inf, -np.inf, *np.tile([0.5, 1.25, 7.75], 6)], "y": [0, 0, 1, 1] * 5})
FILES = {
    "csv": lambda: FRAME.to_csv(index=False),
    "parquet": lambda: saved(FRAME.to_parquet),
    "json": lambda: json.dumps(FRAME.to_dict("records")),
    "npy": lambda: saved(np.save, FRAME.to_records(index=False)),
}


@pytest.mark.parametrize("form", FILES)
@pytest.mark.parametrize(("types", "expected"), [({}, [("missing_marks", "ratio", 2)]), ({"ratio": "category"}, [])])
def test_infinity_is_empty_unless_its_column_is_a_category(put, form, types, expected):
    settings = TrainingSettings(target="y", types=types)
    contents = read_file(put(FILES[form]()), settings, training_hints(settings, None))
    guesses = Training.of(settings, contents, None, None).dataset.guesses
    assert [(guess.code, guess.column, guess.n_rows) for guess in guesses] == expected
