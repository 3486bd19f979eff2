import asyncio

import orjson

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
