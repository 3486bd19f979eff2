"""`target_scale: "log"`, against scikit-learn's SVR on the logarithms."""

import numpy as np
import pytest
from scipy import stats
from sklearn.svm import SVR

from svm_core.data.targets import Targets
from svm_core.errors import InvalidData
from svm_core.model.support_vectors import support_page
from svm_core.params import Params
from svm_core.tasks.log_target import choose_target_scale
from tests.svm_core.helpers import decide, fit, predict

RANDOM = np.random.default_rng(0)
ROWS, NEW = RANDOM.normal(size=(2, 120, 2))
PRICES = np.exp(4 + ROWS[:, 0] + RANDOM.normal(0, 0.4, 120))
LOG = {"task": "regression", "target_scale": "log"}


@pytest.mark.parametrize("scale_target", [False, True])
def test_it_is_the_svr_of_the_logarithms_with_the_targets_mean(scale_target):
    weights = np.arange(120) % 3 + 1.0
    model = fit(ROWS, PRICES, weights, gamma=0.3, epsilon=0.2, tol=1e-8, scale_target=scale_target, **LOG)
    unit = np.log(PRICES).repeat(weights.astype(int)).std() if scale_target else 1
    oracle = SVR(C=unit, gamma=0.3, epsilon=0.2, tol=1e-8).fit(ROWS, np.log(PRICES), weights)
    factor = weights @ PRICES / (weights @ np.exp(oracle.predict(ROWS)))
    assert decide(model, NEW) == pytest.approx(oracle.predict(NEW), abs=1e-5)
    assert predict(model, NEW) == pytest.approx(factor * np.exp(oracle.predict(NEW)), rel=1e-5)
    errors = factor * np.exp(oracle.predict(ROWS)) - PRICES
    assert model.summary.metrics.train.rmse == pytest.approx(np.average(errors**2, weights=weights) ** 0.5, rel=1e-4)
    slacks = np.maximum(np.abs(oracle.predict(ROWS) - np.log(PRICES)) - 0.2, 0)
    for vector in support_page(model, 0, 120):
        assert (vector.label, *vector.slack) == pytest.approx((PRICES[vector.row], slacks[vector.row]), abs=1e-5)


def test_held_out_rows_are_scored_in_the_targets_units_and_a_search_can_choose_the_scale():
    model = fit(ROWS, PRICES, task="regression", kernel="linear", search={"target_scale": ["linear", "log"]}, cv=3)
    truth, outcome = model.held_out
    assert model.summary.params.target_scale == "log"
    assert sorted(truth.values) == sorted(PRICES)
    assert outcome.predictions.mean() == pytest.approx(PRICES.mean(), rel=0.1)
    assert model.summary.metrics.validation.mae == pytest.approx(np.abs(outcome.predictions - truth.values).mean())


def test_a_far_out_row_neither_overflows_nor_shrinks_the_other_predictions():
    rows = np.vstack([ROWS, [60, 0]])
    model = fit(rows, np.append(PRICES, 50), np.append(np.ones(120), 0.01), kernel="linear", **LOG)
    assert np.mean(predict(model, ROWS)) == pytest.approx(PRICES.mean(), rel=0.01)
    assert predict(model, np.array([[1e90, 0], [-1e90, 0]])) == pytest.approx([1e100, 0])


@pytest.mark.parametrize("settings", [LOG, {"task": "regression", "search": {"target_scale": ["linear", "log"]}}])
def test_a_target_that_is_not_positive_is_refused_unless_its_row_has_no_weight(settings):
    prices = np.where(np.arange(120) == 7, 0, PRICES)
    with pytest.raises(InvalidData, match="The target is 0 in row 7, and target_scale 'log' takes only"):
        fit(ROWS, prices, **settings)
    assert min(predict(fit(ROWS, prices, np.sign(prices), **settings), NEW)) > 0


def test_a_named_kernel_keeps_the_target_as_it_is():
    summary = fit(ROWS, PRICES, task="regression", scale="auto").summary
    assert (summary.params.target_scale, summary.target_factor) == ("linear", None)


@pytest.mark.parametrize("seed", range(20))
def test_the_logarithm_suits_a_skewed_target_that_it_makes_symmetric(seed):
    random = np.random.default_rng(seed)
    values = random.lognormal(0, random.uniform(0.1, 1), 80) + random.choice([0, 0, 2, -0.5])
    counts = random.integers(0, 4, 80)
    copies = values.repeat(counts)
    suits = copies.min() > 0 and stats.skew(copies) > 1 and abs(stats.skew(np.log(copies))) < 0.7
    assert (
        choose_target_scale(Targets(values, counts * 1.0), Params(task="regression")) == ["linear", "log"][int(suits)]
    )


@pytest.mark.parametrize("given", [{"epsilon": 5}, {"scale_target": False}, {"target_scale": "linear"}])
def test_a_setting_in_the_targets_units_keeps_it_linear(given):
    targets = Targets(PRICES, np.ones(120))
    assert choose_target_scale(targets, Params(task="regression")) == "log"
    assert choose_target_scale(targets, Params(task="regression", **given)) == "linear"
