"""The routes that store nothing: a model's file, support vectors, trace and plots; a preview; the playground."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from service.http.bodies import read_body, received
from service.http.negotiation import BINARY
from service.http.openapi import FILE, documented, documented_body, documented_json
from service.http.queries import STRICT, Cursor, Limit
from service.operations import playground, plot, preview, show, transfer
from service.operations.service import Service
from service.schemas import Page
from svm_core.formats import files
from svm_core.formats.libsvm.exporting import needs_ranges
from svm_core.model.summary import TraceStep
from svm_core.model.support_vectors import SupportVector
from svm_core.params import FileOptions
from svm_core.plots.kinds import MEDIA_TYPES, Format, PlotList, PlotOptions

SUFFIXES: dict[files.Format, str] = {"native": "svm", "libsvm": "model", "libsvm-range": "model.range", "onnx": "onnx"}
FILE_RESPONSES = {200: {"content": {BINARY: {"schema": FILE}}}} | documented(404, 409)
Formats = Annotated[files.Format, Query(description="`libsvm-range` is the file that `svm-scale -r` takes.")]
NumberClasses = Annotated[bool, Query(description="LIBSVM: write each label as its position in `classes`.")]
MOST_SCENE_BYTES = 2**18
# An SVG that is opened by itself is a document, which could otherwise run scripts on our origin.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox",
    "X-Content-Type-Options": "nosniff",
}


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get("/models/{id}/file", dependencies=STRICT, response_class=Response, responses=FILE_RESPONSES)
    async def export_model(
        request: Request, id: str, format: Formats = "native", number_classes: NumberClasses = False
    ) -> Response:
        """The model as our own file, as LIBSVM's or as ONNX."""
        model_id, model = await service.named_model(id)
        content = await transfer.export(service, model, format, number_classes)
        headers = {"Content-Disposition": f'attachment; filename="{model_id}.{SUFFIXES[format]}"'}
        if format == "libsvm" and needs_ranges(model):
            ranges = f"{request.scope['root_path']}/models/{model_id}/file?format=libsvm-range"
            headers["Link"] = f'<{ranges}>; rel="related"'
        return Response(content, headers=headers, media_type=BINARY)

    @router.get("/models/{id}/support-vectors", dependencies=STRICT, responses=documented(404, 409))
    async def list_support_vectors(id: str, cursor: Cursor = None, limit: Limit = 100) -> Page[SupportVector]:
        """The training rows that the model rests on."""
        return await show.support_vectors(service, id, cursor or 0, limit)

    @router.get("/models/{id}/trace", dependencies=STRICT, responses=documented(404, 409))
    async def list_trace(id: str, cursor: Cursor = None, limit: Limit = 100) -> Page[TraceStep]:
        """The steps that a textbook solver took."""
        return await show.trace(service, id, cursor or 0, limit)

    @router.get("/models/{id}/plots", dependencies=STRICT, responses=documented(404, 409))
    async def list_plots(id: str) -> PlotList:
        """The plots that this model has."""
        return PlotList(items=await plot.available(service, id))

    def add_picture(format: Format, description: str) -> None:
        responses: Any = documented(404, 409) | {200: {"content": {MEDIA_TYPES[format]: {}}}}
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
