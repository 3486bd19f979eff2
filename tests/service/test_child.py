import asyncio
import os
import time

import orjson
import pytest

from service.errors import InternalError, OutOfMemory, ProcessDied
from service.jobs.children.child import Child
from service.jobs.children.template import TEMPLATE
from service.jobs.training import train_upload
from service.schemas import TRAIN_EXAMPLE


def with_child(scenario):
    async def run():
        child = Child()
        try:
            return await scenario(child)
        finally:
            child.kill()

    return asyncio.run(run())


def test_failures_are_explained_and_the_next_call_works():
    async def scenario(child):
        first = await child.call(os.getpid)
        with pytest.raises(OutOfMemory):
            await child.call(bytearray, 2**62)
        with pytest.raises(InternalError):
            await child.call(divmod, 1, 0)
        assert await child.call(os.getpid) == first
        with pytest.raises(ProcessDied, match="exit code 3"):
            await child.call(os._exit, 3)
        assert await child.call(os.getpid) not in (first, os.getpid())

    with_child(scenario)


def test_cancelling_a_call_ends_its_process():
    async def scenario(child):
        first = await child.call(os.getpid)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(child.call(time.sleep, 3600), 0.05)
        await child.call(os.getpid)
        with pytest.raises(ProcessLookupError):
            os.kill(first, 0)

    with_child(scenario)


def test_children_outlive_their_template_and_the_next_has_a_new_one():
    async def scenario(child):
        first, template = await child.call(os.getpid), await child.call(os.getppid)
        assert template != os.getpid()
        TEMPLATE.stop()
        assert await child.call(os.getpid) == first
        with pytest.raises(ProcessDied):
            await child.call(os._exit, 3)
        assert await child.call(os.getppid) != template

    with_child(scenario)


def test_progress_reaches_the_server(tmp_path):
    upload, seen = tmp_path / "upload", []
    upload.write_bytes(orjson.dumps(TRAIN_EXAMPLE))

    trained = with_child(lambda child: child.call(train_upload, upload, 600, None, on_progress=seen.append))

    assert trained.summary["n_support"] == 2
    assert seen
    assert all(0 <= progress <= 1 for progress in seen)
