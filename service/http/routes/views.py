"""The routes that show things to people: a model's plots, a file's preview, and the playground."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from service.http.bodies import read_body, received
from service.http.openapi import documented, documented_body, documented_json
from service.http.queries import STRICT
from service.operations import playground, plot, preview
from service.operations.service import Service
from svm_core.params import FileOptions
from svm_core.plots.kinds import MEDIA_TYPES, Format, PlotList, PlotOptions

MOST_SCENE_BYTES = 2**18
# An SVG that is opened by itself is a document, which could otherwise run scripts on our origin.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox",
    "X-Content-Type-Options": "nosniff",
}


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get("/models/{id}/plots", dependencies=STRICT, responses=documented(404, 409))
    async def list_plots(id: str) -> PlotList:
        """The plots that this model has."""
        return PlotList(items=await plot.available(service, id))

    def add_picture(format: Format, description: str) -> None:
        responses = {200: {"content": {MEDIA_TYPES[format]: {}}}} | documented(404, 409)
        path, operation = f"/models/{{id}}/plots/{{name}}.{format}", f"plot_as_{format}"

        @router.get(path, name=operation, description=description, response_class=Response, responses=responses)
        async def picture(id: str, name: str, options: Annotated[PlotOptions, Query()]) -> Response:
            return Response(await plot.draw(service, id, name, format, options), 200, HEADERS, MEDIA_TYPES[format])

    add_picture("svg", "A plot, with its words as real text.")
    add_picture("png", "A plot, in the server's fonts.")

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
