"""What `time_budget` keeps time for, and what it never cuts."""

import numpy as np
import pytest

import svm_core
from svm_core.params import Params
from svm_core.selection.auto_search import Budget

ROWS = np.random.default_rng(0).normal(size=(60, 3))
LABELS = ROWS[:, 0] + ROWS[:, 1] * ROWS[:, 2] > 0
SPENT = {"search": "auto", "time_budget": 1e-6}


def test_time_is_kept_for_calibrating_the_best_settings_on_the_folds():
    plain, calibrated = (Budget(Params(search="auto", time_budget=500), rescores=flag) for flag in (False, True))
    plain.unit = calibrated.unit = 100
    assert plain.affords(5, 1)
    assert not calibrated.affords(5, 1)
    assert calibrated.affords(2, 1)


def test_a_budget_ends_before_the_time_limit_which_would_fail_the_run():
    assert Budget(Params(search="auto", time_budget=7200, time_limit=3600), rescores=False).seconds < 3600
    assert Budget(Params(search="auto", time_budget=60, time_limit=3600), rescores=False).seconds == 60


def test_a_splitters_folds_are_kept():
    splits = [(np.arange(40), np.arange(40, 47))]
    estimator = svm_core.TableClassifier(cv=splits, **SPENT).fit(ROWS, LABELS)
    assert estimator.model_.summary.metrics.validation.n_rows == 7


@pytest.mark.parametrize(
    "settings",
    [{"threshold": "f1", "probability": True}, {"validation": (ROWS[:20] + 0.1, LABELS[:20])}],
    ids=["threshold", "validation rows"],
)
def test_a_spent_budget_still_gives_what_else_was_asked_for(settings):
    default = svm_core.train(ROWS, labels=LABELS, **settings).summary
    late = svm_core.train(ROWS, labels=LABELS, **settings, **SPENT).summary
    assert (late.params, late.metrics, late.search) == (default.params, default.metrics, None)
    assert [notice.code for notice in late.warnings] == ["no_time_to_search"]
