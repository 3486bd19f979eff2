import asyncio
import threading

import orjson
import pytest

from service.errors import ModelDamaged
from service.jobs.training import train_upload
from service.operations.cache import ModelCache
from service.schemas import TRAIN_EXAMPLE
from service.storage.catalogue.records import JobRequest
from service.storage.outages import Outage
from tests.back_ends import EVERY_MIX
from tests.integration.helpers import agrees

pytestmark = pytest.mark.back_ends(*EVERY_MIX)


def add_model(store):
    model_id, _ = store.enqueue(orjson.dumps(TRAIN_EXAMPLE), JobRequest())
    job = store.catalogue.claim(store.membership.own_id)
    with store.files.local_upload(job.upload) as upload:
        trained = train_upload(upload, 600, None, on_progress=lambda _: None)
    store.finish(job, trained.file, trained.summary)
    return model_id


def test_the_least_recently_used_model_makes_room(open_store):
    store = open_store()
    busy, idle, new = (add_model(store) for _ in range(3))
    size = asyncio.run(ModelCache(store, max_bytes=0).get(busy))[1].nbytes
    cache = ModelCache(store, max_bytes=2 * size)

    async def use(*model_ids):
        return [(await cache.get(model_id))[1] for model_id in model_ids]

    loaded = asyncio.run(use(busy, idle, busy, new, busy, idle))

    assert loaded[0] is loaded[2] is loaded[4]
    assert loaded[1] is not loaded[5]


def test_a_burst_loads_a_model_once_even_if_it_exceeds_the_budget(open_store):
    store = open_store()
    model_id, cache = add_model(store), ModelCache(store, max_bytes=0)

    async def burst():
        return await asyncio.gather(*(cache.get(model_id) for _ in range(10)))

    assert len({id(model) for _, model in asyncio.run(burst())}) == 1


def test_an_alias_is_answered_from_memory_while_jobs_come_and_report(open_store, storage):
    store, other = open_store(), open_store()
    old, new, cache = add_model(store), add_model(store), ModelCache(store, max_bytes=2**30)
    store.put_alias("live", old)

    async def scenario():
        await cache.get("live")
        other.enqueue(b"rows", JobRequest())
        other.catalogue.report(other.catalogue.claim(other.membership.own_id), 0.5)
        await asyncio.sleep(0)
        with pytest.raises(StopIteration) as answered:  # At its first step, so it waited for no thread.
            cache.get("live").send(None)
        assert answered.value.value[0] == old

        before = store.revision()
        other.put_alias("live", new)
        agrees(storage, lambda: store.revision() != before)
        await asyncio.sleep(0)
        assert (await cache.get("live"))[0] == new

    asyncio.run(scenario())


def test_an_alias_is_followed_if_its_model_is_deleted_just_before_loading(open_store, monkeypatch):
    store, other = open_store(), open_store()
    old, new, locate = add_model(store), add_model(store), store.catalogue.locate
    store.put_alias("live", old)

    def locate_and_be_overtaken(name):
        if (found := locate(name)).id == old:
            other.put_alias("live", new)
            other.delete(old)
        return found

    monkeypatch.setattr(store.catalogue, "locate", locate_and_be_overtaken)
    assert asyncio.run(ModelCache(store, max_bytes=0).get("live"))[0] == new


def test_another_models_file_is_not_served_in_a_models_place(open_store, storage, tmp_path):
    store = open_store()
    one, other = add_model(store), add_model(store)
    storage.overwrite(tmp_path, store.catalogue.locate(one).file, store.paths(other)[0].read_bytes())
    with pytest.raises(ModelDamaged, match="not the file that was stored"):
        asyncio.run(ModelCache(store, max_bytes=0).get(one))


@pytest.mark.back_ends
@pytest.mark.parametrize("hangs", [False, True])
def test_an_outage_just_after_a_change_leaves_the_last_view_and_its_end_corrects_it(open_store, monkeypatch, hangs):
    store, ended = open_store(), threading.Event()
    old, new, cache = add_model(store), add_model(store), ModelCache(store, max_bytes=2**30)
    store.put_alias("live", old)

    def away(*_):
        ended.wait(10 * hangs)
        raise Outage("database", "away")

    async def until(name, model_id):
        async with asyncio.timeout(5):
            while (await cache.get(name))[0] != model_id:
                await asyncio.sleep(0.01)

    async def scenario():
        following = asyncio.create_task(cache.follow())
        await asyncio.sleep(0)
        await cache.get("live")
        with monkeypatch.context() as patch:
            patch.setattr("service.operations.cache.PATIENCE_SECONDS", 0.05)
            patch.setattr(store.catalogue, "locate", away)
            patch.setattr(store.catalogue, "names_for", away)
            store.put_alias("live", new)
            await asyncio.sleep(0)
            await until("live", old)
            await until(old, old)
        ended.set()
        await until("live", new)
        following.cancel()

    asyncio.run(scenario())
