"""The runner, when the database or the store fails at the worst moment."""

import asyncio

import orjson
import pytest

from service.jobs import runner
from service.schemas import TRAIN_EXAMPLE
from service.settings import Settings
from service.storage.catalogue.records import JobRequest
from service.storage.outages import Outage


class SameProcess:
    alive = True

    def kill(self):
        pass

    async def call(self, function, *args, **options):
        return function(*args, **options)


def run_until_a_job_ends(store, caplog, child=SameProcess):
    caplog.set_level("INFO")

    async def run():
        running = runner.Runner(store, Settings())
        running.children = [child()]
        running.start()
        async with asyncio.timeout(100):
            while not any(f": {end} after" in caplog.text for end in ("ready", "failed", "deleted")):
                await asyncio.sleep(0.01)
        await running.stop()

    asyncio.run(run())


@pytest.mark.parametrize(
    ("part", "step"),
    [("catalogue", "claim"), ("files", "local_upload"), ("files", "save_model"), ("catalogue", "finish")],
)
def test_a_step_that_takes_effect_but_reports_an_outage_costs_no_attempt(
    open_store, storage, tmp_path, monkeypatch, caplog, part, step
):
    store = open_store()
    model_id, _ = store.enqueue(orjson.dumps(TRAIN_EXAMPLE), JobRequest())
    target = getattr(store, part)
    original = getattr(target, step)

    def lose_the_answer_once(*args):
        monkeypatch.setattr(target, step, original)
        original(*args)
        raise Outage("database", "no answer")

    monkeypatch.setattr(target, step, lose_the_answer_once)
    monkeypatch.setattr(runner, "RECOVERY_SECONDS", 0.01)

    run_until_a_job_ends(store, caplog)

    assert "attempt 1: ready" in caplog.text
    assert store.catalogue.get(model_id).b == pytest.approx([-2])
    assert len(storage.stored(tmp_path)) == 2


@pytest.mark.parametrize(
    ("part", "step"),
    [("catalogue", "claim"), ("files", "local_upload"), ("files", "name_model"), ("files", "save_model")],
)
def test_a_model_that_is_deleted_under_its_job_logs_no_fault(
    open_store, storage, tmp_path, monkeypatch, caplog, part, step
):
    store = open_store()
    model_id, _ = store.enqueue(orjson.dumps(TRAIN_EXAMPLE), JobRequest())
    target = getattr(store, part)
    original = getattr(target, step)

    def then_delete(*args):
        monkeypatch.setattr(target, step, original)
        result = original(*args)
        store.delete(model_id)
        return result

    monkeypatch.setattr(target, step, then_delete)

    run_until_a_job_ends(store, caplog)

    assert "attempt 1: deleted" in caplog.text
    assert {record.levelname for record in caplog.records} == {"INFO"}
    assert not storage.stored(tmp_path)


def test_a_job_whose_upload_is_lost_fails_with_that_cause(open_store, caplog):
    store = open_store()
    model_id, _ = store.enqueue(orjson.dumps(TRAIN_EXAMPLE), JobRequest())
    store.files.discard(store.catalogue.locate(model_id).upload)

    run_until_a_job_ends(store, caplog)

    assert store.catalogue.get(model_id).error.code == "storage_failed"


def test_a_job_that_ignores_its_own_time_limit_is_stopped(open_store, monkeypatch, caplog):
    class Stuck(SameProcess):
        async def call(self, *args, **options):
            await asyncio.Event().wait()

    monkeypatch.setattr(runner, "OVERRUN_SECONDS", 0)
    store = open_store()
    model_id, _ = store.enqueue(b"rows", JobRequest(params={"time_limit": 0.05}))

    run_until_a_job_ends(store, caplog, Stuck)

    error = store.catalogue.get(model_id).error
    assert error.code == "time_limit_reached"
    assert "0.05 seconds" in error.detail
