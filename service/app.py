"""The FastAPI application: wiring only."""

import logging
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from pydantic.json_schema import models_json_schema
from starlette.types import Receive, Scope, Send

from service.api import aliases, following, health, inference, models, plots, portable, predict, trials
from service.api.problems import answer_errors_with_problems
from service.console import routes as console
from service.operations.service import Service
from service.schemas import EvaluateRequest, PredictRequest, Problem, TrainRequest


class App(FastAPI):
    busiest: APIRoute

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """FastAPI's own layers would cost the busiest route a third of its time, so middleware goes around us."""
        if scope.get("path") != self.busiest.path or scope.get("method") != "POST":
            await super().__call__(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            response = await self.busiest.endpoint(request)
        except Exception as error:
            kind = next(kind for kind in type(error).__mro__ if kind in self.exception_handlers)
            if kind is Exception:
                logging.exception("POST %s failed", self.busiest.path)
            handle: Any = self.exception_handlers[kind]
            response = await handle(request, error)
        await response(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        """Add the schemas that routes refer to but FastAPI never handles."""
        _, definitions = models_json_schema(
            [(schema, "validation") for schema in (TrainRequest, PredictRequest, EvaluateRequest, Problem)],
            ref_template="#/components/schemas/{model}",
        )
        document = super().openapi()
        document["components"]["schemas"].update(definitions["$defs"])
        return document


def create_app(service: Service) -> FastAPI:
    app = App(
        title="svm-service",
        summary="Post labelled rows, get a support vector machine, predict with it.",
        version=version("svm-service"),
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    answer_errors_with_problems(app)
    for routes in (predict, inference, models, aliases, portable, plots, following, trials, health, console):
        routes.add_routes(app.router, service)
    (app.busiest,) = (route for route in app.routes if isinstance(route, APIRoute) and route.path == "/predict")
    return app
