"""The children that work on requests: what they import, what they hold, and what waits for what."""

import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import orjson
import pytest

from service.errors import ModelNotFound
from service.jobs.children.reader import SMALL_BYTES, Reader
from service.jobs.children.template import TEMPLATE
from service.operations.service import Service
from service.settings import Settings
from service.work.child_cache import cached_model
from service.work.parse_cost import LARGE_BYTES, is_light_training, read_if_light
from tests.service.test_cache import add_model


@pytest.fixture(autouse=True)
def children_can_import_this_file(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    TEMPLATE.stop()


def sleep_with_a_model(*, ask):
    time.sleep(3600)


def is_fetched(model_id, *, ask):
    """Whether the child had to ask the server for the model."""
    questions = []
    cached_model(lambda *question: questions.append(question) or ask(*question), model_id, model_id)
    return bool(questions)


@pytest.mark.slow
def test_a_child_imports_none_of_the_servers_libraries():
    use_cases = ("predict", "evaluate", "infer", "preview", "plot", "playground", "transfer")
    modules = ", ".join(f"service.operations.{name}" for name in use_cases)
    program = f"import sys, service.server.warm_up, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not {"fastapi", "starlette", "sqlalchemy", "uvicorn", "matplotlib"} & set(loaded.split())


@pytest.mark.slow
def test_the_template_leaves_polars_to_its_forks():
    """They would wait for ever on its threads."""
    program = (
        "import sys, service.server.warm_up as ours, svm_core.warmup as cores; "
        "ours.for_requests(); cores.warm_up(); sys.exit('polars' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.slow
def test_a_long_prediction_holds_up_neither_a_large_upload_nor_a_medium_one():
    async def scenario():
        reader = Reader(None)
        large = LARGE_BYTES + 1
        try:
            async with asyncio.timeout(120):
                endless = [asyncio.create_task(reader.call(sleep_with_a_model, size=large, ask=print))]
                await asyncio.sleep(0)
                await reader.call(os.getpid, size=large)
                endless.append(asyncio.create_task(reader.call(time.sleep, 3600, size=large)))
                await asyncio.sleep(0)
                await reader.call(os.getpid, size=SMALL_BYTES + 1)
            assert not any(task.done() for task in endless)
        finally:
            for task in endless:
                task.cancel()
            reader.kill()

    asyncio.run(scenario())


@pytest.mark.slow
def test_a_child_lets_go_of_a_deleted_model(tmp_path):
    async def scenario():
        service = Service(Settings(data_dir=tmp_path))
        try:
            model_id = add_model(service.store)
            assert await service.with_models(is_fetched, model_id, size=0)
            assert not await service.with_models(is_fetched, model_id, size=0)
            await service.delete_model(model_id)
            await asyncio.sleep(0)
            with pytest.raises(ModelNotFound):
                await service.with_models(is_fetched, model_id, size=0)
        finally:
            await service.stop()

    asyncio.run(scenario())


def test_the_keys_of_nested_records_count_as_columns():
    def body(record):
        return orjson.dumps({"features": [record(row) for row in range(100)], "labels": [0, 1] * 50})

    flat, nested = body(lambda row: {"a": row, "b": 0}), body(lambda row: {"a": {f"b{row}": 0, f"c{row}": 0}})
    assert is_light_training(flat)
    assert read_if_light(flat, bool)
    assert not is_light_training(nested)
    assert read_if_light(nested, bool) is None
