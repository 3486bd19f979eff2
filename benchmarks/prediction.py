"""Times prediction in the library, and sets it beside what the processor can multiply."""

from functools import cache, partial
from typing import Any

import numpy as np

from benchmarks.cases import Case
from benchmarks.contenders import LIBSVM, OURS, Contender, Run
from benchmarks.data import TEST_ROWS, Array, Split, load
from benchmarks.measure import Timed, in_child, timed
from benchmarks.results import OUR, Entry, Row

LIBSVM_ROWS = 1_000  # It takes one row at a time, so more would only take longer.
GEMM_SIDE = 2048
LEAST_AGREEMENT = 0.99  # Tied votes, and float32, change a few labels.


def batch_rows(case: Case, run: Run, *, peer: Contender, n_rows: int = TEST_ROWS) -> list[Row]:
    split, (ours, model) = load(case.data, run.folder), _ours(case, run, n_rows)
    entries = {OUR: Entry(1e6 * ours.seconds / n_rows)}
    if peer in run.contenders:
        peer_rows = min(n_rows, LIBSVM_ROWS) if peer == LIBSVM else n_rows
        theirs = in_child(partial(_peer_here, peer, case, split, model, peer_rows))
        agreement = np.mean(theirs.result == ours.result[:peer_rows])
        entries[peer.title] = Entry(
            1e6 * theirs.seconds / peer_rows,
            fault="" if agreement >= LEAST_AGREEMENT else f"Only {agreement:.1%} of its labels are ours.",
            details={"same labels": f"{agreement:.2%}"},
        )
    n_vectors, width = len(model["support_"]), split.X_train.shape[1]
    return [Row(case.name, f"{n_vectors:,} × {width}", entries, "µs a row")]


def hardware_rows(case: Case, run: Run, *, n_rows: int = TEST_ROWS) -> list[Row]:
    ours, model = _ours(case, run, n_rows)
    n_vectors, width = model["support_vectors_"].shape
    rate, gemm = n_rows * n_vectors / ours.seconds / 1e9, _gemm_gigaflops()
    figures = {"GFLOP/s": f"{2 * width * rate:.0f}"}
    figures |= {f"of {dtype} GEMM": f"{2 * width * rate / limit:.0%}" for dtype, limit in gemm.items()}
    note = (
        f"A matrix product on all cores reaches {gemm['float32']:.0f} GFLOP/s in float32 and "
        f"{gemm['float64']:.0f} in float64. An entry counts as 2 × columns operations, its exp as none."
    )
    entries = {OUR: Entry(rate, figures=figures)}
    return [Row(case.name, f"{n_vectors:,} × {width}", entries, "G entries/s", note=note)]


def one_row_rows(case: Case, run: Run, *, at_least: float) -> list[Row]:
    split = load(case.data, run.folder)
    entries = {
        contender.title: Entry(in_child(partial(predict_here, contender, case, split, 1))[0].seconds)
        for contender in run.contenders
        if contender in (OURS, LIBSVM)
    }
    return [Row(f"one row, {case.name}", split.size, entries, at_least=at_least)]


def predict_here(contender: Contender, case: Case, split: Split, n_rows: int) -> tuple[Timed, dict[str, Any]]:
    """The time to predict, and the model under the names that scikit-learn's own prediction reads."""
    model = contender.build(case).fit(split.X_train, split.y_train)
    sign = -1 if len(model.classes_) == 2 else 1
    return _timed_prediction(model, _queries(split, n_rows)), {
        "support_": model.support_,
        "support_vectors_": np.ascontiguousarray(model.support_vectors_),
        "_n_support": model.n_support_,
        "_dual_coef_": sign * model.dual_coef_,
        "_intercept_": sign * model.intercept_,
    }


@cache
def _ours(case: Case, run: Run, n_rows: int) -> tuple[Timed, dict[str, Any]]:
    return in_child(partial(predict_here, OURS, case, load(case.data, run.folder), n_rows))


def _peer_here(peer: Contender, case: Case, split: Split, ours: dict[str, Any], n_rows: int) -> Timed:
    """To spare a whole fit, LIBSVM is handed our model, and Intel's is fitted to its support vectors."""
    rows = np.unique(split.y_train, return_index=True)[1] if peer == LIBSVM else np.sort(ours["support_"])
    model = peer.fitted_svm(peer.build(case).fit(split.X_train[rows].astype(peer.dtype), split.y_train[rows]))
    if peer == LIBSVM:
        vars(model).update(ours)
    return _timed_prediction(model, _queries(split, n_rows).astype(peer.dtype))


def _queries(split: Split, n_rows: int) -> Array:
    return np.resize(split.X_test, (n_rows, split.X_test.shape[1]))


def _timed_prediction(model: Any, X: Array) -> Timed:
    model.predict(X[:20])
    return timed(lambda: model.predict(X))


@cache
def _gemm_gigaflops() -> dict[str, float]:
    return {dtype: in_child(partial(_gemm_here, dtype)) for dtype in ("float32", "float64")}


def _gemm_here(dtype: str) -> float:
    left, right, product = np.ones((3, GEMM_SIDE, GEMM_SIDE), dtype)
    return 2 * GEMM_SIDE**3 / timed(lambda: np.matmul(left, right, out=product)).seconds / 1e9
