"""Machines whose kernel has an embedding are exact, and do what any model does."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from svm_core.dataset import make_dataset
from svm_core.errors import CannotExport, InvalidModelFile
from svm_core.fitting.distinct import merge_repeats
from svm_core.fitting.fit import fit_machines, fitted_values
from svm_core.fitting.problem import Layout, Problem
from svm_core.formats import files, native
from svm_core.kernels.formulas import Kernel
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.solvers.smo import products
from tests.svm_core import oracles
from tests.svm_core.helpers import cases, decide, fit, table
from tests.svm_core.test_embeddings import KERNELS, in_parts, made_up_embedding, made_up_rows, plain_kernel
from tests.svm_core.test_onnx_format import assert_agrees

LEARNED = Kernel("matern", 0.2, embedding=made_up_embedding())
_DENSE = sparse.csr_array(np.random.default_rng(0).normal(size=(18, 170)))  # Its points go through BLAS.
WIDE = Kernel("matern", 0.001, embedding=replace(made_up_embedding(), joint=_DENSE))
SQUARED = {"loss": "squared_hinge"}
REGRESSION = {"task": "regression", "epsilon": 0.05, "target_scale": "linear"}
FORMULATIONS = {
    "squared": {"C": 20.0} | SQUARED,
    "hinge": {"C": 2.0},
    "many classes": {"C": 2.0, "multiclass": "ovo"} | SQUARED,
    "squared SVR": {"C": 20.0} | REGRESSION | SQUARED,
    "SVR": {"C": 2.0} | REGRESSION,
}


def labelled(n_rows, settings):
    rows = made_up_rows(n_rows)
    values = np.sin(2 * rows[:, 0]) * rows[:, 1] + abs(rows[:, 2]) + np.random.default_rng(4).normal(0, 0.3, n_rows)
    edges = [0, 0.5, 1, 1.5] if "multiclass" in settings else [0.8]
    return rows, values if "task" in settings else np.digitize(values, edges)


def solve_and_judge(kernel, n_rows, settings, form=np.asarray):
    """Recomputes each machine's gap from its alphas. Returns the last one's dual, its objective, and the kernel."""
    (rows, labels), weights = labelled(n_rows, settings), 1.0 + np.arange(n_rows) % 2
    params = Params(**{"task": "classification", "kernel": kernel.name, "scale": "none"} | settings)
    targets = make_dataset(table(rows), labels.tolist(), weights.tolist(), params).targets
    layout = Layout(merge_repeats(form(rows), targets.values, targets.weights), kernel, np.zeros(7), {})
    found = fit_machines(Problem(form(rows), targets, params, layout=layout), params, Monitor(), 2)
    gram, coefficients = plain_kernel(kernel, rows, rows), np.zeros((n_rows, len(found.reports)))
    coefficients[found.support] = found.machines.coefficients.toarray()
    values = gram @ coefficients + found.machines.b
    np.testing.assert_allclose(found.machines.values(form(rows)), values, atol=1e-7)
    if "task" in settings:
        np.testing.assert_allclose(fitted_values(found, form(rows), params, Monitor(), 1), values[:, 0], atol=1e-7)
    for own, task in zip(coefficients.T, oracles.tasks(labels, weights, settings), strict=True):
        dual = oracles.Dual.of(task, settings, settings["C"], settings.get("epsilon"))
        least, most = dual.edges(dual.alphas(own), gram @ own)
        assert least - most <= params.tol
        assert abs(own.sum()) < 1e-8
    return dual, dual.objective(dual.alphas(own), gram @ own), gram


@pytest.mark.parametrize("settings", cases(FORMULATIONS))
def test_a_general_optimiser_finds_the_same_optimum(settings):
    dual, objective, gram = solve_and_judge(LEARNED, 30, settings | {"tol": 1e-6})
    assert objective == pytest.approx(dual.optimum(gram), rel=1e-6)


@pytest.mark.parametrize("settings", cases(FORMULATIONS))
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gap_is_within_tol(kernel, settings):
    solve_and_judge(kernel, 200, settings, sparse.csr_array if settings["C"] < 10 else np.asarray)


@pytest.mark.slow
@pytest.mark.parametrize("settings", cases(FORMULATIONS))
@pytest.mark.parametrize("memory", [None, 6 << 20], ids=["stored whole", "by blocks"])
@pytest.mark.parametrize("kernel", [LEARNED, WIDE, KERNELS[0], KERNELS[4]])
def test_the_gap_of_a_large_problem_is_within_tol(kernel, memory, settings, monkeypatch):
    monkeypatch.setattr(products, "_bytes_for_all_solves", memory)
    solve_and_judge(kernel, 2300, settings)


@pytest.mark.slow
@pytest.mark.parametrize("settings", cases(FORMULATIONS))
def test_a_tol_beyond_float32_is_met(settings):
    solve_and_judge(LEARNED, 600, settings | {"tol": 1e-8})


@pytest.mark.parametrize("settings", cases(FORMULATIONS | {"weighted": {"class_weight": "balanced"} | SQUARED}))
def test_the_training_scores_are_those_of_predicting_the_rows(settings):
    rows, labels = labelled(300, settings)
    rows[-20:], labels[-10:], weights = rows[:20], labels[10:20], (np.arange(300) % 3 + 0.5).tolist()
    model = fit(rows, labels, weights, kernel="matern", **settings | {"C": 0.3})
    wrong = np.array(model.predict(table(rows))["predictions"]) - labels
    if "task" in settings:
        assert model.summary.metrics.train.rmse == pytest.approx(
            np.average(wrong**2, weights=weights) ** 0.5, rel=1e-10
        )
    else:
        assert model.summary.metrics.train.accuracy == pytest.approx(np.average(wrong == 0, weights=weights), rel=1e-10)
        assert wrong.any()


def model_with(kernel, **settings):
    """The alphas are another kernel's, which no format minds."""
    model = fit(*labelled(60, settings), kernel="matern" if kernel.name == "linear" else kernel.name, **settings)
    return replace(model, machines=replace(model.machines, kernel=kernel, centre=np.zeros(7)))


