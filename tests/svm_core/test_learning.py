"""The learned default kernel: its slopes against finite differences, and what it makes of made-up tables."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

import svm_core
from svm_core.errors import SvmError
from svm_core.fitting.distinct import merge_repeats
from svm_core.fitting.learning.examples import Examples
from svm_core.fitting.learning.family import Family, Recipe


def made_up(n_rows, seed=0, noise=0.3):
    """Of ten numbers and a category, only a, b and kind matter."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n_rows, 10)), columns=list("abcdefghij"))
    frame["kind"] = rng.choice(["x", "y", "z"], n_rows)
    signal = frame["a"] * frame["b"] + (frame["kind"] == "x")
    return frame, (signal + noise * rng.normal(size=n_rows)).to_numpy()


def plain_kernel(embedding, rows):
    joint, curves = embedding.joint_points(rows), embedding.curves.basis(rows) @ embedding.additive
    joint, curves = (each.toarray() if sparse.issparse(each) else each for each in (joint, curves))
    starts = [0, joint.shape[1]] if embedding.part_starts is None else embedding.part_starts
    radii = [3**0.5 * cdist(part, part) for part in np.split(joint, starts[1:-1], axis=1)]
    matern = sum(share * (1 + r) * np.exp(-r) for share, r in zip(embedding.shares, radii, strict=True))
    curves = curves - curves.mean(axis=0)
    return matern + curves @ curves.T


def criterion_by_refitting(family, logs):
    """Each row is really left out, and the kernel is the one that the model would store."""
    examples = family.examples
    block, count = examples.block(np.arange(len(examples)), np.empty(0, int)), len(examples)
    kernel = plain_kernel(family.embedding(logs, 1.0), examples.matrix) + 1
    kernel += np.diag(family.noise(logs) / examples.weights)
    targets, losses = block.targets.astype(float), np.empty(count)
    for row in range(count):
        others = np.arange(count) != row
        miss = targets[row] - kernel[row, others] @ np.linalg.solve(kernel[others][:, others], targets[others])
        losses[row] = examples.weights[row] ** 0.5 * np.sum(miss**2 * (miss * block.slack_side[row] >= 0))
    evidence = count * np.log(np.sum(targets * np.linalg.solve(kernel, targets))) + np.linalg.slogdet(kernel)[1]
    trust = min(1, 3 * losses.mean() ** 2 / np.mean(losses**2)) if examples.has_classes else 1
    return (0.9 * count * np.log(losses.sum()) + 0.1 * evidence) / 2, trust


@pytest.mark.parametrize(
    ("n_classes", "parts", "layout"), [(0, 2, np.array), (2, 1, np.array), (3, 1, sparse.csr_array)]
)
def test_the_gradient_is_that_of_the_stored_kernel(n_classes, parts, layout):
    rng = np.random.default_rng(n_classes)
    rows = np.hstack([rng.normal(size=(30, 2)), rng.integers(2, size=(30, 1)), np.eye(3)[rng.integers(3, size=30)]])
    values = rows[:, 0] + rng.normal(size=30)
    values = np.searchsorted([0, 1][: n_classes - 1], values) if n_classes else values
    examples = Examples.of(layout(rows), merge_repeats(rows, values, rng.uniform(0.5, 2, 30)), n_classes)
    family = Family(examples, np.array([0, 1, 2, 3, 3, 3]), Recipe(parts=parts))
    vector = 0.3 * rng.normal(size=family.size)
    gradient, _ = family.gradient(family.named(vector), np.arange(30), None)
    for direction in rng.normal(size=(4, family.size)):
        low, high = (criterion_by_refitting(family, family.named(vector + step * direction)) for step in (-1e-5, 1e-5))
        assert gradient @ direction == pytest.approx(low[1] * (high[0] - low[0]) / 2e-5, rel=0.01, abs=0.01)


def test_useless_columns_cost_far_less_than_with_equal_weights():
    (rows, values), (queries, truth) = made_up(600), made_up(1000, seed=1)
    models = [svm_core.train(rows, labels=values, task="regression", kernel=kernel) for kernel in ("auto", "rbf")]
    learned, textbook = (np.sqrt(np.mean((model.predict(queries) - truth) ** 2)) for model in models)
    assert learned < 0.4 < 0.55 < textbook  # The noise alone is 0.3.


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_params_show_the_choice_and_train_the_same_model(task):
    rows, values = made_up(300)
    labels = np.exp(values) if task == "regression" else values > 0
    model = svm_core.train(rows, labels=labels, task=task)
    params = model.summary.params
    assert (params.kernel, params.scale, params.loss) == ("matern", "robust", "squared_hinge")
    assert (params.column_weights, params.additive, params.regions) == ("learn", True, 1)
    again = svm_core.train(rows, labels=labels, **{name: value for name, value in params.items() if value is not None})
    first, second = (each.predict_table(rows, include=["decision_values"]).iloc[:, -1] for each in (model, again))
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-9)


