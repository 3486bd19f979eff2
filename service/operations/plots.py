"""List a model's plots, and draw them in the child that is kept for quick work."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TypeVar

from service.errors import ModelDamaged, ModelNotFound
from service.operations.service import Service
from service.storage.files.local import temporary_folder
from service.work.plotting import draw_stored
from svm_core.model.trained import TrainedModel
from svm_core.plots import kinds
from svm_core.plots.kinds import Format, PlotInfo, PlotOptions

Result = TypeVar("Result")


async def available(service: Service, name: str) -> list[PlotInfo]:
    async def list_kinds(model_id: str, model: TrainedModel) -> list[PlotInfo]:
        return kinds.available(model.summary, await asyncio.to_thread(service.store.has_side_file, model_id))

    return await _with_model(service, name, list_kinds)


async def draw(service: Service, name: str, plot: str, format: Format, options: PlotOptions) -> bytes:
    async def draw_in_child(model_id: str, model: TrainedModel) -> bytes:
        file, side_file = await asyncio.to_thread(service.store.paths, model_id)
        kinds.check_name(plot, model.summary, side_file is not None)
        # matplotlib does not load without a folder to write to, so say plainly if there is none.
        with temporary_folder() if service.settings.read_only else nullcontext():
            return await service.quick.call(draw_stored, file, side_file, plot, format, options)

    return await _with_model(service, name, draw_in_child)


async def _with_model(service: Service, name: str, use: Callable[[str, TrainedModel], Awaitable[Result]]) -> Result:
    """Starts again if an alias moves on and its old model is deleted meanwhile."""
    model_id, model = await service.named_model(name)
    while True:
        try:
            return await use(model_id, model)
        except (ModelDamaged, ModelNotFound):
            missed, (model_id, model) = model_id, await service.named_model(name)
            if model_id == missed:
                raise
