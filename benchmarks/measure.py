"""Times one contender on one case in a fresh process, so that none inherits threads or memory."""

import math
import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from joblib import parallel_config
from scipy.sparse import issparse

from benchmarks.contenders import Contender
from benchmarks.data import Array, Split
from benchmarks.judge import Answer
from benchmarks.suites import Case

WARM_UP_ROWS = 500


@dataclass(frozen=True)
class Measurement:
    fit_seconds: float
    predict_seconds: float
    peak_megabytes: float
    answer: Answer
    predictions: Array


@dataclass(frozen=True)
class Unfinished:
    """A fit that was stopped after `seconds`, or that failed (None)."""

    seconds: float | None


def measure(contender: Contender, case: Case, split: Split, limit: float) -> Measurement | Unfinished:
    """Give up if the first fit takes more than `limit` seconds."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_measure_here, args=(contender, case, split, sender))
    child.start()
    sender.close()
    try:
        receiver.recv()  # Warmed up.
        if not receiver.poll(limit):
            return Unfinished(limit)
        receiver.recv()  # Fitted once.
        measurement: Measurement = receiver.recv()
        return measurement
    except EOFError:  # The child has printed its traceback.
        return Unfinished(None)
    finally:
        child.kill()
        child.join()
        receiver.close()


def _measure_here(contender: Contender, case: Case, split: Split, parent: Connection) -> None:
    # A peer's folds stay in this process, where their memory is counted and they can be stopped.
    parallel_config(backend="threading")
    X, y = split.X_train.astype(contender.dtype, copy=False), split.y_train
    X_test = split.X_test.astype(contender.dtype, copy=False)
    sample = np.random.default_rng(0).permutation(len(y))[:WARM_UP_ROWS]
    contender.build(case).fit(X[sample], y[sample]).predict(X[sample])

    model = contender.build(case)
    parent.send("warmed up")
    resident = _reset_peak_megabytes()
    first = _seconds(lambda: model.fit(X, y))
    peak = _peak_megabytes() - resident
    parent.send("fitted once")
    fit_seconds = _best_seconds(lambda: contender.build(case).fit(X, y), first)

    svm = contender.fitted_svm(model)
    coefficients = svm.dual_coef_.toarray() if issparse(svm.dual_coef_) else svm.dual_coef_
    answer = Answer(svm.support_, np.array(coefficients, np.float64), np.array(svm.intercept_, np.float64))
    predict = model.predict_proba if case.probability else model.predict
    predictions: list[Array] = []
    first = _seconds(lambda: predictions.append(predict(X_test)))
    predict_seconds = _best_seconds(lambda: predict(X_test), first)
    parent.send(Measurement(fit_seconds, predict_seconds, peak, answer, predictions[0]))


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _best_seconds(work: Callable[[], object], first: float) -> float:
    """The best of five runs: fewer once they add up to 3 s, more until they add up to 0.2 s."""
    runs = [first]
    while sum(runs) < (3 if len(runs) < 5 else 0.2):
        runs.append(_seconds(work))
    return min(runs)


def _reset_peak_megabytes() -> float:
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # Lowers the high-water mark to what is resident now.
    return _peak_megabytes()


def _peak_megabytes() -> float:
    if sys.platform != "linux":
        return math.nan
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1024
