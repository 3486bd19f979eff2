"""The routes that export and import models."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from service.http.bodies import received
from service.http.negotiation import BINARY
from service.http.openapi import FILE, documented, documented_body
from service.http.queries import STRICT
from service.http.responses import created
from service.operations import show, transfer
from service.operations.service import Service
from service.operations.transfer import RANGE_FILE, ImportSettings
from service.schemas import ModelInfo
from svm_core.formats.files import Format
from svm_core.formats.libsvm.exporting import needs_ranges

SUFFIXES: dict[Format, str] = {"native": "svm", "libsvm": "model", "libsvm-range": "model.range", "onnx": "onnx"}
RESPONSES = {200: {"content": {BINARY: {"schema": FILE}}}} | documented(404, 409)
IMPORT = documented_body(None, ImportSettings, file="Our own model file, or LIBSVM's.", range=RANGE_FILE)

Formats = Annotated[Format, Query(description="`libsvm-range` is the file that `svm-scale -r` takes.")]
NumberClasses = Annotated[bool, Query(description="LIBSVM: write each label as its position in `classes`.")]


def add_routes(router: APIRouter, service: Service) -> None:
    @router.get("/models/{id}/file", dependencies=STRICT, response_class=Response, responses=RESPONSES)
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

    @router.post("/models", status_code=201, response_model=ModelInfo, responses=documented(), openapi_extra=IMPORT)
    async def import_model(request: Request) -> Response:
        """Store a model from our own file, or from LIBSVM's."""
        service.check_writable()
        async with received(request, service) as payload:
            model_id = await transfer.import_model(service, payload)
        return await created(service, request, await show.describe(service, model_id))
