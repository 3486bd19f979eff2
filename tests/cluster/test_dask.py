"""Training on a real scheduler and stock workers: the same model, spread, with the data sent once."""

import asyncio
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from benchmarks.cases import svc
from benchmarks.cluster import cluster_rows
from benchmarks.contenders import Run
from benchmarks.data import Generated
from service.errors import ClusterUnavailable
from service.jobs.dask import status
from service.jobs.dask.status import DaskProbe
from service.jobs.dask.workers import DaskWorkers
from svm_core.data.table import Table
from svm_core.dataset import make_dataset
from svm_core.errors import InvalidSetting, TimeLimitReached
from svm_core.params import Params, parse_settings
from svm_core.runtime.progress import Monitor
from svm_core.selection import train
from tests.cluster.dask_processes import dask_cluster, is_clean, on_workers, restart_scheduler, solving
from tests.integration import helpers
from tests.integration.server import eventually, serve
from tests.svm_core.helpers import decide

pytestmark = pytest.mark.cluster

GRID = {"C": [0.1, 1, 10], "gamma": [0.05, 0.2, 0.5, 1]}
STOP_SECONDS = 5  # It takes a fraction of one, on a quiet machine.


@pytest.fixture(scope="module")
def cluster():
    with dask_cluster(2) as started:
        yield started


def job(n_rows=600, n_classes=2, **settings):
    rows, labels = helpers.blobs(n_rows, 6, n_classes)
    params = parse_settings(Params, {"kernel": "rbf", "tol": 1e-6, "time_limit": 200} | settings)
    return make_dataset(Table(rows), None if params.task == "novelty" else labels, None, params), params


def endless(**settings):
    document = helpers.endless_job()
    params = parse_settings(Params, {name: document[name] for name in ("C", "gamma")} | settings)
    return make_dataset(Table(document["features"]), document["labels"], None, params), params


def on_dask(address, dataset, params, on_progress=None):
    with DaskWorkers(address) as workers:
        return train(dataset, params, on_progress=on_progress, workers=workers)


def assert_same(model, dataset, params):
    local, rows = train(dataset, params, n_threads=1), dataset.table.cells[:200]
    assert decide(model, rows) == pytest.approx(decide(local, rows), abs=1e-4)
    assert model.summary.search == local.summary.search
    if params.probability:
        assert model.machines.sigmoids == pytest.approx(local.machines.sigmoids, abs=1e-3)
    if params.cv:
        assert model.summary.metrics["validation"]["accuracy"] == local.summary.metrics["validation"]["accuracy"]


def history(cluster, action):
    """What each worker's log shows while `action` runs: how often it ran each kind of task, and got each parcel."""
    start = time.time()
    result = action()
    logs = on_workers(cluster, lambda dask_worker: [entry for entry in dask_worker.state.log if entry[-1] > start])
    ran = [Counter(key[0].rpartition("-")[0] for key, *step in log if is_result(key, step)) for log in logs.values()]
    got = [Counter(key for key, *step in log if is_arrival(key, step)) for log in logs.values()]
    return result, ran, got


def is_result(key, step):
    return isinstance(key, tuple) and step[0] == "put-in-memory"


def is_arrival(key, step):
    return str(key).startswith("svm-data") and step[0] == "put-in-memory"


@pytest.mark.parametrize(
    ("settings", "spread"),
    [
        pytest.param({"cv": 6}, "svm-fit-fold", id="folds"),
        pytest.param({"search": GRID, "validation": 0.3}, "svm-fit-fold", id="cells"),
        pytest.param({"search": {"C": [0.1, 1, 10, 30]}, "validation": 0.3}, "svm-fit-fold", id="one-path"),
        pytest.param({"n_classes": 6}, "svm-fit-piece", id="pairs"),
        pytest.param({"n_classes": 3}, "svm-fit-piece", id="few-pairs"),
        pytest.param({"probability": True}, "svm-fit-piece", id="calibration"),
        pytest.param({"n_classes": 3, "search": GRID, "probability": True}, "svm-fit-piece", id="all"),
        pytest.param({"n_rows": 6000, "regions": 12, "additive": True}, "svm-fit-region", id="regions"),
    ],
)
def test_both_workers_help_to_the_local_model_and_get_the_data_once(cluster, settings, spread):
    work = job(**settings)
    model, ran, got = history(cluster, lambda: on_dask(cluster.address, *work))
    assert_same(model, *work)
    assert [tasks[spread] > 0 for tasks in ran] == [True, True]
    assert [set(parcels.values()) for parcels in got] == [{1}, {1}]
    eventually(lambda: is_clean(cluster), STOP_SECONDS)


