"""The routes that list and draw a model's plots."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from service.http.problems import documented
from service.http.queries import STRICT
from service.operations import plot
from service.operations.service import Service
from svm_core.plots.kinds import MEDIA_TYPES, Format, PlotList, PlotOptions

# An SVG that is opened by itself is a document, which could otherwise run scripts on our origin.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox",
    "X-Content-Type-Options": "nosniff",
}
Options = Annotated[PlotOptions, Query()]


def add_routes(router: APIRouter, service: Service) -> None:
    async def picture(id: str, name: str, format: Format, options: PlotOptions) -> Response:
        return Response(await plot.draw(service, id, name, format, options), 200, HEADERS, MEDIA_TYPES[format])

    @router.get("/models/{id}/plots", dependencies=STRICT, responses=documented(404, 409, 422, 503))
    async def list_plots(id: str) -> PlotList:
        """The plots that this model has."""
        return PlotList(items=await plot.available(service, id))

    @router.get("/models/{id}/plots/{name}.svg", response_class=Response, responses=_responses("svg"))
    async def plot_as_svg(id: str, name: str, options: Options) -> Response:
        """A plot, with its words as real text."""
        return await picture(id, name, "svg", options)

    @router.get("/models/{id}/plots/{name}.png", response_class=Response, responses=_responses("png"))
    async def plot_as_png(id: str, name: str, options: Options) -> Response:
        """A plot, in the server's fonts."""
        return await picture(id, name, "png", options)


def _responses(format: Format) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {MEDIA_TYPES[format]: {}}}, **documented(404, 409, 422, 503)}
