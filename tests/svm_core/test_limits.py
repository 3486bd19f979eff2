"""Training can be watched and stopped, and keeps to its share of memory, cores and compile time."""

import builtins
import gc
import io
import os
import shutil
import sys
import threading
import tracemalloc
from itertools import count, product
from pathlib import Path

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from scipy import sparse

import svm_core
from svm_core.data.matrix import as_matrix
from svm_core.data.targets import class_targets
from svm_core.errors import NotConverged, TimeLimitReached
from svm_core.fitting.fit import fit_machines
from svm_core.fitting.problem import Problem
from svm_core.formats import native
from svm_core.model.support_vectors import support_page
from svm_core.params import Params
from svm_core.runtime.progress import Monitor
from svm_core.runtime.threads import available_cores
from svm_core.solvers.smo.products import Products
from svm_core.warmup import warm_up
from tests.svm_core import test_embedded_models as embedded
from tests.svm_core.helpers import (
    FORMULATIONS,
    SOLVERS,
    blobs,
    cases,
    decide,
    every_combination,
    fit,
    in_new_process,
    predict,
    problem,
    table,
)

RUNS = FORMULATIONS | {"calibrated": {"probability": True, "multiclass": "ovo"}}
RUNS |= {solver: {"kernel": "linear", "solver": solver} for solver in SOLVERS}


class Cancelled(Exception):
    pass


@pytest.mark.parametrize("settings", cases(RUNS))
class TestEveryKindOfRun:
    def test_progress_rises_to_one(self, settings):
        seen = []
        fit(*problem(settings, 200), on_progress=seen.append, **settings)
        assert seen == sorted(seen)
        assert 0 <= seen[0] < seen[-1] == pytest.approx(1)

    def test_the_callback_cancels_and_the_next_fit_is_unharmed(self, settings):
        (rows, labels), calls = problem(settings, 200), count()
        before = decide(fit(rows, labels, **settings), rows)

        def cancel(_):
            if next(calls):
                raise Cancelled

        with pytest.raises(Cancelled):
            fit(rows, labels, on_progress=cancel, n_threads=2, **settings)
        assert next(calls) <= 4
        np.testing.assert_array_equal(decide(fit(rows, labels, **settings), rows), before)

    def test_max_iter_fails_with_the_remedy(self, settings):
        with pytest.raises(NotConverged, match="Raise max_iter"):
            fit(*problem(settings, 200), max_iter=1, tol=1e-9, **settings)

    def test_time_limit_fails_with_the_remedy(self, settings):
        with pytest.raises(TimeLimitReached, match="Raise time_limit"):
            fit(*problem(settings, 200), time_limit=1e-9, **settings)


def test_a_time_limit_stops_a_long_fit_midway():
    seen = []
    with pytest.raises(TimeLimitReached, match=r"0\.5 seconds"):
        fit(*blobs(20_000, 10, distance=0), C=1e5, time_limit=0.5, on_progress=seen.append, n_threads=2)
    assert 0 <= seen[-1] < 1


@pytest.mark.parametrize("solver", SOLVERS)
def test_max_iter_allows_the_steps_that_a_fit_reports(solver):
    settings = {"kernel": "linear", "solver": solver}
    steps = fit(*blobs(60), **settings).summary.fit.iterations
    assert fit(*blobs(60), max_iter=steps, **settings).summary.fit.iterations == steps


def test_a_tol_below_rounding_ends_by_itself():
    with pytest.raises(NotConverged, match="no step helps"):
        fit(*blobs(100), C=1e6, tol=1e-15, time_limit=10)


def _train_in_little_memory():
    warm_up()
    rows, labels = blobs(30_000, 10, distance=2)
    tracemalloc.start()  # It sees every array, and compiled code allocates nothing.
    predict(fit(rows, labels, n_threads=2), rows)
    peak, whole_kernel = tracemalloc.get_traced_memory()[1], 4 * len(rows) ** 2
    assert rows.nbytes < peak < whole_kernel / 30, f"{peak / 1e6:.0f} MB"


def test_memory_stays_far_below_the_kernel_matrix():
    in_new_process(_train_in_little_memory)


def test_wide_sparse_data_is_never_made_dense():
    rows = as_matrix(sparse.random_array((1000, 200_000), density=1e-4, rng=0))
    targets = class_targets([0, 1], np.arange(1000) % 2, np.ones(1000), None)
    for kernel in ("linear", "rbf"):
        tracemalloc.start()
        try:
            params = Params(kernel=kernel)
            fit_machines(Problem(rows, targets, params), params, Monitor(time_limit=30), n_threads=1)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 8 * np.prod(rows.shape) / 10


