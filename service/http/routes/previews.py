"""The routes that store nothing: a file's preview, and the playground."""

from fastapi import APIRouter, Request

from service.http.bodies import read_body, received
from service.http.openapi import documented_body, documented_json
from service.http.problems import documented
from service.operations import playground
from service.operations.playground import Drawing, Scene
from service.operations.preview import Preview
from service.operations.preview import preview as preview_file
from service.operations.service import Service
from svm_core.params import FileOptions

MOST_SCENE_BYTES = 2**18


def add_routes(router: APIRouter, service: Service) -> None:
    @router.post("/preview", responses=documented(400, 413, 422, 503), openapi_extra=documented_body(None, FileOptions))
    async def preview(request: Request) -> Preview:
        """A file's columns and their detected types."""
        async with received(request, service) as payload:
            return await preview_file(service, payload)

    @router.post("/playground", responses=documented(400, 413, 422, 503), openapi_extra=documented_json(Scene))
    async def play(request: Request) -> Drawing:
        """Separate a few points in the plane, and return the boundary and the margins as lines."""
        return await playground.play(service, await read_body(request, MOST_SCENE_BYTES))
