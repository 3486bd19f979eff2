"""The benchmark must judge answers and targets rightly, and run each kind of suite. Nothing is timed."""

import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks import scale, startup
from benchmarks.cases import Case, linear, svc
from benchmarks.chart import MET, MISSED, chart
from benchmarks.command import main
from benchmarks.contenders import CONTENDERS, LIBSVM, Run
from benchmarks.data import Generated
from benchmarks.features import feature_rows
from benchmarks.fits import fit_rows
from benchmarks.judge import Answer, judge, kernel_matrix, primal
from benchmarks.measure import Failed, Stopped, in_child, timed
from benchmarks.prediction import batch_rows, hardware_rows, one_row_rows
from benchmarks.report import Section, markdown
from benchmarks.results import OUR, Entry, Results, Row
from benchmarks.search import search_rows
from benchmarks.serving import busy_rows, serving_rows
from benchmarks.suites import Suite
from benchmarks.training import cycle_rows, upload_rows

RUN = Run(Path(), tuple(contender for contender in CONTENDERS.values() if contender.installed))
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


def test_primal_of_a_linear_optimum_meets_its_dual():
    case = svc("linear", BINARY.data, kernel="linear", C=2)
    split, answer = solve_with_libsvm(case, tol=1e-8)
    w = answer.coefficients @ split.X_train[answer.support]
    dual = judge(case, split, answer).objective
    assert primal(2, split, w, answer.intercepts) == pytest.approx(dual, rel=1e-5)


def test_intersection_kernel_sums_the_minima():
    X, Z = np.random.default_rng(0).random((2, 5, 3))
    assert kernel_matrix({"kernel": "intersection"}, X, Z) == pytest.approx(np.minimum(X[:, None], Z).sum(2))


def section(ours, libsvm):
    row = Row("binary", "200 × 6", {OUR: ours, "Intel": Entry(10), "LIBSVM": libsvm}, at_least=2)
    return Section(Suite("suite", {"binary": None}, mean_target=4), {"binary": [row]})


@pytest.mark.parametrize(
    ("ours", "libsvm", "expected"),
    [
        (Entry(1), Entry(30, stopped=True), []),
        (Entry(1), Entry(3), ["geometric mean, 3.00×"]),
        (Entry(6), Entry(20), ["1.67× is under 2×", "geometric mean"]),
        (Entry(1, fault="Not exact."), Entry(20), ["Not exact"]),
        (Entry(1), Entry(None, fault="It ended."), ["LIBSVM: It ended"]),
        (Entry(1, primal=100), Entry(20, primal=101), []),
        (Entry(1, primal=100.001), Entry(20, primal=100), ["objective is worse"]),
    ],
)
def test_misses_are_judged_against_the_fastest_peer(ours, libsvm, expected):
    found = section(ours, libsvm).misses
    assert all(words in miss for words, miss in zip(expected, found, strict=True))


@pytest.mark.parametrize(
    ("peer", "target", "met", "missed"),
    [
        (100, {"unit": "requests/s", "at_least": 2}, 201, 199),
        (10, {"at_most": 1.2, "allowance": 0.3}, 12.29, 12.31),
        (None, {"allowance": 2}, 1.9, 2.1),
    ],
)
def test_rates_and_upper_limits(peer, target, met, missed):
    def misses(ours):
        return Row("row", "", {OUR: Entry(ours), "peer": Entry(peer)}, **target).misses

    assert not misses(met)
    assert misses(missed)


def test_table_shows_the_ratio_and_a_stopped_peer():
    table = markdown(section(Entry(2, figures={"KKT gap": "1e-4"}), Entry(32, stopped=True)))
    assert "| binary | 200 × 6 | 2 | 10 | > 32 | 5.0× | ≥ 2× | 1e-4 |" in table


@pytest.mark.parametrize(("seconds", "colour"), [(1, MET), (5, MISSED)])
def test_chart_marks_a_miss(seconds, colour):
    drawing = ElementTree.fromstring(chart([section(Entry(seconds), Entry(20))]))
    assert drawing[-1].get("fill") == colour


def test_a_rerun_keeps_the_saved_peers(tmp_path):
    results = Results("machine")
    results.record("suite", "binary", section(Entry(2), Entry(8)).rows)
    results.save(tmp_path / "results.json")
    results = Results.load(tmp_path / "results.json")
    results.record("suite", "binary", [Row("binary", "200 × 6", {OUR: Entry(1), "Intel": Entry(12)})])
    (row,) = results.suites["suite"]["binary"]
    assert row.entries == {OUR: Entry(1), "Intel": Entry(12), "LIBSVM": Entry(8, saved=True)}
    assert row.ratio == 8


def test_a_missing_wrk_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Failed, match="apt-get install wrk"):
        serving_rows(BINARY, RUN, one_row=0, batch=0)


def test_a_child_is_stopped_at_its_limit():
    with pytest.raises(Stopped):
        in_child(partial(timed, partial(time.sleep, 60), 0.05))


def test_the_command_measures_and_reports(tmp_path, capsys):
    words = [str(tmp_path), "--out", str(tmp_path), "--suites", "small", "--cases", "fit"]
    main([*words, "--contenders", "libsvm", "--details"])
    main([*words, "--contenders", "ours"])
    assert "| LIBSVM |" in capsys.readouterr().out
    assert " † |" in (tmp_path / "report.md").read_text()
    assert "fit of 100 rows" in (tmp_path / "ratios.svg").read_text()


def test_absent_data_is_a_miss(tmp_path, capsys):
    assert main([str(tmp_path), "--out", str(tmp_path), "--suites", "rbf", "--cases", "magic"]) == 1
    assert "magic was not measured" in capsys.readouterr().err


def job(name, rows, *arguments, marks=(), **options):
    return pytest.param(partial(rows, *arguments, **options), id=name, marks=marks)


SLOW = [pytest.mark.slow]
LOADED = [*SLOW, pytest.mark.skipif(not shutil.which("wrk"), reason="needs wrk")]


@pytest.mark.parametrize(
    "rows",
    [
        job("precomputed", fit_rows, svc("l1", BINARY.data, kernel="laplacian", C=1, gamma=0.2)),
        job("linear", fit_rows, linear("linear", CASES[1].data, C=1)),
        job("search", search_rows, svc("tiny", Generated(60, 6), gamma=0.2), at_least=0, marks=SLOW),
        job("batch", batch_rows, BINARY, peer=LIBSVM, n_rows=200),
        job("batch-classes", batch_rows, CASES[1], peer=LIBSVM, n_rows=200),
        job("hardware", hardware_rows, BINARY, n_rows=200, marks=SLOW),
        job("one-row", one_row_rows, BINARY, at_least=0),
        job("memory", scale.memory_rows, BINARY, megabytes=3000),
        job("threads", scale.thread_rows, "fit", scale.fit_seconds, BINARY, at_least=0),
        job("serving", serving_rows, BINARY, one_row=0, batch=0, seconds=1, marks=LOADED),
        job("busy", busy_rows, BINARY, at_most=0, seconds=1, marks=LOADED),
        job("upload", upload_rows, BINARY, at_most=0, allowance=0, marks=SLOW),
        job("cycles", cycle_rows, cycles=20, at_most=0, marks=SLOW),
        job("help", startup.startup_rows, "help", startup.help_seconds, most=0, marks=SLOW),
        job("features", feature_rows, 60, marks=SLOW),
    ],
)
def test_each_kind_of_suite_measures(rows):
    entries = [entry for row in rows(RUN) for entry in row.entries.values()]
    assert entries
    assert all(entry.value > 0 and not entry.fault for entry in entries)
