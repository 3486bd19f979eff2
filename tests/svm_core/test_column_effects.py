"""Column effects are Shapley values, which add up to the decision value."""

from dataclasses import replace
from itertools import combinations
from math import factorial

import numpy as np
import pytest
from scipy import sparse

import svm_core
from svm_core.data.matrix import as_dense
from svm_core.formats import native
from svm_core.kernels.formulas import Kernel
from tests.svm_core.helpers import FORMULATIONS, KERNELS, blobs, cases, decide, fit, problem, table
from tests.svm_core.test_embeddings import made_up_embedding, made_up_rows


def effects_of(model, rows, n_threads=1):
    return model.predict(table(rows), ["column_effects"], n_threads)["column_effects"]


def as_array(answers):
    return np.array([list(answer["effects"].values()) for answer in answers])


def totals(answers):
    return [answer["base"] + sum(answer["effects"].values()) for answer in answers]


def shapley(function, row, background):
    """By the definition. A coalition's worth is the mean of `function` with the row's cells in its columns."""
    n = len(row)
    coalitions = [members for size in range(n + 1) for members in combinations(range(n), size)]
    blends = np.array([np.where(np.isin(range(n), members), row, background) for members in coalitions])
    means = function(blends.reshape(-1, n)).reshape(len(coalitions), -1).mean(axis=1)
    worth, shares = dict(zip(map(frozenset, coalitions), means, strict=True)), np.zeros(n)
    for members in worth:
        for player in set(range(n)) - members:
            chance = factorial(len(members)) * factorial(n - len(members) - 1) / factorial(n)
            shares[player] += chance * (worth[members | {player}] - worth[members])
    return shares


def exact(model, rows):
    return np.array(
        [shapley(lambda some: decide(model, some), row, as_dense(model.effects.background)) for row in rows]
    )


