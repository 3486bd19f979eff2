"""Children that take turns, and stop when their client leaves."""

import asyncio
import os
import time

import pytest

from service.errors import ClientGone
from service.jobs.children.child import Child
from service.jobs.children.disconnects import CLIENT
from service.jobs.children.pool import Pool


def with_pool(n_children, scenario):
    async def run():
        children = [Child() for _ in range(n_children)]
        try:
            await scenario(Pool(children))
        finally:
            for child in children:
                child.kill()

    asyncio.run(run())


async def until(leaving, call):
    async def receive():
        await leaving.wait()
        return {"type": "http.disconnect"}

    CLIENT.set(receive)
    return await call


def test_a_departure_ends_the_work_and_the_queue_and_the_smallest_goes_next():
    async def scenario(pool):
        first, leaving = await pool.call(os.getpid), asyncio.Event()
        abandoned = [asyncio.create_task(until(leaving, pool.call(time.sleep, 3600))) for _ in range(8)]
        large, small = (asyncio.create_task(pool.call(time.monotonic_ns, size=size)) for size in (2**30, 2**10))
        await asyncio.sleep(0)
        leaving.set()

        assert {type(one) for one in await asyncio.gather(*abandoned, return_exceptions=True)} == {ClientGone}
        assert await small < await large
        with pytest.raises(ProcessLookupError):
            os.kill(first, 0)

    with_pool(1, scenario)


def test_a_long_call_has_another_child_started_for_the_next():
    async def scenario(pool):
        first = await pool.call(os.getpid)
        endless = asyncio.create_task(pool.call(time.sleep, 3600))
        await asyncio.sleep(0)

        assert await pool.call(os.getpid) != first
        endless.cancel()

    with_pool(2, scenario)


def test_a_call_that_came_while_a_child_started_does_not_wait_beside_a_cold_one():
    async def scenario(pool):
        endless = asyncio.create_task(pool.call(time.sleep, 3600))
        await asyncio.sleep(0)

        assert await asyncio.wait_for(pool.call(os.getpid), 60)
        endless.cancel()

    with_pool(2, scenario)
