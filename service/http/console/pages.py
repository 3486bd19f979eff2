"""The console's pages, and the parts of them that its scripts ask for."""

import asyncio
from functools import partial
from pathlib import Path
from typing import get_args

import orjson
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from service.http.bodies import read_body, received
from service.http.console import prediction_form, rendering
from service.http.console.rendering import HEADERS
from service.http.problems import STATUS
from service.http.queries import Cursor
from service.operations import plot, predict, preview
from service.operations.playground import MOST_POINTS
from service.operations.service import Service
from service.work.documents import read_settings
from svm_core.errors import SvmError
from svm_core.params import ColumnType

STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
MODELS_ON_A_PAGE = 25
MOST_FORM_BYTES = 2**20
# What a model's page needs, even where lists omit it.
SHOWN_FIELDS = ("params", "classes", "columns", "metrics", "search", "warnings")


def add_routes(router: APIRouter, service: Service) -> None:
    render = partial(rendering.render, service.settings)

    @router.get("/", include_in_schema=False)
    async def train_page(request: Request) -> Response:
        return await models_page(request) if service.settings.read_only else render(request, "train.html")

    @router.post("/console/columns", include_in_schema=False)
    async def columns_part(request: Request) -> Response:
        async with received(request, service) as payload:
            found = await service.read(preview.preview, payload)
        return render(request, "columns.html", preview=found, types=get_args(ColumnType))

    @router.get("/console/models", include_in_schema=False)
    async def models_page(request: Request, cursor: Cursor = None) -> Response:
        page = await asyncio.to_thread(service.store.catalogue.page, None, (), cursor, MODELS_ON_A_PAGE)
        return render(request, "models.html", page=page)

    @router.get("/console/models/{id}", include_in_schema=False)
    async def model_page(request: Request, id: str) -> Response:
        try:
            info = await asyncio.to_thread(service.store.catalogue.get, id, SHOWN_FIELDS)
        except SvmError as error:
            return render(request, "problem.html", STATUS.get(error.code, 422), error=error)
        if info.status != "ready":
            return render(request, "unready.html", model=info, error=info.error and info.error.detail)
        try:
            inputs = await asyncio.to_thread(prediction_form.inputs, await service.ready_model(id))
            available = await plot.available(service, id)
        except SvmError as error:  # A damaged model still needs its page, to be deleted from.
            return render(request, "unready.html", STATUS.get(error.code, 422), model=info, error=error)
        return await asyncio.to_thread(render, request, "model.html", model=info, inputs=inputs, plots=available)

    @router.post("/console/models/{id}/answer", include_in_schema=False)
    async def answer_part(request: Request, id: str) -> Response:
        filled = read_settings(await read_body(request, MOST_FORM_BYTES), prediction_form.Filled)
        model = await service.ready_model(id)
        document = prediction_form.request_for(id, model, filled.cells)
        written = await predict.predict(service, orjson.dumps(document), in_csv=False, may_see_rows=True)
        answer = orjson.loads(written if isinstance(written, bytes) else b"".join(written.parts))
        command = prediction_form.curl_command(filled.address, document, service.settings.has_keys)
        return render(request, "answer.html", model=model.summary, answer=answer, command=command)

    @router.get("/console/playground", include_in_schema=False)
    async def playground_page(request: Request) -> Response:
        return render(request, "playground.html", most_points=MOST_POINTS)

    @router.get("/console/static/{name}", include_in_schema=False)
    async def static_file(name: str) -> Response:
        if name not in STATIC:
            raise HTTPException(404)
        return FileResponse(STATIC[name], headers=HEADERS)
