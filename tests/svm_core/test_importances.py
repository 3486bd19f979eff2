"""Importances find the columns that a generated table's target was made from."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import svm_core
from svm_core.data.matrix import as_dense, as_matrix
from svm_core.formats import native
from svm_core.kernels.formulas import Kernel
from svm_core.model import slopes
from tests.svm_core.helpers import FORMULATIONS, KERNELS, cases, fit, problem
from tests.svm_core.test_embeddings import in_parts, made_up_embedding, made_up_rows

ON_NUMBERS = {"matern": {"kernel": "matern"}} | {name: KERNELS[name] for name in KERNELS if name != "spectrum"}
TARGETS = {
    "sum": lambda a, b: a + b > 0,
    "xor": lambda a, b: a * b > 0,
    "ring": lambda a, b: a**2 + b**2 > 1.4,
    "bands": lambda a, b: np.digitize(a - b, [-1, 0, 1]),
    "product": lambda a, b: a * b,
}


def shares(model):
    return {listed.column: listed.importance for listed in model.summary.importances}


@pytest.mark.parametrize("kernel", ["rbf", "matern", "laplacian"])
@pytest.mark.parametrize("n_columns", [4, 8])
@pytest.mark.parametrize("name", TARGETS)
def test_the_true_columns_come_first(name, n_columns, kernel):
    rows = np.random.default_rng(0).normal(size=(600, n_columns))
    task = "regression" if name == "product" else "classification"
    found = shares(fit(rows, TARGETS[name](rows[:, 1], rows[:, 3]), task=task, kernel=kernel))
    first, second, third, *_ = found.values()
    assert set(list(found)[:2]) == {"x1", "x3"}
    assert first >= second > 3 * third
    assert sum(found.values()) == pytest.approx(1)


@pytest.mark.parametrize("support_vectors", [True, False])
def test_a_linear_model_has_its_columns_shares_of_the_variance(support_vectors):
    rows = np.random.default_rng(0).normal(size=(3000, 4)) * [100, 1, 1, 0]
    settings = {"task": "regression", "kernel": "linear", "scale": "standard", "support_vectors": support_vectors}
    model = native.loads(native.dumps(fit(rows, rows @ [0.01, 2, 0, 0], **settings)))
    assert shares(model) == pytest.approx({"x1": 0.8, "x0": 0.2, "x2": 0, "x3": 0}, abs=0.04)
    assert shares(model)["x3"] == 0


@pytest.mark.parametrize("settings", [{"kernel": "linear"}, {"kernel": "rbf"}, {"kernel": "matern", "scale": "robust"}])
@pytest.mark.parametrize("true_column", ["town", "day", "note"])
def test_a_category_a_date_and_a_text_are_one_column_each(true_column, settings):
    random, words = np.random.default_rng(0), ["quite", "a", "long", "and", "rather", "dull", "note", "here"]
    flags = {name: random.integers(2, size=200) for name in ("town", "day", "note")}
    columns = {
        "size": np.where(np.arange(200) % 9, random.normal(size=200), np.nan),
        "town": np.array(["Ayr", "Bath", "Cork", "Derby"])[2 * flags["town"] + random.integers(2, size=200)],
        "day": (np.datetime64("2020-01-01") + 900 * flags["day"] + random.integers(800, size=200)).astype(str),
        "note": [" ".join([*random.choice(words, 6), ["lovely", "horrid"][flag]]) for flag in flags["note"]],
    }
    found = shares(svm_core.train(columns, labels=flags[true_column], types={"note": "text"}, **settings))
    assert found.keys() == columns.keys()
    assert found[true_column] > 0.6


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_wide_table_lists_only_its_first_columns(kernel, n_classes):
    rows, labels = sparse.random_array((150, 5000), density=0.01, rng=0, format="lil"), np.arange(150) % n_classes
    rows[:, 4321] = 3.0 * labels[:, None]
    found = shares(fit(rows.tocsr(), labels, kernel=kernel, gamma=0.02))
    assert next(iter(found)) == "x4321"
    assert len(found) <= 1000
    assert 0.9 < sum(found.values()) <= 1 + 1e-9


@pytest.mark.parametrize("size", [1e-45, 1e45])
def test_units_change_nothing(size):
    rows = np.random.default_rng(0).normal(size=(300, 60))
    plain, scaled = (
        shares(fit(rows * unit, rows[:, 1] * unit, task="regression", scale_target=True, gamma=0.01 / unit**2))
        for unit in (1, size)
    )
    assert scaled == pytest.approx(plain, abs=1e-3)


def test_regions_have_importances():
    rows = np.random.default_rng(0).normal(size=(1200, 30))
    found = shares(fit(rows, rows[:, 7] + rows[:, 9] > 0, regions=3))
    assert set(list(found)[:2]) == {"x7", "x9"}


def test_rows_without_weight_do_not_count():
    rows = np.random.default_rng(0).normal(size=(200, 3))
    rows[100:, 2] *= 1e6
    found = shares(fit(rows, rows[:, 0] > 0, np.repeat([1, 0], 100), kernel="linear"))
    assert found["x0"] > 0.9


def test_a_model_that_says_one_thing_shares_equally():
    model = fit(np.random.default_rng(0).normal(size=(20, 8)), np.ones(20), task="regression")
    assert list(shares(model).values()) == [1 / 8] * 8


def assert_small_changes_are_true(machines, rows, labels, form):
    others = rows * (1 + 0.002 * np.random.default_rng(0).normal(size=rows.shape))
    signs, expected = machines.signs(labels).T, np.empty(rows.shape)
    for column in range(rows.shape[1]):
        moved = np.where(np.arange(rows.shape[1]) == column, others, rows)
        expected[:, column] = ((machines.values(moved) - machines.values(rows)) * signs).sum(axis=1)
    if slopes.shares_a_pass(machines):  # In a second turn, each row is paired with itself.
        others, expected = np.vstack([others, rows]), np.vstack([expected, 0 * rows])
    found = as_dense(slopes.changes(machines, as_matrix(form(rows)), as_matrix(form(others)), labels))
    assert found == pytest.approx(expected, abs=0.01 * np.abs(expected).max())


@pytest.mark.parametrize("kernel", cases(ON_NUMBERS))
@pytest.mark.parametrize("name", ["epsilon-SVR", "one-vs-one"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_slopes_give_what_predicting_does_for_small_changes(name, kernel, form):
    rows, labels = problem(FORMULATIONS[name], n_columns=12, density=0.3)
    machines = fit(rows, labels, **FORMULATIONS[name] | kernel).machines
    machines = replace(machines, vectors=as_matrix(form(as_dense(machines.vectors))))
    assert_small_changes_are_true(machines, rows[:3], np.arange(3) * (name == "one-vs-one"), form)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("name", "embedding"),
    [("matern", made_up_embedding()), ("linear", made_up_embedding()), ("matern", in_parts(made_up_embedding()))],
)
def test_slopes_follow_curves(name, embedding, form):
    rows = made_up_rows(40)
    machines, kernel = fit(rows, rows[:, 0] > 0).machines, Kernel(name, 0.2, embedding=embedding)
    machines = replace(machines, kernel=kernel, centre=np.zeros(7), vectors=as_matrix(form(machines.vectors)))
    assert_small_changes_are_true(machines, rows[:5], np.zeros(5, int), form)
