"""Requests that share a call get what each would have got alone."""

import asyncio

import numpy as np
import pytest

from service.operations.batches import Batches
from svm_core.data.table import Table
from tests.svm_core.helpers import blobs, fit

ROWS, LABELS = blobs(90, n_classes=3)


@pytest.fixture(scope="module")
def models():
    return {"rbf": fit(ROWS, LABELS), "poly": fit(ROWS, 2 - LABELS, kernel="poly")}


def answers(models, requests, cancelled=()):
    async def together():
        batches = Batches()
        futures = [batches.join(name, models[name], rows) for name, rows in requests]
        for number in cancelled:
            futures[number].cancel()
        return await asyncio.gather(*futures, return_exceptions=True)

    return asyncio.run(together())


@pytest.mark.parametrize("seed", range(5))
def test_each_gets_its_own_rows_from_its_own_model(models, seed):
    random = np.random.default_rng(seed)
    requests = [(name, ROWS[random.integers(90, size=random.integers(1, 6))]) for name in [*models] * 12]

    found = answers(models, requests, cancelled=[2])

    for number, (name, rows) in enumerate(requests):
        assert number == 2 or found[number] == models[name].predict(Table(rows))


def test_nobody_gets_anothers_warning(models):
    assert answers(models, [("rbf", ROWS[:1]), ("rbf", ROWS[:1] + 1e6)]) == [None, None]


def test_rows_of_the_wrong_width_spoil_only_their_own_batch(models):
    found = answers(models, [("rbf", ROWS[:2]), ("rbf", np.zeros((1, 5)))] * 2)

    assert [answer is None for answer in found] == [False, True, False, True]
