"""What `dask worker --preload service.work.dask_task` runs, so that a worker loads the solver before its first task."""

from service.jobs.dask.task import dask_setup

__all__ = ["dask_setup"]
