"""An ONNX export answers in onnxruntime as its model does."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy import sparse

from svm_core.errors import CannotExport
from svm_core.formats import files
from svm_core.formats.onnx import exporting as onnx_export
from tests.svm_core.helpers import FORMULATIONS, KERNELS, blobs, cases, decide, fit, problem, table

NUMERIC_KERNELS = {name: settings for name, settings in KERNELS.items() if name != "spectrum"}


def session_of(model):
    file, options = files.dumps(model, "onnx"), onnxruntime.SessionOptions()
    onnx.checker.check_model(file, full_check=True)
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def assert_agrees(model, rows, inputs=None):
    session = session_of(model)
    names = [output.name for output in session.get_outputs()]
    assert names == ["predictions", "decision_values", *["probabilities"] * model.summary.params["probability"]]
    ours, (predictions, *others) = (
        model.predict(table(rows), names[1:]),
        session.run(None, inputs or {"features": rows}),
    )
    for name, theirs in zip(names[1:], others, strict=True):
        assert theirs.shape == ours[name].shape
        np.testing.assert_allclose(theirs, ours[name], rtol=1e-9, atol=1e-8)
    if model.summary.target_factor:
        np.testing.assert_allclose(predictions, ours["predictions"], rtol=1e-8)
    elif model.task.continuous:
        np.testing.assert_array_equal(predictions, others[0])
    else:
        assert predictions.tolist() == ours["predictions"]
    return predictions


@pytest.mark.parametrize("kernel", cases(NUMERIC_KERNELS))
@pytest.mark.parametrize("formulation", cases(FORMULATIONS))
def test_every_formulation_and_kernel(formulation, kernel):
    settings = formulation | kernel
    model = fit(*problem(settings), scale="minmax", **settings)
    assert_agrees(model, problem(settings, 100, seed=1)[0])


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (2, {"probability": True}),
        (2, {"probability": True, "threshold": 0.2, "positive_class": 0}),
        (2, {"threshold": -0.4}),
        (3, {"probability": True, "multiclass": "ovr"}),
        (3, {"probability": True}),
        (9, {"probability": True}),
        (2, {"probability": True, "class_weight": {"1": 5}}),
        (3, {"probability": True, "class_weight": {"1": 5}}),
        (3, {"probability": True, "class_weight": {"1": 5}, "multiclass": "ovr"}),
        (9, {}),
    ],
)
def test_probabilities_thresholds_and_tied_votes(n_classes, settings):
    assert_agrees(fit(*blobs(90, 4, n_classes), **settings), blobs(300, 4, seed=1)[0])


@pytest.mark.parametrize("names", [["b", "猫"], [False, True], [0.5, 2], [-3, 2**60 + 1], [1, 2**63 + 1]])
def test_labels_keep_their_values(names):
    rows, labels = blobs(30)
    assert set(assert_agrees(fit(rows, [names[label] for label in labels]), rows).tolist()) == set(names)


@pytest.mark.parametrize("n_columns", [1, 3])
@pytest.mark.parametrize("scale", ["none", "standard"])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_columns_far_from_the_origin(kernel, scale, n_columns):
    rows, labels = blobs(60, n_columns)
    assert_agrees(fit(rows + 1.7e9, labels, kernel=kernel, scale=scale), rows[::-1] + 1.7e9 + 0.1)


def test_tight_clusters_far_apart():
    rows, labels = blobs(60)
    rows[20:] += 1e7
    assert_agrees(fit(rows, labels, gamma=0.5), rows + 0.1)


@pytest.mark.parametrize("epsilon", [None, 1e9])
def test_a_scaled_target_and_a_constant_model(epsilon):
    rows, _ = blobs(50)
    assert_agrees(fit(rows, 1e6 + 3e4 * rows[:, 0], task="regression", scale="auto", epsilon=epsilon), rows)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_wide_sparse_models_take_dense_rows(kernel, monkeypatch):
    rows, labels = problem({}, 40, 3000, density=0.005)
    model = fit(sparse.csr_array(rows), labels, kernel=kernel, scale="maxabs")
    assert_agrees(model, rows)
    monkeypatch.setattr(onnx_export, "_MOST_CELLS", 1000)
    with pytest.raises(CannotExport, match="stores every 0"):
        files.dumps(model, "onnx")


def test_categories_and_empty_cells():
    rows, labels = blobs(60)
    jobs, sizes = ["cook", "猫", None], [True, False, 3, 4]
    records = [{"job": jobs[at % 3], "a": a, "size": sizes[at % 4], "b": b} for at, (a, b) in enumerate(rows.tolist())]
    model = fit(records, labels, scale="auto", probability=True, types={"size": "category"})
    numbers = np.array([[0.5, np.nan], [1, 2], [np.nan, 0], [0, 0]])
    cells = [["cook", "True"], ["unseen", "3.0"], ["", "4"], ["NA", "false"]]
    queries = [
        {"job": job, "size": size, "a": a if a == a else None, "b": b if b == b else None}
        for (job, size), (a, b) in zip(cells, numbers.tolist(), strict=True)
    ]
    assert_agrees(model, queries, {"features": numbers, "categories": np.array(cells, object)})
    metadata = {key: json.loads(text) for key, text in session_of(model).get_modelmeta().custom_metadata_map.items()}
    assert metadata == {"classes": [0, 1], "features": ["a", "b"], "categories": ["job", "size"]}


def test_an_imported_model_keeps_its_way_with_tied_votes():
    rows, labels = blobs(90, 4, 9)
    assert_agrees(files.loads(files.dumps(fit(rows, labels), "libsvm")), blobs(300, 4, seed=1)[0])


@pytest.mark.parametrize("kind", ["text", "date", "sequence"])
def test_other_columns_are_refused_by_name(kind):
    records = [{"x": at, "when": f"2024-01-{at + 10}"} for at in range(10)]
    with pytest.raises(CannotExport, match=f"{kind} column 'when'"):
        files.dumps(fit(records, [0, 1] * 5, types={"when": kind}), "onnx")


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(CannotExport, match="pip install onnx"):
        files.dumps(fit(*blobs(10)), "onnx")


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_columns_that_never_occurred_count_beside_huge_values_and_empty_cells(kernel):
    random, rows = np.random.default_rng(0), np.zeros((24, 70_000))
    rows[:, 5::7001] = random.normal(size=(24, 10))
    rows[:, 5] += 1e9
    model = fit(sparse.csr_array(rows[:20]), [0, 1] * 10, kernel=kernel, gamma=0.1)
    rows[20:, 9], rows[23, 7006] = [0, 0.5, 1, 2], np.nan
    (values,) = session_of(model).run(["decision_values"], {"features": rows[20:]})
    assert values == pytest.approx(decide(model, sparse.csr_array(rows[20:])), abs=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_robust_scaling_and_a_log_target(kernel):
    random = np.random.default_rng(0)

    def made(n_rows):
        tailed, counts = random.lognormal(0, 2, n_rows), random.poisson(1, n_rows)
        crowded = 1e15 + random.integers(0, 3, n_rows)  # Too close for its knots to differ.
        rows = np.column_stack([tailed, counts, crowded, random.choice([2, 5], n_rows), np.ones(n_rows)])
        rows[::7, :2] = np.nan
        return rows

    rows = made(80)
    prices = 1 + np.nan_to_num(rows[:, 0])
    model = fit(rows, prices, task="regression", kernel=kernel, scale="robust", target_scale="log")
    odd = np.array([[1e90] * 5, [-1e90] * 5, [np.nan] * 5, [0.3] * 5])
    assert_agrees(model, np.vstack([rows, made(80), odd]))
