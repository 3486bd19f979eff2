"""Long work shows a bar to someone who is watching, and can be stopped."""

import io
import signal
import sys
import threading

import pytest

import svm_core
from svm_core.interface import progress
from svm_core.interface.progress import Progress, reporting
from tests.integration.helpers import endless_job


class Screen(io.StringIO):
    """Tells when it shows a half-done training."""

    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.shown = lambda: is_terminal, threading.Event()

    def write(self, text):
        if "Training  50%" in text:
            self.shown.set()
        return super().write(text)


class Notebook(Screen):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("name", "screen", "asked"),
    [("stderr", Screen(True), None), ("stdout", Notebook(False), None), ("stderr", Screen(False), True)],
)
def test_long_work_has_a_bar_where_it_is_watched(monkeypatch, name, screen, asked):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, name, screen)
    with reporting(asked) as report:
        report(Progress("training", 0.5))
        assert screen.shown.wait(60)
    assert not screen.getvalue().rstrip("\r").rpartition("\r")[2].strip()  # It leaves nothing behind.


@pytest.mark.parametrize(("is_terminal", "asked", "quiet"), [(False, None, 0), (True, False, 0), (True, None, 600)])
def test_other_work_is_silent(monkeypatch, points, is_terminal, asked, quiet):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    monkeypatch.setattr(sys, "stderr", Screen(is_terminal))
    svm_core.train(points[0], labels=points[1], progress=asked)
    assert sys.stderr.getvalue() == ""


def test_a_function_is_told_each_stage(points):
    steps = []
    model = svm_core.train(points[0], labels=points[1], cv=3, progress=steps.append)
    assert steps[0].stage == "reading"
    assert max(step.fraction for step in steps if step.stage == "training") == pytest.approx(1)
    model.predict(points[0], progress=steps.append)
    assert steps[-1] == Progress("predicting", 1)


def test_ctrl_c_stops_every_thread(points):
    job, calls, once = endless_job(), [], threading.Lock()

    def interrupt(step):
        calls.append(step)
        if step.stage == "training" and once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        svm_core.train(job["features"], labels=job["labels"], C=1e5, gamma=0.2, cv=3, progress=interrupt)
    n_calls = len(calls)
    assert svm_core.train(points[0], labels=points[1], cv=3).summary.fit.converged
    assert len(calls) == n_calls
