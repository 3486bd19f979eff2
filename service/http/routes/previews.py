"""The routes that store nothing: a file's preview, and the playground."""

from fastapi import APIRouter, Request

from service.http.bodies import read_body, received
from service.http.openapi import documented, documented_body, documented_json
from service.operations import playground, preview
from service.operations.service import Service
from svm_core.params import FileOptions

MOST_SCENE_BYTES = 2**18


def add_routes(router: APIRouter, service: Service) -> None:
    @router.post("/preview", name="preview", responses=documented(), openapi_extra=documented_body(None, FileOptions))
    async def preview_file(request: Request) -> preview.Preview:
        """A file's columns and their detected types."""
        async with received(request, service) as payload:
            return await service.read(preview.preview, payload)

    @router.post("/playground", responses=documented(), openapi_extra=documented_json(playground.Scene))
    async def play(request: Request) -> playground.Drawing:
        """Separate a few points in the plane, and return the boundary and the margins as lines."""
        body = await read_body(request, MOST_SCENE_BYTES)
        await service.until_warm()
        return await service.reader.drawing.call(playground.play, body)