@pytest.mark.parametrize("kernel", KERNELS[1:-1])
def test_the_file_gives_the_same_values(kernel):
    model, rows = model_with(kernel), made_up_rows(40, seed=5)
    np.testing.assert_array_equal(decide(native.loads(native.dumps(model)), rows), decide(model, rows))


def _with_curves(**changes):
    embedding = made_up_embedding()
    return replace(embedding, curves=replace(embedding.curves, **{k: np.array(v) for k, v in changes.items()}))


@pytest.mark.parametrize(
    "embedding",
    cases(
        {
            "a curve of no column": _with_curves(columns=[2, 1, 7]),
            "a curve without knots": _with_curves(starts=[0, 6, 6, 11]),
            "too few knots": _with_curves(starts=[0, 6, 7, 12]),
            "knots that descend": _with_curves(knots=-np.arange(11.0)),
            "a short map": replace(made_up_embedding(), joint=made_up_embedding().joint[:-1]),
            "an infinite weight": replace(made_up_embedding(), additive=made_up_embedding().additive * np.inf),
            "needless dimensions": replace(made_up_embedding(), joint=sparse.csr_array((18, 10**9))),
            "a part beyond the end": replace(in_parts(made_up_embedding()), part_starts=np.array([0, 2, 3, 8])),
            "an empty part": replace(in_parts(made_up_embedding()), part_starts=np.array([0, 2, 2, 7])),
            "too few shares": replace(in_parts(made_up_embedding()), shares=np.array([0.5, 0.5])),
        }
    ),
)
def test_a_file_with_an_impossible_embedding_is_refused(embedding):
    with pytest.raises(InvalidModelFile, match="inconsistent in its kernel"):
        native.loads(native.dumps(model_with(replace(LEARNED, embedding=embedding))))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("settings", [REGRESSION, {"multiclass": "ovo", "probability": True}])
def test_onnx_answers_as_the_model_does(kernel, settings):
    rows = made_up_rows(60, seed=5) * 1.5
    rows[:4, 0] = -1, 0, 0.2, 2  # The knots themselves.
    assert_agrees(model_with(kernel, **settings), rows)


@pytest.mark.parametrize("kernel", [KERNELS[0], LEARNED, KERNELS[3]])
def test_libsvm_refuses_and_names_a_kernel_that_it_has(kernel):
    with pytest.raises(CannotExport, match="train it with kernel 'rbf'"):
        files.dumps(model_with(kernel), "libsvm")


def test_an_explanation_lists_each_vectors_whole_kernel():
    model, rows = model_with(KERNELS[4]), made_up_rows(3, seed=5)
    parts = plain_kernel(KERNELS[4], rows, model.machines.vectors) * model.machines.coefficients.toarray()[:, 0]
    for own, explanation in zip(
        parts, model.predict(table(rows), ["explanations"], top=60)["explanations"], strict=True
    ):
        found = {part["row"]: part["contribution"] for part in explanation["contributions"]}
        assert found == pytest.approx(dict(zip(model.support.rows.tolist(), own, strict=True)))