@pytest.mark.parametrize("kernel", cases(KERNELS))
@pytest.mark.parametrize("name", ["C-SVC", "one-vs-one", "one-vs-rest", "epsilon-SVR", "one-class"])
def test_a_common_base_and_the_effects_make_the_decision_value(name, kernel):
    settings = FORMULATIONS[name] | kernel
    rows, labels = problem(settings)
    model, rows = fit(rows, labels, **settings), rows[:3]
    values, answers = decide(model, rows).reshape(3, -1), effects_of(model, rows)
    assert totals(answers) == pytest.approx(values.max(axis=1), abs=1e-12)
    typical = model.outcome_of(model.effects.background).decision_values.mean(axis=0)
    assert [answer["base"] for answer in answers] == pytest.approx(np.ravel(typical)[values.argmax(axis=1)], abs=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "laplacian", "chi2"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_few_columns_get_exact_shapley_values(kernel, form):
    rows, labels = problem({})
    model = fit(form(rows), labels, **KERNELS[kernel])
    assert as_array(effects_of(model, form(rows[:2]))) == pytest.approx(exact(model, rows[:2]), abs=1e-9)


def test_more_columns_get_nearly_exact_ones():
    rows = np.random.default_rng(0).normal(size=(150, 10))
    model = fit(rows, rows[:, 0] * rows[:, 1] * rows[:, 2] + rows[:, 3], task="regression", C=10)
    expected = exact(model, rows[:2])
    assert np.abs(as_array(effects_of(model, rows[:2])) - expected).max() < 0.05 * np.abs(expected).max()


def test_sampled_orders_are_exact_while_columns_act_only_in_pairs():
    rows, labels = blobs(60, 10)
    model = fit(rows, labels, kernel="poly", degree=2, coef0=1)
    assert as_array(effects_of(model, rows[:1])) == pytest.approx(exact(model, rows[:1]), abs=1e-9)


@pytest.mark.parametrize("settings", [{"regions": 3}, {"target_scale": "log"}])
def test_regions_and_a_log_target_are_explained_as_any_other(settings):
    rows = np.random.default_rng(0).normal(size=(300, 4))
    model = fit(rows, np.exp(rows[:, 0] * rows[:, 1]), task="regression", **settings)
    assert as_array(effects_of(model, rows[:2])) == pytest.approx(exact(model, rows[:2]), abs=1e-9)


def test_a_kernel_with_curves_is_explained_as_any_other():
    rows = made_up_rows(40)
    model = fit(rows, rows[:, 0] > 0)
    kernel = Kernel("linear", embedding=made_up_embedding())
    model = replace(model, machines=replace(model.machines, kernel=kernel, centre=np.zeros(7)))
    assert as_array(effects_of(model, rows[:2])) == pytest.approx(exact(model, rows[:2]), abs=1e-9)


@pytest.mark.parametrize("support_vectors", [True, False])
def test_a_linear_effect_is_the_weight_times_the_distance_from_the_mean(support_vectors):
    rows, labels = blobs(50, 12)
    rows = rows * np.arange(1, 13) + 100
    model = fit(rows, labels, kernel="linear", scale="standard", support_vectors=support_vectors)
    expected = (rows[:4] - rows.mean(axis=0)) * model.summary.w[0]
    assert as_array(effects_of(native.loads(native.dumps(model)), rows[:4])) == pytest.approx(expected, abs=1e-7)


def test_with_many_classes_the_columns_that_won_the_votes_get_them():
    rows, labels = blobs(120, 9, n_classes=3, distance=5)
    found = as_array(effects_of(fit(rows, labels, gamma=0.02), rows[:6]))
    assert (found.argmax(axis=1) == labels[:6]).all()
    assert np.abs(found[:, 3:]).max() < 0.2 * found.max(axis=1).min()


def test_a_row_has_the_same_effects_in_any_batch_and_after_saving():
    rows, labels = blobs(80, 12, n_classes=3)
    model = fit(rows, labels, probability=True)
    together = as_array(effects_of(model, rows[:20], n_threads=2))
    assert (as_array(effects_of(native.loads(native.dumps(model)), rows[17:18])) == together[17]).all()


@pytest.mark.parametrize("settings", [{"kernel": "linear"}, {"kernel": "rbf"}, {"kernel": "matern", "scale": "robust"}])
def test_a_category_a_date_and_a_text_are_one_column_each(settings):
    random = np.random.default_rng(0)
    records = [
        {
            "size": random.normal() if row % 9 else None,
            "town": ["Ayr", "Bath", "Cork"][row % 3],
            "day": str(np.datetime64("2020-01-01") + random.integers(900)),
            "note": " ".join(random.choice(["quite", "a", "long", "and", "rather", "dull", "note", "here"], 8)),
            "same": 7,
        }
        for row in range(60)
    ]
    labels = [record["town"] == "Bath" for record in records]
    model = svm_core.train(records, labels=labels, types={"note": "text"}, **settings)
    for answer in model.predict_table(records[1:4], include="column_effects"):
        effects = answer["column_effects"]["effects"]
        assert list(effects) == list(records[0])
        assert max(effects, key=lambda name: abs(effects[name])) == "town"
        assert effects["same"] == 0
        assert totals([answer["column_effects"]]) == pytest.approx([answer["decision_value"]])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_of_a_wide_sparse_row_only_the_columns_with_an_effect_are_listed(kernel):
    rows, labels = sparse.random_array((80, 3000), density=0.003, rng=0, format="lil"), np.arange(80) % 2
    rows[:, 5] = 3.0 * labels[:, None]
    model, rows = fit(rows.tocsr(), labels, kernel=kernel, gamma=0.1), rows.tocsr()[1:2]
    (answer,) = effects_of(model, rows)
    assert max(answer["effects"], key=answer["effects"].get) == "x5"
    assert len(answer["effects"]) < 200
    assert answer["base"] == pytest.approx(model.outcome_of(model.effects.background).decision_values.mean())


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_imported_model_has_effects_even_for_rows_with_unknown_indices(kernel, tmp_path):
    rows, labels = blobs(40, 3, distance=3)
    svm_core.train(rows, labels=labels, kernel=kernel, scale="none").export("libsvm", tmp_path / "model")
    model = svm_core.load(tmp_path / "model")
    answer = model.predict_table(b"0 1:3 3:0.2 9:1\n1 2:3\n", include="column_effects")
    assert model.summary.importances is None
    assert totals(answer["column_effects"]) == pytest.approx(answer["decision_value"])
    assert as_array(answer["column_effects"]).shape == (2, 3)
    assert as_array(answer["column_effects"])[0, 0] < 0 < as_array(answer["column_effects"])[1, 1]
