"""Look at a file, or try an SVM on a few points. Neither stores anything."""

from service.forms import Payload, size_of
from service.operations.service import Service
from service.work.playground import Drawing
from service.work.plotting import draw_scene
from service.work.previewing import Preview, preview_file


async def preview(service: Service, sent: Payload) -> Preview:
    await service.until_warm()
    return await service.reader.call(preview_file, sent, size=size_of(sent))


async def play(service: Service, body: bytes) -> Drawing:
    await service.until_warm()
    return await service.quick.call(draw_scene, body)