@pytest.mark.parametrize("task", ["classification", "regression", "novelty"])
def test_a_plain_fit_runs_on_one_worker_and_only_that_gets_the_data(cluster, task):
    work = job(task=task)
    model, ran, got = history(cluster, lambda: on_dask(cluster.address, *work))
    assert_same(model, *work)
    assert sum(ran, Counter()) == {"svm-fit-whole": 1}
    assert sum(got, Counter()).total() == 1


def test_an_idle_worker_keeps_its_copy_between_maps(cluster):
    data = np.arange(1_000_000)

    def two_maps():
        with DaskWorkers(cluster.address) as workers:
            for pause in (5, 0):  # Dask looks for idle copies every 2 seconds.
                workers.map(slice_of, (data,), range(8), Monitor(), lambda index, result: None)
                time.sleep(pause)

    assert [list(parcels.values()) for parcels in history(cluster, two_maps)[2]] == [[1], [1]]


def slice_of(data, item, monitor, n_threads):
    return data[item], n_threads


def test_a_task_takes_no_more_threads_than_its_worker_has(cluster):
    results = {}
    with DaskWorkers(cluster.address) as workers:
        workers.map(slice_of, ("ab",), [1], Monitor(), results.__setitem__)
    assert results == {0: ("b", 1)}


def test_a_job_goes_on_when_the_worker_chosen_for_its_data_has_just_gone(cluster, monkeypatch):
    async def scatter_to_no_one(client, data, workers):
        monkeypatch.undo()
        return await client.scatter(data, workers=["tcp://127.0.0.1:0"])

    monkeypatch.setattr("distributed.Client.scatter", scatter_to_no_one)
    dataset, params = job()

    assert_same(on_dask(cluster.address, dataset, params), dataset, params)


@pytest.mark.parametrize("settings", [{"probability": True}, {"search": "auto", "cv": 2}])
def test_a_learned_kernel_is_the_same_on_the_cluster(cluster, settings):
    dataset, params = job(400, 3, kernel="auto", **settings)

    assert_same(on_dask(cluster.address, dataset, params), dataset, params)


def test_a_fits_own_error_comes_back(cluster):
    with pytest.raises(InvalidSetting, match=r"against .*: nu 0\.99 is infeasible"):
        on_dask(cluster.address, *job(31, 3, nu=0.99))


def test_progress_rises_to_the_end(cluster):
    seen = []
    on_dask(cluster.address, *job(search=GRID), seen.append)
    assert seen == sorted(seen)
    assert any(0.3 < fraction < 0.7 for fraction in seen)
    assert seen[-1] == pytest.approx(1)


def test_the_time_limit_stops_the_workers(cluster):
    with pytest.raises(TimeLimitReached, match="time_limit of 3 seconds"):
        on_dask(cluster.address, *endless(cv=5, time_limit=3))
    eventually(lambda: is_clean(cluster), STOP_SECONDS)


def test_a_job_that_never_gets_a_worker_says_so(cluster):
    with ThreadPoolExecutor() as pool:
        hog = pool.submit(on_dask, cluster.address, *endless(cv=5, time_limit=10))
        eventually(lambda: solving(cluster) == [1, 1])
        with pytest.raises(ClusterUnavailable, match="busy with other work"):
            on_dask(cluster.address, *job(time_limit=4))
        assert isinstance(hog.exception(), TimeLimitReached)


@pytest.mark.parametrize("how", ["delete", "kill"])
def test_cancelling_a_served_job_stops_its_tasks_and_frees_its_data(cluster, tmp_path, how):
    with serve(tmp_path, env={"SVM_DASK_SCHEDULER": cluster.address}) as server:
        model = helpers.train(server.client, helpers.TINY)
        assert helpers.predict(server.client, model["id"], [[0, 0], [4, 0]])["predictions"] == ["a", "b"]
        model_id = helpers.submit(server.client, helpers.endless_job() | {"cv": 5})
        eventually(lambda: solving(cluster) == [1, 1])
        time.sleep(1)  # Into the solver.
        assert not is_clean(cluster)
        if how == "kill":
            server.kill()
        else:
            assert server.client.delete(f"/models/{model_id}").is_success
        eventually(lambda: is_clean(cluster), STOP_SECONDS)


def test_a_job_goes_on_when_a_worker_is_told_to_stop():
    told = threading.Event()

    def cancel_when_told(fraction):
        if told.is_set():
            raise InterruptedError

    with dask_cluster(1) as cluster, ThreadPoolExecutor() as pool:
        running = pool.submit(on_dask, cluster.address, *endless(cv=5, time_limit=60), cancel_when_told)
        eventually(lambda: solving(cluster) == [1])
        time.sleep(3)  # Into the solver.
        cluster.workers[0].popen.terminate()
        cluster.workers[0].popen.wait(20)
        cluster.add_worker()
        eventually(lambda: running.done() or solving(cluster) == [1])
        told.set()
        assert isinstance(running.exception(), InterruptedError)


