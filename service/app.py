"""The FastAPI application: wiring only."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from service.api import health, models, predict
from service.api.problems import answer_errors_with_problems
from service.operations.service import Service
from service.schemas import EvaluateRequest, PredictRequest, Problem, TrainRequest


class App(FastAPI):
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
    for routes in (predict, models, health):
        routes.add_routes(app.router, service)
    # Routes are tried in order, so the busiest goes ahead even of FastAPI's own.
    app.router.routes.sort(key=lambda route: getattr(route, "path", None) != "/predict")
    return app
