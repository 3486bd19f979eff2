import asyncio

import orjson
import pytest

from service.errors import ModelDamaged
from service.operations.cache import ModelCache
from service.schemas import TRAIN_EXAMPLE
from service.storage.catalogue import Order
from service.work.fitting import train_upload


def add_model(store):
    model_id, _ = store.enqueue(orjson.dumps(TRAIN_EXAMPLE), Order())
    job = store.catalogue.claim(store.roster.own_id)
    trained = train_upload(store.files.path(job.upload), 600, None, on_progress=lambda _: None)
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


def test_an_alias_is_answered_from_memory_while_jobs_come_and_report(open_store):
    store, other = open_store(), open_store()
    old, new, cache = add_model(store), add_model(store), ModelCache(store, max_bytes=2**30)
    store.put_alias("live", old)

    async def scenario():
        await cache.get("live")
        other.enqueue(b"rows", Order())
        other.catalogue.report(other.catalogue.claim(other.roster.own_id), 0.5)
        await asyncio.sleep(0)
        with pytest.raises(StopIteration) as answered:  # At its first step, so it waited for no thread.
            cache.get("live").send(None)
        assert answered.value.value[0] == old

        other.put_alias("live", new)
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


def test_another_models_file_is_not_served_in_a_models_place(open_store):
    store = open_store()
    one, other = add_model(store), add_model(store)
    store.paths(other)[0].replace(store.paths(one)[0])
    with pytest.raises(ModelDamaged, match="not the file that was stored"):
        asyncio.run(ModelCache(store, max_bytes=0).get(one))
