"""Every release must load the estimators that those before it pickled, and give the same answers.

Each file in `pickles` was fitted on made-up rows, and saved by `joblib.dump`. Never write one again.
"""

import json
import pickle
import re
from pathlib import Path

import joblib
import pytest
from scipy import sparse

from tests.svm_core.test_released_files import assert_same

FILES = sorted(Path(__file__).with_name("pickles").glob("*.joblib"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


@each_file
@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_a_released_pickle_answers_as_it_did_even_when_pickled_again(path, mmap_mode):
    expected, loaded = json.loads(path.with_suffix(".json").read_bytes()), joblib.load(path, mmap_mode)
    for estimator in loaded, pickle.loads(pickle.dumps(loaded)):
        for name, answer in expected["methods"].items():
            assert_same(getattr(estimator, name)(expected["X"]), answer)
        for name, value in expected["attributes"].items():
            found = getattr(estimator, name)
            assert_same(found.toarray() if sparse.issparse(found) else found, value)


@each_file
def test_a_new_pickle_names_no_class_of_ours_but_the_estimator(path):
    estimator = joblib.load(path)
    modules = re.findall(rb"svm_core[\w.]*", pickle.dumps(estimator, protocol=2))
    assert modules == [type(estimator).__module__.encode()]
