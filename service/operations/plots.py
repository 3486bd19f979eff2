"""List a model's plots, and draw them in the child that is kept for quick work."""

import asyncio
from pathlib import Path

from service.errors import ModelDamaged
from service.operations.service import Service
from service.plots import kinds
from service.plots.kinds import Format, PlotInfo, PlotOptions
from service.work.plotting import draw_stored


async def available(service: Service, model_id: str) -> list[PlotInfo]:
    model = await service.ready_model(model_id)
    _, side_file = await _files(service, model_id)
    return kinds.available(model.summary, side_file is not None)


async def draw(service: Service, model_id: str, name: str, format: Format, options: PlotOptions) -> bytes:
    model = await service.ready_model(model_id)
    file, side_file = await _files(service, model_id)
    kinds.check_name(name, model.summary, side_file is not None)
    try:
        return await service.quick.call(draw_stored, file, side_file, name, format, options)
    except ModelDamaged:
        await _files(service, model_id)  # It may just have been deleted.
        raise


async def _files(service: Service, model_id: str) -> tuple[Path, Path | None]:
    return await asyncio.to_thread(service.store.paths, model_id)
