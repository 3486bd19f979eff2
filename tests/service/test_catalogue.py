"""Aliases, retries and the queue's limit, where servers race."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from service.errors import ModelInUse, ModelNotFound, ProcessDied, QueueFull
from service.storage.catalogue.records import JobRequest, Retry
from svm_core.errors import InvalidData
from tests.back_ends import EVERY_MIX

pytestmark = pytest.mark.back_ends(*EVERY_MIX)


def claimed(store, order=None):
    store.enqueue(b"rows", order or JobRequest())
    return store.catalogue.claim(store.membership.own_id)


def at_once(*steps):
    with ThreadPoolExecutor(len(steps)) as threads:
        return [future.result() for future in [threads.submit(step) for step in steps]]


def test_a_slow_job_does_not_take_an_alias_from_a_later_one_even_after_a_rollback(open_store):
    store = open_store()
    first = store.adopt(b"model", {}, {}, "live")
    slow, slower, later = claimed(store), claimed(store), claimed(store)
    store.finish(later, b"model", {}, alias="live")

    store.finish(slow, b"model", {}, alias="live")
    assert store.catalogue.get("live").id == later.model_id
    store.put_alias("live", first)
    store.finish(slower, b"model", {}, alias="live")

    assert store.catalogue.get("live").id == first
    assert [warning.code for warning in store.catalogue.get(slow.model_id).warnings] == ["alias_taken"]


def test_a_later_job_that_is_unfinished_or_held_back_has_not_taken_the_alias(open_store):
    store = open_store()
    earlier, held_back, _ = claimed(store), claimed(store), claimed(store)
    store.finish(held_back, b"model", {})
    store.finish(earlier, b"model", {}, alias="live")
    assert store.catalogue.get("live").id == earlier.model_id


def test_of_a_promotion_and_a_deletion_at_once_exactly_one_succeeds(open_store):
    one, other = open_store(), open_store()

    def succeeds(step, *args):
        with suppress(ModelInUse, ModelNotFound):
            return bool(step(*args))
        return False

    for _ in range(10):
        made = one.adopt(b"model", {}, {}, None)
        results = at_once(lambda m=made: succeeds(one.put_alias, "live", m), lambda m=made: succeeds(other.delete, m))
        assert sorted(results) == [False, True]


def test_a_key_makes_one_job_across_servers_and_restarts(open_store, tmp_path, storage):
    order = JobRequest(retry=Retry("key", "rows"))
    stores = [open_store() for _ in range(4)]
    results = at_once(*(lambda store=store: store.enqueue(b"rows", order) for store in stores))
    for store in stores:
        store.close()

    results.append(open_store().enqueue(b"rows", order))

    assert len({model_id for model_id, _ in results}) == sum(is_new for _, is_new in results) == 1
    assert len(storage.stored(tmp_path, "uploads")) == 1


@pytest.mark.parametrize(("error", "trains_again"), [(InvalidData("no"), False), (ProcessDied("no"), True)])
def test_a_retry_trains_again_only_if_the_server_was_at_fault(open_store, error, trains_again):
    store, order = open_store(), JobRequest(retry=Retry("key", "rows"))
    store.fail(claimed(store, order), error)
    assert store.enqueue(b"rows", order)[1] == trains_again


def test_servers_together_keep_to_the_queues_limit(open_store, tmp_path, storage):
    def send(store):
        with suppress(QueueFull):
            store.enqueue(b"rows", JobRequest())

    stores = [open_store(max_queued_jobs=2) for _ in range(5)]
    at_once(*(lambda store=store: send(store) for store in stores))

    assert stores[0].catalogue.counts() == {"queued": 2, "training": 0, "ready": 0, "failed": 0}
    assert len(storage.stored(tmp_path, "uploads")) == 2


def test_a_summary_comes_back_as_it_was_stored(open_store):
    store, params = open_store(), {"z": math.inf, "a\0": math.nan, "big": 2**70}
    stored = store.catalogue.get(store.adopt(b"model", {"params": params}, {}, None))
    assert repr(stored.params) == repr(params)
