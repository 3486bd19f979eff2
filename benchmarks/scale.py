"""Memory on the largest fits, and what a second thread gains."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.cases import TOL, Case
from benchmarks.contenders import OURS, Run
from benchmarks.data import TEST_ROWS, Split, load
from benchmarks.fits import timed_fit
from benchmarks.measure import best_in_turns, in_child
from benchmarks.prediction import predict_here
from benchmarks.results import OUR, Entry, Row
from benchmarks.search import search_here


def memory_rows(case: Case, run: Run, *, megabytes: float = 0, times_data: float = 0) -> list[Row]:
    """Against `megabytes` counts the whole process; against `times_data`, the data and what the fit adds."""
    size, entries = in_child(partial(_memory_here, case, run.folder, bool(times_data)))
    return [Row(case.name, size, entries, "MB", at_most=times_data, allowance=megabytes)]


def _memory_here(case: Case, folder: Path, against_data: bool) -> tuple[str, dict[str, Entry]]:
    split = case.data.load(folder)
    fit, data = timed_fit(OURS, case, split), split.X_train.nbytes / 1e6
    gap = fit.result.kkt_gap_  # Judging this many rows afresh would take as long as the fit.
    ours = Entry(
        data + fit.added_megabytes if against_data else fit.peak_megabytes,
        fault="" if gap <= TOL else f"The gap is {gap:.1e}.",
        figures={"seconds": f"{fit.seconds:.3g}", "reported KKT gap": f"{gap:.1e}"},
    )
    return split.size, {OUR: ours} | ({"the data": Entry(data)} if against_data else {})


def thread_rows(name: str, work: Callable[[Case, Split], float], case: Case, run: Run, *, at_least: float) -> list[Row]:
    split = load(case.data, run.folder)

    def seconds(n_jobs: int) -> float:
        return in_child(partial(work, replace(case, settings=case.settings | {"n_jobs": n_jobs}), split))

    entries = best_in_turns({OUR: partial(seconds, 2), "one thread": partial(seconds, 1)})
    return [Row(f"{name}, {case.name}", split.size, entries, at_least=at_least)]


def fit_seconds(case: Case, split: Split) -> float:
    return timed_fit(OURS, case, split).seconds


def search_seconds(case: Case, split: Split) -> float:
    return search_here(OURS, case, split).value or math.inf


def predict_seconds(case: Case, split: Split) -> float:
    return predict_here(OURS, case, split, TEST_ROWS)[0].seconds
