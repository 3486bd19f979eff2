"""The learned default with regions, on made-up tables whose best error is known."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from svm_core.errors import InvalidSetting
from svm_core.fitting.regions import count
from svm_core.formats import native
from tests.svm_core.helpers import decide, fit, predict, probabilities
from tests.svm_core.test_onnx_format import assert_agrees

DEFAULT = {"kernel": "auto", "scale": "auto"}


@pytest.fixture(autouse=True)
def _short_tables_count_as_long(monkeypatch):
    monkeypatch.setattr(count, "_MOST_IN_ONE", 1000)
    monkeypatch.setattr(count, "_OWN_ROWS", (300, 300))
    monkeypatch.setattr(count, "_ROWS_PER_CLASS", 100)


def test_pixels_and_many_classes_stay_whole_for_longer():
    assert count.count_regions(30_000, 2) == 100
    assert count.count_regions(30_000, 2, is_one_measurement=True) == count.count_regions(30_000, 100) == 1
    assert count.count_regions(120_000, 2, is_one_measurement=True) == 20


def days(n_rows, seed):
    """Each day has a level and a slope of its own, along the hour. The last two columns are noise."""
    random, (levels, slopes) = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(2, 60))
    day, others = random.integers(60, size=n_rows), random.normal(size=(n_rows, 3))
    return np.column_stack([day, others]), levels[day] + slopes[day] * others[:, 0], random.normal(0, 0.3, n_rows)


def test_single_days_are_found_and_the_settings_shown_train_the_same_model():
    (rows, signal, noise), (new, truth, _) = days(3000, 0), days(500, 1)
    model = fit(rows, signal + noise, task="regression", **DEFAULT)
    shown = model.summary.params
    assert (shown.regions, shown.kernel) == (10, "matern")
    assert np.std(predict(model, new) - truth) < 0.3  # The best additive model leaves about 1.
    names = "kernel", "scale", "loss", "C", "gamma", "epsilon", "column_weights", "additive", "regions", "target_scale"
    again = fit(rows, signal + noise, task="regression", **{name: shown[name] for name in names})
    assert np.array_equal(decide(again, new), decide(native.loads(native.dumps(model)), new))
    assert_agrees(model, new)


@pytest.mark.slow
def test_a_few_wild_targets_do_not_spoil_it():
    (rows, signal, noise), (new, truth, _) = days(3000, 0), days(500, 1)
    noise[:3] = 1e4
    assert np.std(predict(fit(rows, signal + noise, task="regression", **DEFAULT), new) - truth) < 0.5


@pytest.mark.slow
def test_noise_scores_as_chance():
    rows, _, noise = days(2000, 0)
    model = fit(rows, noise > 0, cv=2, probability=True, **DEFAULT)
    assert model.summary.metrics.validation.auc == pytest.approx(0.5, abs=0.04)
    assert probabilities(model, rows) == pytest.approx(np.full((2000, 2), 0.5), abs=0.15)


def test_a_table_of_few_distinct_rows_gets_few_regions_and_their_shares_of_each_class():
    random = np.random.default_rng(0)
    rows, chances = random.integers(5, size=(9000, 2)), random.random((5, 5))
    labels, truth = random.random((2, 9000)) < chances[*rows.T]
    model = fit(rows, labels, **DEFAULT)
    assert model.summary.params.regions == 2
    assert roc_auc_score(truth, decide(model, rows)) > roc_auc_score(truth, chances[*rows.T]) - 0.01


def test_only_a_given_count_is_refused_as_too_large(monkeypatch):
    monkeypatch.setattr(count, "_MOST_NUMBERS", 15)
    rows, signal, _ = days(1500, 0)
    assert fit(rows, signal > 0, validation=0.2, **DEFAULT).summary.params.regions == 3
    with pytest.raises(InvalidSetting, match="Lower regions"):
        fit(rows, signal > 0, regions=5, **DEFAULT)


def test_the_manuals_example_prints_what_its_comment_says(capsys):
    [code] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/regions.md").read_text(), re.DOTALL)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)