def test_what_the_user_gives_is_kept():
    rows, values = made_up(100)
    given = {"C": 1.0, "loss": "hinge", "scale": "standard", "column_weights": "equal", "additive": False}
    params = svm_core.train(rows, labels=values > 0, **given).summary.params
    assert {name: params[name] for name in given} == given
    assert params.kernel == "matern"


@pytest.mark.parametrize(
    "settings", [{"gamma": 0.5}, {"sigma": 1}, {"nu": 0.5}, {"solver": "platt"}, {"C": "inf"}, {"scale": "none"}]
)
def test_a_textbook_setting_keeps_the_textbook_defaults(settings):
    rows, values = made_up(40)
    params = svm_core.train(rows, labels=values > 0, **settings).summary.params
    assert (params.kernel, params.loss, params.column_weights, params.additive) == ("rbf", "hinge", "equal", False)


def test_a_map_of_weights_multiplies_the_columns():
    rows, values = made_up(120)
    rows, settings = rows[["a", "b", "c"]], {"kernel": "rbf", "gamma": 0.4, "scale": "none", "tol": 1e-8}
    model = svm_core.train(rows, labels=values > 0, column_weights={"A": 2, "c": 0}, **settings)
    weighted = rows.to_numpy() * [2, 1, 0]
    expected = SVC(gamma=0.4, tol=1e-8).fit(weighted, values > 0).decision_function(weighted)
    np.testing.assert_allclose(model.predict_table(rows, include=["decision_values"]).iloc[:, -1], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("weights", "cause"), [({"nowhere": 1}, "nowhere"), ({"y": 1}, "the target"), ({"a": 0, "b": 0}, "weight of 0")]
)
def test_a_wrong_map_of_weights_is_refused(weights, cause):
    rows, values = made_up(20)
    with pytest.raises(SvmError, match=cause):
        svm_core.train(rows[["a", "b"]].assign(y=values > 0), target="y", column_weights=weights)


