import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.jobs.limits.budget import HELPERS_PER_WORKER, PROCESS_BYTES, Budget
from service.settings import Settings

GIB = 2**30
SOMETIMES_SET = st.none() | st.integers(1, 4 * GIB)


def all_at_once(budget, setup):
    trainers = 0 if setup.read_only else setup.trainers
    worker = PROCESS_BYTES + budget.model_cache + budget.serving
    worker += HELPERS_PER_WORKER * (PROCESS_BYTES + budget.helper.share)
    return setup.workers * worker + trainers * (PROCESS_BYTES + budget.job.share) + budget.parsed


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    total=st.integers(GIB // 2, 64 * GIB),
    workers=st.integers(1, 8),
    trainers=st.integers(1, 8),
    read_only=st.booleans(),
    job=SOMETIMES_SET,
    request=SOMETIMES_SET,
    cache=SOMETIMES_SET,
)
def test_the_shares_fit_the_total_and_explicit_settings_are_obeyed(
    total, workers, trainers, read_only, job, request, cache
):
    explicit = {"max_job_memory_bytes": job, "max_request_memory_bytes": request, "model_cache_bytes": cache}
    setup = Settings(workers=workers, trainers=trainers, read_only=read_only, **explicit)

    budget = Budget.of(setup, total)

    assert job in (None, budget.job.most)
    assert request in (None, budget.helper.most)
    assert cache in (None, budget.model_cache)
    if not budget.shortfall:
        assert all_at_once(budget, setup) < total


@pytest.mark.parametrize(("total", "workers"), [(2 * GIB, 1), (4 * GIB, 1), (4 * GIB, 2), (8 * GIB, 4)])
def test_the_defaults_fit_usual_containers(total, workers):
    budget = Budget.of(Settings(workers=workers), total)
    assert not budget.shortfall
    assert budget.job.share > 100 * 2**20


@pytest.mark.parametrize(("total", "workers"), [(GIB // 2, 1), (GIB, 1), (8 * GIB, 8)])
def test_a_small_container_still_keeps_models_loaded(total, workers):
    assert Budget.of(Settings(workers=workers), total).model_cache >= 32 * 2**20


def test_a_large_host_keeps_no_more_than_is_useful():
    budget = Budget.of(Settings(), 256 * GIB)
    assert (budget.model_cache, budget.parsed) == (GIB, GIB // 2)


def test_settings_that_cannot_fit_show_as_a_shortfall():
    assert Budget.of(Settings(max_job_memory_bytes=3 * GIB), 4 * GIB).shortfall > 2 * GIB
