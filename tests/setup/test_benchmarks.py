"""The benchmark's judge must accept right answers and catch wrong ones. Nothing here depends on speed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.contenders import CONTENDERS, OURS
from benchmarks.data import Generated
from benchmarks.judge import Answer, Verdict, judge
from benchmarks.measure import Measurement, Unfinished, measure
from benchmarks.report import Result, Row, markdown, misses
from benchmarks.suites import Case, Suite, svc

LIBSVM, INTEL = CONTENDERS["libsvm"], CONTENDERS["intel32"]
BINARY = svc("binary", Generated(200, 6), C=10, gamma=0.2)
CASES = [
    BINARY,
    svc("three-classes", Generated(200, 6, classes=3), C=10, gamma=0.2),
    svc("poly", Generated(200, 6), kernel="poly", C=1, gamma=0.2, degree=2, coef0=1),
    Case("nu", Generated(200, 6, classes=3), "NuSVC", {"nu": 0.4, "gamma": 0.2}),
    Case("svr", Generated(200, 6), "SVR", {"C": 2, "epsilon": 0.1, "gamma": 0.2}),
    Case("nusvr", Generated(200, 6), "NuSVR", {"C": 2, "nu": 0.4, "gamma": 0.2}),
    Case("one-class", Generated(200, 6), "OneClassSVM", {"nu": 0.2, "gamma": 0.2}),
]
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


def solve_with_libsvm(case: Case, tol):
    split = case.data.load(Path())
    model = getattr(svm, case.estimator)(tol=tol, **case.settings).fit(split.X_train, split.y_train)
    return split, Answer(model.support_, model.dual_coef_, model.intercept_)


@every_case
def test_judge_accepts_a_converged_answer(case):
    verdict = judge(case, *solve_with_libsvm(case, tol=1e-5))
    assert verdict.exact
    assert verdict.gap < 1e-4


@every_case
def test_judge_catches_an_early_stop(case):
    verdict = judge(case, *solve_with_libsvm(case, tol=0.1))
    assert 0.01 < verdict.gap <= 0.1
    assert not verdict.exact


@every_case
@pytest.mark.parametrize("error", [0.01, np.nan])
def test_judge_catches_a_wrong_intercept(case, error):
    split, answer = solve_with_libsvm(case, tol=1e-5)
    assert not judge(case, split, replace(answer, intercepts=answer.intercepts + error)).exact


@pytest.mark.parametrize("spoil", [lambda beta: beta * 1.001, lambda beta: beta - 1e-6 * (beta > 0)])
def test_judge_catches_a_broken_bound_or_sum(spoil):
    split, answer = solve_with_libsvm(BINARY, tol=1e-5)
    assert judge(BINARY, split, replace(answer, coefficients=spoil(answer.coefficients))).infeasibility > 1e-9


def test_objective_meets_the_primal():
    split, answer = solve_with_libsvm(BINARY, tol=1e-8)
    beta = answer.coefficients[0]
    outputs = rbf_kernel(split.X_train, split.X_train[answer.support], gamma=0.2) @ beta
    slack = np.maximum(0, 1 - (2 * split.y_train - 1) * (outputs + answer.intercepts[0]))
    primal = beta @ outputs[answer.support] / 2 + 10 * slack.sum()
    assert judge(BINARY, split, answer).objective == pytest.approx(primal, rel=1e-5)


def finished(seconds, gap=1e-4):
    return Result(Measurement(seconds, 1.0, 1.0, None, None), Verdict(gap, 0, 0, 1.0), 0.9)


@pytest.mark.parametrize(
    ("ours", "libsvm", "expected"),
    [
        (finished(1), Unfinished(30), []),
        (finished(1), finished(3), ["geometric mean, 3.00×"]),
        (finished(6), finished(20), ["1.67× is under 2×", "geometric mean"]),
        (finished(1, gap=1.1e-3), finished(20), ["not exact"]),
        (Unfinished(600), finished(20), ["svm_core did not finish"]),
        (finished(1), Unfinished(None), ["LIBSVM did not finish"]),
    ],
)
def test_misses_are_judged_against_the_fastest_peer(ours, libsvm, expected):
    rows = [Row(BINARY, (200, 6), {OURS: ours, INTEL: finished(10), LIBSVM: libsvm})]
    found = misses(Suite("suite", [BINARY], mean_target=4, case_target=2), rows)
    assert len(found) == len(expected)
    assert all(words in miss for words, miss in zip(expected, found, strict=True))


def test_table_shows_the_ratio_and_a_stopped_peer():
    rows = [Row(BINARY, (2000, 6), {OURS: finished(2), INTEL: finished(10), LIBSVM: Unfinished(32)})]
    assert "| binary | 2,000 × 6 | 2 | 10 | > 32 | 5.0× |" in markdown(Suite("suite", [BINARY]), rows)


@pytest.mark.slow
def test_our_answer_comes_back_from_its_own_process():
    split = BINARY.data.load(Path())
    measured = measure(OURS, BINARY, split, limit=600)
    assert judge(BINARY, split, measured.answer).exact
    assert np.mean(measured.predictions == split.y_test) > 0.7
