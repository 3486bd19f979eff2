"""The estimators beside scikit-learn's, which shares no code with them."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import pairwise
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import svm_core.estimators
from svm_core import SVC, SVR, NuSVC, OneClassSVM
from svm_core.errors import InvalidData, InvalidSetting, NotSeparable, TimeLimitReached
from svm_core.estimators import spaces

NAMES = svm_core.estimators.__all__
TIGHT = 1e-9
# LIBSVM holds kernel values in float32, which moves its alphas this far.
CLOSE = {"atol": 1e-3, "rtol": 1e-4}


def blobs(n_classes=3):
    """Overlapping classes, with labels that are not their own numbers; and rows to ask about."""
    X, y = make_blobs(100, 5, centers=n_classes, center_box=(-2, 2), random_state=1)
    X[np.abs(X) < 0.5] = 0
    return X[:80], 2 * y[:80] - 1, X[80:]


def values(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert_allclose(*(part.toarray() if sparse.issparse(part) else part for part in (ours, theirs)), **CLOSE)


def assert_same_model(ours, theirs, queries):
    names = "support_ support_vectors_ n_support_ dual_coef_ intercept_ coef_ classes_ class_weight_ offset_"
    for name in names.split():
        assert hasattr(ours, name) == hasattr(theirs, name), name
        if hasattr(theirs, name):
            assert_same(getattr(ours, name), getattr(theirs, name))
    for name in ("shape_fit_", "fit_status_", "n_features_in_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    for method in ("predict", "decision_function", "score_samples"):
        if hasattr(theirs, method):
            assert_same(getattr(ours, method)(queries), getattr(theirs, method)(queries))


def both(name, **settings):
    if name.endswith("SVC"):
        settings["break_ties"] = settings.get("decision_function_shape") != "ovo"
    return [getattr(module, name)(tol=TIGHT, **settings) for module in (svm_core, svm)]


@pytest.mark.parametrize("name", NAMES)
def test_takes_scikit_learns_parameters_with_its_defaults(name):
    ours, theirs = getattr(svm_core, name), getattr(svm, name)
    assert (theirs().get_params() | {"probability": False}).items() <= (
        {"probability": False} | ours().get_params()
    ).items()
    assert list(inspect.signature(ours.fit).parameters)[:4] == list(inspect.signature(theirs.fit).parameters)
    model = ours(**theirs().get_params()).fit(*blobs()[:2])
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize(("name", "n_classes"), [*((name, 2) for name in NAMES), ("SVC", 4), ("NuSVC", 4)])
def test_attributes_and_answers_match(name, n_classes, kernel, container):
    X, y, queries = blobs(n_classes)
    y = y + np.sin(X[:, 0]) if name.endswith("SVR") else y
    ours, theirs = (model.fit(container(X), y) for model in both(name, kernel=kernel, coef0=1))
    assert_same_model(ours, theirs, container(queries))
    assert ours.kkt_gap_ <= TIGHT


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_neither_threads_nor_sparseness_change_the_alphas(kernel):
    X, y, _ = blobs(4)
    expected = SVC(kernel=kernel, n_jobs=1).fit(X + 1, y).dual_coef_
    for _ in range(20):
        assert_allclose(SVC(kernel=kernel, n_jobs=2).fit(sparse.csr_array(X + 1), y).dual_coef_.toarray(), expected)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 3, 5: 0.2}])
def test_class_weights_and_pairwise_decision_values_match(class_weight):
    X, y, queries = blobs(4)
    models = both("SVC", class_weight=class_weight, decision_function_shape="ovo")
    assert_same_model(*(model.fit(X, y) for model in models), queries)


@pytest.mark.parametrize("name", NAMES)
def test_precomputed_and_callable_kernels_match(name):
    X, y, queries = blobs()
    kernel = pairwise.laplacian_kernel
    assert_same_model(*(model.fit(X, y) for model in both(name, kernel=kernel)), queries)
    assert_same_model(*(model.fit(kernel(X), y) for model in both(name, kernel="precomputed")), kernel(queries, X))


@pytest.mark.parametrize(("most_rows", "whole"), [(spaces.MOST_GRAM_ROWS, True), (100, False)])
def test_a_callable_is_called_once_or_else_on_tiles(monkeypatch, most_rows, whole):
    monkeypatch.setattr(spaces, "MOST_GRAM_ROWS", most_rows)
    X, y = make_blobs(700, centers=2, cluster_std=3, random_state=0)
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return pairwise.rbf_kernel(A, B, gamma=0.1)

    model = SVC(kernel=kernel, tol=1e-6).fit(X, y)
    assert sizes == [700**2] if whole else max(sizes) < 700**2
    assert_allclose(values(model, X), values(svm.SVC(gamma=0.1, tol=1e-6).fit(X, y), X), **CLOSE)


@pytest.mark.parametrize(
    ("settings", "kernel"),
    [
        ({"kernel": "rbf", "sigma": 2}, lambda A, B: pairwise.rbf_kernel(A, B, gamma=1 / 8)),
        ({"kernel": "laplacian", "gamma": 0.3}, lambda A, B: pairwise.laplacian_kernel(A, B, gamma=0.3)),
        ({"kernel": "chi2", "gamma": 0.3}, lambda A, B: pairwise.chi2_kernel(A, B, gamma=0.3)),
        ({"kernel": "intersection"}, lambda A, B: np.minimum(A[:, None], B).sum(axis=2)),
    ],
)
def test_extra_kernels_match_their_formulas_dense_or_sparse(settings, kernel):
    X, y, queries = map(np.abs, blobs())
    expected = values(svm.SVC(kernel=kernel, tol=TIGHT).fit(X, y), queries)
    for training, asking in ((np.asarray, sparse.coo_array), (sparse.csc_array, np.asarray)):
        model = SVC(tol=TIGHT, **settings).fit(training(X), y)
        assert_allclose(values(model, asking(queries)), expected, **CLOSE)


@pytest.mark.parametrize(("kernel", "spread"), [("rbf", np.var), ("laplacian", np.std), ("chi2", np.std)])
def test_gamma_scale_counts_weights_as_copies(kernel, spread):
    X, y, _ = map(np.abs, blobs())
    copies = np.arange(len(X)) % 4
    model = SVC(kernel=kernel).fit(X, y, copies)
    assert model.gamma_ == pytest.approx(1 / (5 * spread(X.repeat(copies, axis=0))))


def test_the_spectrum_kernel_is_the_cosine_of_kmer_counts():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("acg猫"), 12)) for _ in range(60)]
    y = ["ac" in text for text in texts[:40]]
    counts = TfidfVectorizer(analyzer="char", ngram_range=(3, 3), use_idf=False).fit_transform(texts)
    ours = SVC(kernel="spectrum", tol=TIGHT).fit(texts[:40], y)
    theirs = svm.SVC(kernel="linear", tol=TIGHT).fit(counts[:40], y)
    assert_allclose(values(ours, texts[40:]), values(theirs, counts[40:]), **CLOSE)
    assert list(ours.support_vectors_) == [texts[row] for row in theirs.support_]
    assert_same(ours.dual_coef_, theirs.dual_coef_.toarray())


def test_one_against_the_rest_has_a_line_for_each_class():
    X, y, queries = blobs()
    ours = SVC(kernel="linear", multiclass="ovr", tol=TIGHT).fit(X, y)
    expected = values(OneVsRestClassifier(svm.SVC(kernel="linear", tol=TIGHT)).fit(X, y), queries)
    assert_allclose(values(ours, queries), expected, **CLOSE)
    assert_allclose(queries @ ours.coef_.T + ours.intercept_, expected, **CLOSE)
    assert_allclose(ours.dual_coef_ @ ours.support_vectors_, ours.coef_, atol=1e-9)


def test_squared_hinge_is_a_hard_margin_with_a_ridge():
    X, y, _ = blobs(2)
    ours = SVC(loss="squared_hinge", C=2, gamma=0.2, tol=TIGHT).fit(X, y)
    gram = pairwise.rbf_kernel(X, gamma=0.2) + np.eye(len(X)) / 4
    theirs = svm.SVC(kernel="precomputed", C=1e6, tol=TIGHT).fit(gram, y)
    assert_same(ours.dual_coef_, theirs.dual_coef_)
    assert ours.objective_ == pytest.approx(np.abs(theirs.dual_coef_).sum() / 2, rel=1e-5)


@pytest.mark.parametrize("solver", ["smo", "platt", "simplified"])
def test_every_solver_finds_the_hard_margin_or_refuses(solver):
    model = SVC(kernel="linear", C=np.inf, solver=solver, tol=1e-6).fit([[0], [1], [3], [4]], list("aabb"))
    assert_allclose([*model.coef_[0], *model.intercept_], [1, -2], atol=1e-5)
    with pytest.raises(NotSeparable):
        model.fit([[0], [1], [3], [4]], list("abab"))


@pytest.mark.parametrize("estimator", [SVC, NuSVC])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_label_is_the_top_probability(estimator, n_classes):
    X, y, queries = blobs(n_classes)
    model = estimator(probability=True, random_state=3).fit(X, y)
    probabilities = model.predict_proba(queries)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(queries))
    assert_allclose(np.exp(model.predict_log_proba(queries)), probabilities)
    assert_allclose(clone(model).fit(X, y).predict_proba(queries), probabilities)
    assert not np.allclose(model.set_params(random_state=4).fit(X, y).predict_proba(queries), probabilities)


def test_a_class_without_weight_is_left_out():
    model = SVC(kernel="linear").fit([[0], [1], [5], [6], [10], [11]], list("aabbcc"), [0, 0, 1, 1, 1, 1])
    assert list(model.classes_) == ["b", "c"]
    assert list(model.predict([[5], [6], [10], [11]])) == list("bbcc")
    assert list(model.support_) == [3, 4]


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed", pairwise.rbf_kernel])
def test_a_tube_that_holds_every_target_needs_no_support_vectors(kernel):
    model = SVR(kernel=kernel, epsilon=5).fit(np.eye(3), [1, 2, 3])
    assert (model.dual_coef_.shape, list(model.n_support_)) == ((1, 0), [0])
    assert_allclose(model.predict(np.eye(3)), 2)


@pytest.mark.parametrize("name", NAMES)
def test_max_iter_warns_and_leaves_a_usable_model(name):
    X, y, queries = blobs()
    with pytest.warns(ConvergenceWarning, match=r"Solver terminated early \(max_iter=3\)"):
        model = getattr(svm_core, name)(max_iter=3).fit(X, y)
    assert model.fit_status_ == 1
    assert np.all(model.n_iter_ == 3)
    assert model.kkt_gap_ > model.tol
    assert np.isfinite(values(model, queries)).all()


def test_progress_reaches_one_and_a_cancelled_fit_leaves_no_model():
    X, y, _ = blobs()
    reports = []
    model = SVC(n_jobs=1).fit(X, y, on_progress=reports.append)
    assert reports == sorted(reports)
    assert reports[-1] == pytest.approx(1)
    with pytest.raises(ZeroDivisionError):
        model.fit(X, -y, on_progress=lambda done: 1 / 0)
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(TimeLimitReached):
        OneClassSVM(time_limit=1e-9).fit(X)


def test_a_grid_search_over_a_pipeline_matches():
    X, y, _ = blobs()
    grid = {
        "svc__C": np.logspace(-1, 1, 2),
        "svc__kernel": ["linear", "poly"],
        "svc__degree": np.arange(2, 3),
    }
    ours, theirs = (GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, y) for model in both("SVC"))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_cross_validation_splits_a_precomputed_kernel_both_ways():
    X, y, _ = blobs()
    assert_array_equal(*(cross_val_predict(model, X @ X.T, y) for model in both("SVC", kernel="precomputed")))


@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed", "spectrum", pairwise.rbf_kernel])
def test_survives_joblib_and_later_changes_to_its_input(tmp_path, kernel):
    X, y, _ = blobs()
    X = {"precomputed": X @ X.T, "spectrum": X[:, 0].astype(str)}.get(kernel, X)
    training = X.copy()
    model = SVC(kernel=kernel).fit(training, y)
    expected = values(model, X)
    training[:] = training[0]
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(values(joblib.load(tmp_path / "model"), X), expected)
    if kernel == "precomputed":
        assert (tmp_path / "model").stat().st_size < X.nbytes / 4


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (SVC(), np.array([[0, 1], [2, np.nan]]), r"X\[1, 1\] is nan"),
        (SVC(), sparse.csr_array([[0, -1e101], [2, 0]]), r"X\[0, 1\] is -1e\+101"),
        (SVC(), np.eye(3), "y has shape .* X has 3 rows"),
        (SVC(kernel="chi2"), [[1], [-1]], "Row 1, column 0 is -1"),
        (SVC(kernel="spectrum"), ["a", None], "row 1 is None"),
        (SVC(kernel="spectrum"), "ab", "list of strings"),
        (SVC(kernel="precomputed"), np.ones((2, 3)), "square"),
        (SVC(kernel=lambda A, B: A), [[0], [1]], r"returned shape \(2, 1\)"),
        (SVC(kernel=lambda A, B: np.full((2, 2), np.inf)), [[0], [1]], r"kernel\(A, B\)\[0, 0\] is inf"),
    ],
)
def test_bad_data_is_refused_by_place(model, X, message):
    with pytest.raises(InvalidData, match=message):
        model.fit(X, [0, 1])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(C=-1), "'C' cannot be -1"),
        (SVC(gamma=1, sigma=1), "not both"),
        (SVC(n_jobs=0), "n_jobs"),
        (SVC(class_weight={0: -1}), "class_weight"),
        (SVC(multiclass="ovr", decision_function_shape="ovo"), "decision_function_shape"),
        (SVC(kernel="precomputed", solver="newton"), "precomputed"),
        (NuSVC(nu=None), "'nu' cannot be None"),
        (SVR(C=np.inf), "hard margin"),
    ],
)
def test_bad_settings_are_refused_by_name(model, message):
    with pytest.raises(InvalidSetting, match=message):
        model.fit(np.eye(2), [0, 1])


def test_the_settings_import_without_the_heavy_libraries():
    code = "import sys, svm_core.params; print(sorted({'sklearn', 'numba'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_manuals_examples_print_what_their_comments_say(capsys, monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
    for name in NAMES:
        assert [setting for setting in getattr(svm_core, name)().get_params() if f"`{setting}`" not in page] == []
