"""With `support_vectors` false, a linear model keeps no training row, and is otherwise the same model."""

import numpy as np
import pytest
from scipy import sparse

from svm_core.errors import InvalidSetting, NoSupportVectors
from svm_core.formats import files, native
from svm_core.formats.libsvm import exporting as libsvm_export
from svm_core.model.support_vectors import support_page
from tests.libsvm_tools import Tools, as_text
from tests.svm_core.helpers import FORMULATIONS, blobs, cases, fit, predict, problem, table
from tests.svm_core.test_onnx_format import assert_agrees
from tests.svm_core.test_released_files import assert_same

NOTES = [f"{word} fruit in the box, lot {row}" for row, word in enumerate(["sweet", "rotten"] * 10)]
RECORDS = [{"job": "abc"[row % 3], "age": row * 7 % 11, "born": f"2001-02-{row + 1:02}"} for row in range(20)]
OTHERS = {
    "probabilities": (*blobs(60, 3, 3), {"probability": True, "class_weight": {"1": 3}}),
    "far from zero": (blobs(60)[0] + 1e9, blobs(60)[1], {}),
    "sparse": (sparse.random_array((40, 500), density=0.02, rng=0).tocsr(), [0, 1] * 20, {}),
    "text": (NOTES, [0, 1] * 10, {}),
    "records": (RECORDS, [0, 1] * 10, {"scale": "auto"}),
    "sequences": (*problem({"kernel": "spectrum"}), {"kernel": "spectrum"}),
}
PROBLEMS = {name: (*problem(settings), settings) for name, settings in FORMULATIONS.items()} | OTHERS


def lean(rows, labels, **settings):
    """As it is read from its file."""
    return files.loads(native.dumps(fit(rows, labels, **{"kernel": "linear"} | settings, support_vectors=False)))


@pytest.mark.parametrize("case", cases(PROBLEMS))
def test_it_answers_and_explains_as_the_whole_model_does(case):
    rows, labels, settings = case
    whole, model = fit(rows, labels, **{"kernel": "linear"} | settings), lean(rows, labels, **settings)
    include = ["decision_values", "explanations", *["probabilities"] * whole.summary.params["probability"]]
    expected = whole.predict(table(rows), include)
    expected |= {name: values.tolist() for name, values in expected.items() if isinstance(values, np.ndarray)}
    assert_same(model.predict(table(rows), include), expected)
    assert model.summary.model_dump(exclude={"params", "fit", "support"}) == whole.summary.model_dump(
        exclude={"params", "fit", "support"}
    )


def test_the_file_holds_no_row_and_does_not_grow_with_them():
    rows, labels = blobs(5000, 4)
    model = lean(rows, labels)
    file = native.dumps(model)
    assert len(file) < 6000
    assert model.summary.n_support > 1000
    assert not any(row.tobytes() in file for row in rows)
    assert lean(*blobs(20)).summary.support is None


def test_it_says_why_it_has_no_support_vectors_to_list():
    with pytest.raises(NoSupportVectors, match="support_vectors false"):
        support_page(lean(*blobs(20)), 0, 10)


@pytest.mark.parametrize("scale", ["none", "standard"])
@pytest.mark.parametrize("name", ["C-SVC", "one-vs-one", "epsilon-SVR", "one-class"])
def test_onnxruntime_and_svm_predict_agree_with_it(tmp_path, name, scale):
    settings = FORMULATIONS[name] | {"scale": "maxabs" if (name, scale) == ("one-class", "standard") else scale}
    model, rows = lean(*problem(settings), **settings), problem(settings, 50, seed=1)[0]
    assert_agrees(model, rows)
    ranges = files.dumps(model, "libsvm-range") if libsvm_export.needs_ranges(model) else None
    file = files.dumps(model, "libsvm")
    theirs = Tools(tmp_path).predict(file, as_text(rows), ranges)
    np.testing.assert_allclose(theirs, predict(files.loads(file, ranges), rows), atol=1e-4)
    values = [each.machines.values(each.features.apply(table(rows))) for each in (model, files.loads(file, ranges))]
    np.testing.assert_allclose(*values, atol=1e-9)


def test_the_automatic_kernel_is_then_linear():
    assert lean(*blobs(20), kernel="auto").summary.params["kernel"] == "linear"


@pytest.mark.parametrize("settings", [{"kernel": "rbf"}, {"kernel": "auto", "gamma": 2}])
def test_a_kernel_without_w_is_refused(settings):
    with pytest.raises(InvalidSetting, match="Set kernel to 'linear', or remove support_vectors"):
        lean(*blobs(20), **settings)


def test_more_weights_than_a_file_should_hold_are_refused():
    rows = sparse.eye_array(400, 3000, format="csr")
    with pytest.raises(InvalidSetting, match=r"limit is 50,000,000 in all\. Set multiclass to 'ovr'"):
        lean(rows, np.arange(400) // 2, task="classification")