@pytest.mark.parametrize("victim", ["one worker", "the only worker", "scheduler"])
def test_a_search_ends_right_after_a_kill(victim):
    work, seen = job(1500, search=GRID), [0]

    def kill_halfway(fraction):
        if seen[-1] < 0.5 <= fraction:
            if victim == "scheduler":
                restart_scheduler(cluster, n_workers=1)
            else:
                cluster.workers[0].kill()
            if victim == "the only worker":
                cluster.add_worker()
        seen.append(fraction)

    with dask_cluster(1 + (victim == "one worker")) as cluster:
        model, ran, _ = history(cluster, lambda: on_dask(cluster.address, *work, kill_halfway))
    assert_same(model, *work)
    if victim != "one worker":
        assert 0 < ran[0]["svm-fit-fold"] <= 10  # Of 20: what had come back was kept.


def test_a_job_waits_for_its_cluster_within_its_time_limit():
    async def trouble():
        probe = DaskProbe(cluster.address)
        try:
            while "yet" in (answer := await probe.trouble() or ""):
                pass
            return answer
        finally:
            probe.close()

    def refusal():
        start = time.monotonic()
        with pytest.raises(ClusterUnavailable, match="until its time_limit of 3 seconds") as raised:
            on_dask(cluster.address, *job(time_limit=3))
        assert 3 <= time.monotonic() - start < 20
        answer = asyncio.run(trouble())
        assert answer in str(raised.value)
        return answer

    with dask_cluster() as cluster, ThreadPoolExecutor() as pool:
        assert "has no workers" in refusal()
        cluster.scheduler.popen.send_signal(signal.SIGSTOP)
        assert "does not answer" in refusal()
        cluster.scheduler.kill()
        assert "does not answer" in refusal()
        waiting = pool.submit(on_dask, cluster.address, *job())
        cluster.start_scheduler()
        cluster.add_worker("--preload", "service.jobs.dask.task")
        assert_same(waiting.result(), *job())
        assert asyncio.run(trouble()) == ""


def test_a_misspelt_address_is_refused_at_once():
    with pytest.raises(ClusterUnavailable, match="SVM_DASK_SCHEDULER cannot be 'htp:"):
        on_dask("htp://127.0.0.1", *job())


def test_a_web_servers_port_is_not_taken_for_a_lack_of_memory(tmp_path):
    with serve(tmp_path) as web:
        address = web.url.replace("http", "tcp")
        assert "not a Dask scheduler" in status.trouble_at(address)
        with pytest.raises(ClusterUnavailable, match="not a Dask scheduler"):
            on_dask(address, *job(time_limit=20))


@pytest.mark.parametrize(
    ("sabotage", "message"),
    [
        ("import sys; sys.modules['service'] = None", "cannot import svm-service"),
        ("from service.jobs.dask import task; task.RELEASE = '0.0.1'", "has svm-service 0.0.1"),
    ],
)
def test_a_worker_without_our_release_is_named(tmp_path, sabotage, message):
    (tmp_path / "sabotage.py").write_text(sabotage)
    with dask_cluster() as cluster:
        worker = cluster.add_worker("--preload", str(tmp_path / "sabotage.py"))
        for settings in ({}, {"cv": 5}):
            with pytest.raises(ClusterUnavailable, match=f"{worker.address} {message}.*Install svm-service"):
                on_dask(cluster.address, *job(**settings))


def test_compiling_does_not_count_against_the_time_limit(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\nfrom service.jobs.dask import task\nfrom svm_core.warmup import warm_up\n"
        "task.warm_up = lambda: (time.sleep(5), warm_up())"
    )
    with dask_cluster() as cluster:
        cluster.add_worker("--preload", str(tmp_path / "slow.py"))
        assert_same(on_dask(cluster.address, *job(time_limit=4)), *job())


def test_a_missing_extra_is_named(monkeypatch):
    assert status.missing_extra() is None
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[dask]" in status.missing_extra()


def test_the_server_does_not_import_dask():
    check = "import sys, service.server.app, service.jobs.dask.status; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_the_benchmark_measures():
    (row,) = cluster_rows(svc("tiny", Generated(60, 6), gamma=0.2), Run(Path(), ()))
    assert row.ratio > 0
    assert row.ours.figures["tasks"] == "25"
