"""An explanation's parts are the true terms of the decision value."""

import numpy as np
import pytest

from tests.svm_core import oracles
from tests.svm_core.helpers import FORMULATIONS, KERNELS, blobs, cases, decide, fit, problem, table


def explain(model, rows, top=10):
    return model.predict(table(rows), ["explanations"], top=top)["explanations"]


def total(explanation):
    return sum(part["contribution"] for part in explanation["contributions"])


@pytest.mark.parametrize("kernel", cases(KERNELS))
@pytest.mark.parametrize("name", ["C-SVC", "one-vs-one", "one-vs-rest", "epsilon-SVR", "one-class"])
def test_the_largest_parts_and_the_rest_make_the_decision_value(name, kernel):
    settings = FORMULATIONS[name] | kernel
    rows, labels = problem(settings)
    model, rows = fit(rows, labels, **settings), rows[:6]
    values = decide(model, rows).reshape(6, -1).max(axis=1)
    few, every = explain(model, rows, 3), explain(model, rows, 1000)

    assert [total(one) + one["rest"] for one in few] == pytest.approx(values)
    assert [one["contributions"] for one in few] == [one["contributions"][:3] for one in every]
    if "multiclass" not in settings:  # With every part listed, only a constant is left.
        assert np.ptp([one["rest"] for one in every]) < 1e-8


def test_a_support_vector_contributes_its_alpha_times_the_kernel():
    rows, labels = blobs(30)
    model = fit(rows, labels, **KERNELS["rbf"])
    kernel = oracles.kernel_matrix(rows[:1], rows, **KERNELS["rbf"])[0]
    alphas = dict(zip(model.summary.support.rows, model.summary.support.alphas, strict=True))
    parts = explain(model, rows[:1])[0]["contributions"]
    expected = [(2 * labels[part["row"]] - 1) * alphas[part["row"]] * kernel[part["row"]] for part in parts]
    assert len(parts) == 10
    assert [part["contribution"] for part in parts] == pytest.approx(expected)
    assert [part["label"] for part in parts] == [labels[part["row"]] for part in parts]


def test_a_column_contributes_its_weight_in_the_users_units():
    rows = [{"pay": 1000.0 * row, "job": "ab"[row % 3 == 0]} for row in range(21)]
    model = fit(rows, [row > 9 or row % 3 == 0 for row in range(21)], kernel="linear", scale="auto")
    w = dict(zip(model.summary.feature_names, model.summary.w[0], strict=True))
    query = [{"pay": 3000, "job": "b"}]
    parts = {part["feature"]: part["contribution"] for part in explain(model, query)[0]["contributions"]}
    assert parts == pytest.approx({"pay": w["pay"] * (3000 - 10_000), "job=b": w["job=b"]})
    assert decide(model, query) == pytest.approx([3000 * w["pay"] + w["job=b"] + model.summary.b[0]])


def test_a_text_is_explained_by_its_own_words():
    model = fit(["win a prize", "win cash now", "lunch at noon", "see you at noon"], [1, 1, 0, 0], kernel="linear")
    (explanation,) = explain(model, ["prizes at lunch"], 100)
    parts = {part["feature"]: part["contribution"] for part in explanation["contributions"]}
    assert parts.keys() == {"prizes", "at", "lunch"}
    assert parts["prizes"] > 0 > parts["lunch"]
    assert explanation["rest"] == pytest.approx(model.summary.b[0])


def test_a_constant_model_is_all_rest():
    model = fit([[0], [1]], [4, 6], task="regression", epsilon=10)
    assert explain(model, [[3]]) == [{"contributions": [], "rest": pytest.approx(5)}]
