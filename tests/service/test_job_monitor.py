import asyncio

import pytest

from service.jobs import monitor
from service.settings import Settings
from service.storage.catalogue.records import JobRequest
from svm_core.errors import TimeLimitReached


class StuckChild:
    async def call(self, *args, **options):
        await asyncio.Event().wait()


def test_a_job_that_ignores_its_own_time_limit_is_stopped(open_store, monkeypatch):
    monkeypatch.setattr(monitor, "OVERRUN_SECONDS", 0)
    store = open_store()
    store.enqueue(b"rows", JobRequest(params={"time_limit": 0.05}))
    training = monitor.JobMonitor(store, Settings()).train(store.catalogue.claim("us"), StuckChild(), b"")
    with pytest.raises(TimeLimitReached, match=r"0\.05 seconds"):
        asyncio.run(asyncio.wait_for(training, 60))