@pytest.mark.skipif(sys.platform != "linux", reason="quotas are Linux control groups")
def test_a_quota_of_one_cpu_on_a_large_host_means_one_thread(monkeypatch, request):
    quota, real_open, real_exists = "/sys/fs/cgroup/cpu.max", builtins.open, os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or real_exists(path))
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *a, **k: io.StringIO("100000 100000") if path == quota else real_open(path, *a, **k),
    )
    available_cores.cache_clear()
    request.addfinalizer(available_cores.cache_clear)
    threads = set()

    fit(*blobs(3000, 5, 5), n_threads=None, on_progress=lambda _: threads.add(threading.current_thread()))

    assert available_cores() == 1
    assert threads == {threading.current_thread()}


def _compiled_loops():
    loops = (found for found in gc.get_objects() if issubclass(type(found), Dispatcher))
    return [loop for loop in loops if loop.py_func.__module__.startswith("svm_core")]


def _use_everything_after_warming_up():
    def signatures():
        return {(loop.py_func.__qualname__, str(types)) for loop in _compiled_loops() for types in loop.signatures}

    warm_up()
    ready = signatures()
    for settings in every_combination().values():
        rows, labels = problem(settings)
        model = fit(rows, labels, probability="task" not in settings, **settings)
        model = native.loads(native.dumps(model))
        predict(model, rows), predict(model, rows[:1]), support_page(model, 0, 5)
    for shape in [(2200, 4, 1), (600, 170, 1), (600, 1100, 0.01)]:
        rows, labels = problem({}, *shape[:2], density=shape[2])
        for kernel in ("linear", "rbf", "laplacian"):
            for container in (np.asarray, sparse.csr_array):
                predict(fit(container(rows), labels, kernel=kernel, n_threads=2), container(rows))
    for settings, form in product(embedded.FORMULATIONS.values(), (np.asarray, sparse.csr_array)):
        embedded.solve_and_judge(embedded.LEARNED, 700, settings, form)
    predict(native.loads(native.dumps(embedded.model_with(embedded.LEARNED))), np.ones((1, 7)))
    fit(*blobs(200), C=1e5)
    predict(fit(*blobs(700, 5, 3), kernel="auto", scale="auto"), np.ones((30, 5)))
    assert ready
    assert signatures() == ready, {name for name, _ in signatures() - ready}


@pytest.mark.slow
def test_nothing_compiles_after_warming_up():
    in_new_process(_use_everything_after_warming_up)


def _warm_up_without_writing(package):
    def refuse_writes(event, arguments):  # Permissions alone would not stop root.
        if event in ("os.mkdir", "os.rename") or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            raise PermissionError("read-only file system")

    sys.addaudithook(refuse_writes)
    warm_up()
    assert svm_core.__path__ == [package]
    assert any(loop.stats.cache_hits for loop in _compiled_loops())
    assert not [loop for loop in _compiled_loops() if loop.stats.cache_misses]


@pytest.mark.slow
def test_the_compile_cache_is_read_from_a_read_only_install(tmp_path):
    package = shutil.copytree(svm_core.__path__[0], tmp_path / "svm_core")
    env = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "XDG_CACHE_HOME": str(tmp_path / "none"),
    }
    in_new_process(warm_up, cwd=tmp_path, env=env)
    in_new_process(_warm_up_without_writing, str(package), cwd=tmp_path, env=env)


def test_an_error_on_one_thread_stops_the_machine_on_the_other():
    calls_after, interrupted = [], []

    def interrupt_once(fraction):
        if interrupted:
            calls_after.append(fraction)
        elif fraction and threading.current_thread() is threading.main_thread():
            interrupted.append(True)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(*blobs(30_000, 30, 3, distance=0), C=100, gamma=0.01, n_threads=2, on_progress=interrupt_once)
    assert max(calls_after, default=0) < 1 / 3  # No machine of the three was finished.


def test_a_wide_linear_model_of_many_classes_predicts_without_its_dense_w():
    rows = sparse.random_array((400, 50_000), density=0.001, format="csr", rng=0)
    labels = np.arange(400) % 40
    model = fit(rows, labels, kernel="linear")
    answer = model.predict(table(rows), ["explanations"], top=1)
    assert answer["predictions"] == labels.tolist()
    assert "w" not in vars(model.machines)


@pytest.mark.parametrize("settings", [{}, {"nu": 0.6}, {"probability": True}], ids=str)
def test_a_fit_frees_its_kernel_rows_without_the_collector(settings):
    rows, labels = blobs(700, 200)
    gc.collect()
    gc.disable()
    try:
        fit(rows, labels, **settings)
        assert not [kept for kept in gc.get_objects() if isinstance(kept, Products)]
    finally:
        gc.enable()
