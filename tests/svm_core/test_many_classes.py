"""A model of hundreds of classes is right, and what it says about itself stays small."""

import tracemalloc
from itertools import combinations

import numpy as np
import orjson
import pytest
from scipy import sparse
from sklearn.svm import SVC

from svm_core.data.table import Table
from svm_core.errors import CannotExport, InvalidData, InvalidModelFile
from svm_core.formats import files, native
from svm_core.model import probabilities as coupling
from svm_core.model.support_vectors import support_page
from tests.svm_core.helpers import blobs, decide, fit, probabilities, table
from tests.svm_core.test_broken_models import opened, sealed
from tests.svm_core.test_onnx_format import assert_agrees

CLASSES, MACHINES = 140, 140 * 139 // 2


def clusters(n_classes, rows_of_each=3, seed=0):
    labels, centres = (
        np.arange(n_classes * rows_of_each) % n_classes,
        np.random.default_rng(0).normal(size=(n_classes, 5)),
    )
    return 3 * centres[labels] + np.random.default_rng(seed).normal(0, 0.5, (len(labels), 5)), labels


def fit_clusters(n_classes=CLASSES, **settings):
    return fit(*clusters(n_classes), task="classification", **settings)


def json_size(items):
    return sum(len(item.model_dump_json()) for item in items)


@pytest.fixture(scope="module")
def model():
    return fit_clusters(gamma=0.05, tol=1e-8, probability=True)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_values_and_votes_are_scikit_learns_in_any_batch(kernel):
    ours, queries = fit_clusters(kernel=kernel, gamma=0.05, tol=1e-8), clusters(CLASSES, 1, seed=1)[0]
    theirs = SVC(kernel=kernel, gamma=0.05, tol=1e-8, decision_function_shape="ovo").fit(*clusters(CLASSES))
    np.testing.assert_allclose(-ours.machines.values(queries), theirs.decision_function(queries), atol=1e-4)
    scores = theirs.set_params(decision_function_shape="ovr").decision_function(queries)
    for rows in queries, queries[:1], queries[:5], sparse.csr_array(queries[:2]):
        np.testing.assert_allclose(decide(ours, rows), scores[: rows.shape[0]], atol=1e-4)


def test_coupling_by_iteration_solves_the_same_system(model, monkeypatch):
    queries = clusters(CLASSES, 1, seed=1)[0][:20]
    found = probabilities(model, queries)
    monkeypatch.setattr(coupling, "_MOST_ELIMINATED", CLASSES)
    np.testing.assert_allclose(found, probabilities(model, queries), rtol=1e-9, atol=1e-12)


def test_the_summary_counts_every_machine_and_lists_the_first():
    summary = fit_clusters(kernel="linear").summary
    assert summary.n_machines == MACHINES
    assert [len(each) for each in (summary.machines, summary.b, summary.w, summary.margin_width)] == [100] * 4
    assert json_size([summary]) < 100_000


def test_a_hundred_classes_keep_an_entry_for_each_machine():
    model = fit_clusters(100)
    page = support_page(model, 0, 1000)
    assert len(model.summary.machines) == len(model.summary.b) == len(page[0].alpha) == 4950
    assert "against" not in page[0].model_dump()
    assert json_size(page) < 3e6


def test_a_support_vector_lists_only_its_own_machines(model):
    (rows, labels), pairs = clusters(CLASSES), list(combinations(range(CLASSES), 2))
    for vector in support_page(model, 60, 130)[::23]:
        values, own = model.machines.values(rows[[vector.row]])[0], labels[vector.row]
        stored = model.machines.coefficients[[model.support.rows.tolist().index(vector.row)]].toarray()[0]
        machines = [pairs.index((min(own, other), max(own, other))) for other in vector.against]
        assert machines == np.flatnonzero(stored).tolist()
        assert (np.array(vector.alpha) * vector.sign).tolist() == stored[machines].tolist()
        assert vector.slack == pytest.approx(np.maximum(1 - vector.sign * values[machines], 0), abs=1e-6)


LARGE_VECTORS = {
    "classes": lambda: fit_clusters(200),
    "wide rows": lambda: fit(*blobs(12, 60_000)),
    "wide sparse rows": lambda: fit(sparse.csr_array(blobs(12, 30_000)[0]), [0, 1] * 6),
    "long texts": lambda: fit([f"{row} {'x' * 5} " * 90_000 for row in range(6)], [0, 1] * 3, types={"x0": "category"}),
}


@pytest.mark.parametrize("case", LARGE_VECTORS)
def test_pages_of_large_vectors_are_short_and_miss_none(case):
    model, rows, pages = LARGE_VECTORS[case](), [], 0
    while page := support_page(model, len(rows), len(rows) + 1000):
        assert json_size(page) < 6e6
        rows, pages = rows + [vector.row for vector in page], pages + 1
    assert pages > 1
    assert rows == model.support.rows.tolist()


def test_a_file_of_format_1_that_lists_every_machine_opens_with_a_short_summary(model):
    manifest, arrays = opened(native.dumps(model))
    del manifest["summary"]["n_machines"]
    listed = [{"negative": low, "positive": high} for low, high in combinations(range(CLASSES), 2)]
    manifest["summary"] |= {"machines": listed, "b": model.machines.b.tolist()}
    released = native.loads(sealed(manifest | {"format_version": 1}, arrays))
    assert released.summary == model.summary
    assert support_page(released, 0, 2) == support_page(model, 0, 2)


def test_exports_grow_with_the_coefficients_and_agree():
    model, queries = fit_clusters(), clusters(CLASSES, 1, seed=1)[0][:20]
    assert len(files.dumps(model, "onnx")) < 2e6
    assert_agrees(model, queries)
    imported = files.loads(files.dumps(model, "libsvm"))
    np.testing.assert_allclose(imported.machines.values(queries), model.machines.values(queries), atol=1e-9)
    assert len(imported.summary.machines) == 100


def test_an_export_that_would_be_nearly_all_zeros_is_refused():
    rows = sparse.hstack([sparse.eye_array(2000)] * 10, "csr")
    with pytest.raises(CannotExport, match="limit is 25,000,000"):
        files.dumps(fit(rows, [0, 1] * 1000), "onnx")


def test_a_libsvm_model_of_more_classes_than_training_takes_is_refused_by_its_header():
    with pytest.raises(InvalidModelFile, match="9,000 classes, and the limit is 1,000"):
        files.loads(b"svm_type c_svc\nkernel_type linear\nnr_class 9000\n")


def test_an_overflow_names_the_row_of_the_whole_file():
    model = fit(*blobs(20), kernel="poly", degree=9)
    with pytest.raises(InvalidData, match="row 5001,"):
        model.predict(Table(np.array([[0, 0], [1e90, 1e90]]), row_numbers=np.arange(5000, 5002)))


@pytest.mark.slow
def test_a_thousand_classes_train_predict_and_list_in_little_memory():
    rows, labels = clusters(1000)
    tracemalloc.start()
    try:
        model = fit(rows, labels, task="classification", time_limit=300)
        answer, page = model.predict(table(rows[:300])), support_page(model, 0, 1000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200e6
    assert np.mean(answer["predictions"] == labels[:300]) > 0.8
    assert len(orjson.dumps(model.summary.model_dump())) < 50_000
    assert json_size(page) < 4e6