def test_neither_order_nor_copies_change_the_model():
    rows, values = made_up(300)
    copies, rng = np.arange(300) % 3 + 1, np.random.default_rng(0)
    order = rng.permutation(np.repeat(np.arange(300), copies))
    weighted = svm_core.train(rows.assign(w=copies), labels=values > 0, sample_weight="w")
    copied = svm_core.train(rows.iloc[order], labels=values[order] > 0)
    first, second = (each.predict_table(rows, include=["decision_values"]).iloc[:, -1] for each in (weighted, copied))
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_a_table_of_counts_is_not_taken_for_noise():
    """Every combination of the categories occurs with both labels."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice(list("pqrs"), 3000) for name in ("first", "second")})
    chances = np.where(rows["first"] == rows["second"], 0.85, 0.2)
    model = svm_core.train(rows, labels=rng.random(3000) < chances)
    assert np.array_equal(model.predict(rows), chances > 0.5)


def test_a_few_rows_that_recur_are_learned_by_heart():
    rows = pd.DataFrame({"first": list("ppqqrr") * 20, "second": list("xyxyxy") * 20})
    labels = np.tile([0, 1, 1, 0, 0, 0], 20)
    assert np.array_equal(svm_core.train(rows, labels=labels).predict(rows), labels)


@pytest.mark.parametrize("typo", [1000, -1000])
def test_two_mistyped_targets_do_not_drag_the_others(typo):
    (rows, values), (queries, truth) = made_up(300), made_up(500, seed=1)
    model = svm_core.train(rows, labels=np.append([typo, typo + 1], values[2:]), task="regression")
    assert np.sqrt(np.mean((model.predict(queries) - truth) ** 2)) < 0.5 * truth.std()


@pytest.mark.parametrize("kind", ["cauchy", "gross"])
def test_noise_with_two_heavy_tails_does_not_drown_the_signal(kind):
    (rows, values), (queries, truth), rng = made_up(600), made_up(500, seed=1), np.random.default_rng(0)
    noise = 0.3 * rng.standard_cauchy(600) if kind == "cauchy" else 50 * rng.normal(size=600) * (rng.random(600) < 0.05)
    models = [svm_core.train(rows, labels=values + noise, task="regression", kernel=name) for name in ("auto", "rbf")]
    learned, textbook = (np.sqrt(np.mean((model.predict(queries) - truth) ** 2)) for model in models)
    assert learned < min(textbook, 0.7 * truth.std())


def test_a_long_tail_is_not_taken_for_typing_errors():
    rng = np.random.default_rng(0)
    rows, claims = rng.normal(size=(500, 2)), rng.lognormal(0, 1.5, 500) * (rng.random(500) < 0.3)
    assert svm_core.train(rows, labels=claims, task="regression").summary.params.loss == "squared_hinge"


def test_many_alike_numbers_get_weights_only_if_other_rows_confirm_them():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(600, 64))
    by_all, by_two = (svm_core.train(rows, labels=score > 0) for score in (rows.sum(axis=1), rows[:, 0] + rows[:, 1]))
    assert (by_all.summary.params.column_weights, by_two.summary.params.column_weights) == ("equal", "learn")
    assert by_all.summary.params.scale == "none"


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"cv": 5}, {"cv": 3, "search": {"kernel_parts": [1, 2]}}])
def test_pure_noise_scores_as_chance(settings):
    scores = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        model = svm_core.train(rng.lognormal(size=(200, 40)), labels=rng.random(200) < 0.5, **settings)
        scores.append(model.summary.metrics.validation.auc)
    assert abs(np.mean(scores) - 0.5) < 0.05  # Three standard errors.


def test_the_automatic_search_returns_the_best_that_it_scored_and_scores_the_default_first():
    rows, values = made_up(80)
    default = svm_core.train(rows, labels=values > 0, cv=2)
    model = svm_core.train(rows, labels=values > 0, cv=2, search="auto")
    search = model.summary.search
    assert search.metric == "auc"
    assert search.results[0].score == pytest.approx(default.summary.metrics.validation.auc)
    assert model.summary.metrics.validation.auc == max(result.score for result in search.results)
    assert all(model.summary.params[name] == value for name, value in search.best.items())
    assert {"C", "gamma", "kernel_parts"} <= search.best.keys()
    assert b"<svg" in model.plot("search").content


def test_a_spent_budget_gives_the_default_and_says_so():
    rows, values = made_up(100)
    default = svm_core.train(rows, labels=values > 0)
    model = svm_core.train(rows, labels=values > 0, search="auto", time_budget=1e-6)
    assert model.summary.params == default.summary.params
    assert [notice.code for notice in model.summary.warnings] == ["no_time_to_search"]


@pytest.mark.slow
def test_a_sum_of_kernels_follows_two_separate_interactions():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-2, 2, (3000, 6))
    labels = np.sin(2 * rows[:, 0] * rows[:, 1]) + np.sin(2 * rows[:, 2] * rows[:, 3]) > 0

    def error(**settings):
        model = svm_core.train(rows[:1500], labels=labels[:1500], **settings)
        scores = model.predict_table(pd.DataFrame(rows[1500:]).add_prefix("x"), include=["decision_values"])
        return 1 - roc_auc_score(labels[1500:], scores.iloc[:, -1])

    assert error(search="auto") < 0.7 * error()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": "rbf", "kernel_parts": 2},
        {"kernel": "rbf", "regions": 2, "additive": True, "scale": "robust", "target_scale": "log"},
    ],
)
def test_following_libsvms_refusal_gives_a_model_that_it_holds(settings, tmp_path):
    rows, values = made_up(60)

    def export(settings):
        model = svm_core.train(rows[["a", "b"]], labels=np.exp(values), task="regression", **settings)
        return model.export("libsvm", tmp_path / "model")

    with pytest.raises(SvmError) as refusal:
        export(settings)
    changes, _, left_out = str(refusal.value).rstrip(".").split("train it with ")[1].partition(", leaving out ")
    kept = {name: value for name, value in settings.items() if name not in left_out}
    export(kept | dict(change.replace("'", "").split() for change in changes.split(" and ")))
    assert (tmp_path / "model").read_text().startswith("svm_type epsilon_svr")


def test_the_manuals_example_prints_what_it_says(capsys):
    [code] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/accuracy.md").read_text(), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"  # (.*)", code)
