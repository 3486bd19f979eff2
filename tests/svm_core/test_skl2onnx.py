"""skl2onnx converts our estimators wherever it converts scikit-learn's."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skl2onnx import to_onnx
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svm_core.estimators
from svm_core import SVC, SVR
from svm_core.errors import CannotExport
from tests.svm_core.helpers import KERNELS, blobs


def data(n_classes):
    rows, labels = blobs(90, 3, n_classes)
    return np.abs(rows + 2).astype(np.float32), labels


def converted(model, X, **settings):
    """Each output by its name."""
    proto = to_onnx(model, X[:1], **settings)
    onnx.checker.check_model(proto)
    session = onnxruntime.InferenceSession(proto.SerializeToString())
    feed = {name: X[[name]].to_numpy() for name in X} if isinstance(X, pd.DataFrame) else {"X": X}
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True))


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("name", "n_classes", "settings", "options"),
    [
        *((name, 2, {}, None) for name in svm_core.estimators.__all__),
        ("SVC", 2, {}, {"raw_scores": True}),
        ("SVC", 4, {}, None),
        ("SVC", 3, {"decision_function_shape": "ovo"}, {"zipmap": False}),
    ],
)
def test_the_outputs_are_those_of_scikit_learns_classes(name, n_classes, settings, options):
    X, y = data(n_classes)
    ours, theirs = (
        converted(getattr(library, name)(tol=1e-7, **settings).fit(X, y), X, options=options)
        for library in (svm_core, svm)
    )
    assert list(ours) == list(theirs)
    for output, expected in theirs.items():
        clear = np.abs(theirs.get("scores", np.ones((90, 1)))[:, 0]) > 1e-3  # Novelty: not on the boundary.
        assert type(ours[output]) is type(expected)
        assert_allclose(pd.DataFrame(ours[output])[clear], pd.DataFrame(expected)[clear], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("multiclass", ["ovo", "ovr"])
@pytest.mark.parametrize("kernel", [name for name in KERNELS if name != "spectrum"])
def test_every_kernel_gives_our_own_answers_in_float64(kernel, multiclass):
    X, y = data(3)
    X, y = X.astype(float), np.array(["ash", "elm", "oak"])[y]
    model = SVC(multiclass=multiclass, **KERNELS[kernel]).fit(sparse.csr_array(X), y)
    labels, scores = converted(model, X, options={"zipmap": False}).values()
    assert_array_equal(labels, model.predict(X))
    assert_allclose(scores, model.decision_function(X), atol=1e-9)


@pytest.mark.parametrize("opset", [None, *(pytest.param(old, marks=pytest.mark.slow) for old in (12, 15, 18))])
@pytest.mark.parametrize(("n_classes", "class_weight"), [(2, None), (3, None), (2, {0: 6}), (3, {1: 6})])
def test_a_pipeline_gives_its_probabilities(n_classes, class_weight, opset):
    X, y = data(n_classes)
    model = make_pipeline(StandardScaler(), SVC(probability=True, class_weight=class_weight)).fit(X, y)
    mapped, plain = (converted(model, X, target_opset=opset, options=option) for option in (None, {"zipmap": False}))
    assert_array_equal(mapped["output_label"], model.predict(X))
    assert_allclose(pd.DataFrame(mapped["output_probability"]), model.predict_proba(X), atol=1e-5)
    assert_allclose(plain["probabilities"], model.predict_proba(X), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (GridSearchCV(SVC(), {"C": [1, 2]}, cv=2), 2),
        (GridSearchCV(make_pipeline(StandardScaler(), SVC(probability=True)), {"svc__C": [1, 2]}, cv=2), 3),
        (CalibratedClassifierCV(SVC(), ensemble=False, cv=2), 2),
        (CalibratedClassifierCV(SVC(), cv=2), 3),
        (OneVsOneClassifier(SVC()), 3),
        (OneVsRestClassifier(SVC()), 3),
        (VotingRegressor([("a", SVR(kernel="laplacian")), ("b", SVR(kernel="chi2"))]), 3),
    ],
)
def test_they_convert_inside_other_estimators(model, n_classes):
    X, y = data(n_classes)
    first, *others = converted(model.fit(X, y), X).values()
    assert_allclose(first.ravel(), model.predict(X), atol=1e-5)
    if hasattr(model, "predict_proba"):
        assert_allclose(pd.DataFrame(others[0]), model.predict_proba(X), atol=1e-4)


def test_a_frame_has_an_input_for_each_column():
    X, y = data(2)
    frame = pd.DataFrame(X, columns=["row", "t0", "svm"])
    model = SVR(kernel="laplacian").fit(frame, y)
    assert_allclose(converted(model, frame)["variable"][:, 0], model.predict(frame), atol=1e-5)


def test_a_kernel_that_onnx_cannot_compute_is_refused():
    X, y = data(2)
    with pytest.raises(CannotExport, match="precomputed"):
        to_onnx(SVC(kernel="precomputed").fit(X @ X.T, y), X @ X.T)


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports",
    [
        "import skl2onnx; from svm_core import SVC",
        "from svm_core import SVC; assert not {'skl2onnx', 'onnx'} & set(sys.modules); import skl2onnx.convert",
    ],
)
def test_either_may_be_imported_first(imports):
    code = f"import sys, numpy; {imports}; X = numpy.eye(2); skl2onnx.to_onnx(SVC().fit(X, [0, 1]), X)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
