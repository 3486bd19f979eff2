"""/metrics, for Prometheus. Every label comes from a fixed list, and none from a request."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

from fastapi import APIRouter, Response

from service.monitoring.counters import BOUNDS, MOST_SERIES, Counters, Totals
from service.operations.service import Service
from service.schemas import Status
from svm_core.errors import StorageFailed

MEDIA_TYPE = "text/plain; version=0.0.4"
# Requests have a series for each route, from 0.
JOBS = MOST_SERIES - 1
OUTCOMES = ("ready", "failed", "deleted", "retried", "interrupted")
# A lost catalogue must not cost the scrape its other figures.
CATALOGUE_SECONDS = 2.0

Labels = Sequence[tuple[str, str]]


def count_job(counters: Counters, record: logging.LogRecord) -> bool:
    """A log filter, which counts each job from the record of its end."""
    if (outcome := vars(record).get("outcome")) in OUTCOMES:
        counters.count(JOBS, OUTCOMES.index(outcome), vars(record)["seconds"])
    return True


def add_routes(router: APIRouter, service: Service, counters: Counters, routes: Callable[[], Labels]) -> None:
    """`routes` gives the method and the template of each series."""

    @router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    async def metrics() -> Response:
        """Requests, jobs and models, in Prometheus's text format."""
        models: Mapping[Status, int] = {}
        with suppress(StorageFailed, TimeoutError):
            models = await asyncio.wait_for(asyncio.to_thread(service.store.catalogue.counts), CATALOGUE_SECONDS)
        return Response(await asyncio.to_thread(_text, counters, routes(), models), media_type=MEDIA_TYPE)


def _text(counters: Counters, routes: Labels, models: Mapping[Status, int]) -> bytes:
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

    requests = CounterMetricFamily("svm_http_requests", "Requests answered.", labels=("method", "route", "status"))
    waits = HistogramMetricFamily("svm_http_request_duration_seconds", "Time to answer.", labels=("method", "route"))
    for series, labels in enumerate(routes):
        totals = counters.totals(series)
        for status, count in totals.outcomes.items():
            requests.add_metric((*labels, str(status)), count)
        if totals.outcomes:
            waits.add_metric(labels, _cumulative(totals), totals.seconds)

    totals = counters.totals(JOBS)
    jobs = CounterMetricFamily("svm_jobs", "Attempts at training that have ended.", labels=("outcome",))
    for number, outcome in enumerate(OUTCOMES):
        jobs.add_metric((outcome,), totals.outcomes.get(number, 0))
    lengths = HistogramMetricFamily(
        "svm_job_duration_seconds", "Time in training.", _cumulative(totals), totals.seconds
    )

    stored = GaugeMetricFamily("svm_models", "Models in the catalogue, with unfinished jobs.", labels=("status",))
    for name, count in models.items():
        stored.add_metric((name,), count)
    collector: Any = SimpleNamespace(collect=lambda: (requests, waits, jobs, lengths, stored))
    return generate_latest(collector)


def _cumulative(totals: Totals) -> list[tuple[str, float]]:
    return list(zip([*map(str, BOUNDS), "+Inf"], accumulate(totals.buckets), strict=True))
