"""The FastAPI application: wiring only."""

import logging
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from service.http.console import pages, signing_in
from service.http.middleware.gate import Gate
from service.http.middleware.policies import Policies
from service.http.openapi import complete
from service.http.problems import HANDLERS, answer_error
from service.http.routes import about, aliases, metrics, models, predictions, v2, views
from service.monitoring.counters import Counters
from service.operations.service import Service

log = logging.getLogger(__name__)


class App(FastAPI):
    busiest: APIRoute
    busiest_path: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """FastAPI's own layers would cost the busiest route a third of its time, so middleware goes around us."""
        if scope["path"] != self.busiest_path or scope["method"] != "POST":
            await super().__call__(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            response = await self.busiest.endpoint(request)
        except Exception as error:
            response = await answer_error(request, error)
            if response.status_code == 500:
                log.exception("POST %s failed", self.busiest.path)
        await response(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            complete(super().openapi())
        return super().openapi()


def create_app(service: Service, counters: Counters) -> ASGIApp:
    settings = service.settings
    app = App(
        title="svm-service",
        summary="Post labelled rows, get a support vector machine, predict with it.",
        version=version("svm-service"),
        docs_url=None,
        redoc_url=None,
        exception_handlers=HANDLERS,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for routes in (predictions, v2, models, aliases, views, about, pages):
        routes.add_routes(app.router, service)
    signing_in.add_routes(app.router, settings)
    metrics.add_routes(app.router, service, counters, lambda: [(one.method, one.template) for one in known.all])
    known = Policies(app.routes, settings.root_path)
    assert len(known.all) <= metrics.JOBS, "Raise MOST_SERIES."
    logging.getLogger("service.jobs.runner").addFilter(partial(metrics.count_job, counters))
    (app.busiest,) = (route for route in app.routes if isinstance(route, APIRoute) and route.path == "/predict")
    app.busiest_path = settings.root_path + app.busiest.path
    return Gate(app, known, settings, counters, partial(signing_in.page, settings))
