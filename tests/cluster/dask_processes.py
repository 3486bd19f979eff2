"""Start a real Dask cluster on loopback, and look into its workers.

with dask_cluster(2) as cluster, serve(folder, env={"SVM_DASK_SCHEDULER": cluster.address}) as server:
    cluster.workers[0].kill()
    restart_scheduler(cluster, n_workers=2)
"""

from distributed import Client

from benchmarks.dask_processes import Cluster, dask_cluster

__all__ = ["Cluster", "dask_cluster", "is_clean", "on_workers", "restart_scheduler", "solving"]


def restart_scheduler(cluster, n_workers):
    """Kill it and start it again. Its workers exit, and new ones stand for those that a supervisor would start."""
    cluster.scheduler.kill()
    cluster.start_scheduler()
    for _ in range(n_workers):
        cluster.add_worker()


def on_workers(cluster, function):
    """`function(dask_worker)` on each worker, by its address."""
    with Client(cluster.address, set_as_default=False) as client:
        return client.run(function)


def solving(cluster):
    """How many tasks occupy a thread on each worker. A cancelled task counts until it really ends."""
    return list(on_workers(cluster, lambda dask_worker: dask_worker.state.executing_count).values())


def is_clean(cluster):
    """Whether no worker has a task or data, packed or unpacked."""

    def leftovers(dask_worker):
        from service.jobs.dask.task import _opened

        return len(dask_worker.state.tasks) + len(dask_worker.data) + len(dask_worker.active_threads) + len(_opened)

    return not any(on_workers(cluster, leftovers).values())
