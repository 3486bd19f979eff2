"""A read-only array is another type to the compiler, so none may reach a compiled loop."""

import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from numba.core.dispatcher import Dispatcher
from scipy import sparse

from svm_core import SVC, SVR, OneClassSVM, train
from tests.svm_core.helpers import blobs


def loops_for_read_only_arrays():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("svm_core.")]
    loops = {loop for module in modules for loop in vars(module).values() if isinstance(loop, Dispatcher)}
    return [loop.__name__ for loop in loops if "readonly" in str(list(map(str, sum(loop.signatures, ()))))]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "estimator",
    [SVC(probability=True), SVC(kernel="linear"), SVC(kernel="laplacian"), SVR(), OneClassSVM()],
    ids=repr,
)
def test_memory_mapped_models_and_rows_compile_nothing_new(estimator, container, tmp_path):
    def mapped(value, name):
        joblib.dump(value, tmp_path / name)
        return joblib.load(tmp_path / name, mmap_mode="r")

    rows, labels = blobs(60, 4, 3)
    X, y, weights = mapped((container(rows), labels, np.ones(60)), "rows")
    loaded = mapped(estimator.fit(X, y, weights), "model")
    for size in (1, 60):
        np.testing.assert_array_equal(loaded.predict(X[:size]), estimator.predict(container(rows)[:size]))
    assert not loops_for_read_only_arrays()


@pytest.mark.parametrize("settings", [{}, {"kernel": "linear", "order_by": "time", "cv": 2}, {"sample_weight": "time"}])
def test_a_frames_columns_compile_nothing_new_and_the_model_keeps_none_of_them(settings):
    numbers = np.random.default_rng(0).random((3, 40))
    frame = pd.DataFrame({"x": numbers[0], "time": numbers[1], "kind": list("pq") * 20, "y": numbers[2]})
    model, queries = train(frame, target="y", task="regression", **settings), frame.copy()
    before = model.predict(frame), model.support_vectors()
    frame.iloc[:, 0] = 7.0
    np.testing.assert_array_equal(model.predict(queries), before[0])
    assert model.support_vectors() == before[1]
    assert loops_for_read_only_arrays() == []
