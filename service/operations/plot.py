"""List a model's plots, and draw them in the child that is kept for that."""

import asyncio
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError

from service.errors import ModelDamaged
from service.storage.files.local import temporary_folder
from service.work.child_cache import CacheReply, cached_model
from svm_core.errors import InvalidModelFile
from svm_core.formats import native
from svm_core.model.trained import TrainedModel
from svm_core.plots import evidence, kinds
from svm_core.plots.kinds import Format, PlotInfo, PlotOptions

if TYPE_CHECKING:
    from service.operations.service import Service


async def available(service: "Service", name: str) -> list[PlotInfo]:
    async def list_kinds(model_id: str, model: TrainedModel) -> list[PlotInfo]:
        return kinds.available(model.summary, await asyncio.to_thread(service.store.has_side_file, model_id))

    return await service.using(name, list_kinds)


async def draw(service: "Service", name: str, plot: str, format: Format, options: PlotOptions) -> bytes:
    async def draw_in_child(model_id: str, model: TrainedModel) -> bytes:
        file, side_file = await asyncio.to_thread(service.store.paths, model_id)
        kinds.check_name(plot, model.summary, side_file is not None)
        # matplotlib does not load without a folder to write to, so say plainly if there is none.
        with temporary_folder() if service.settings.read_only else nullcontext():
            return await service.reader.drawing.call(_draw_stored, model_id, file, side_file, plot, format, options)

    return await service.using(name, draw_in_child)


def _draw_stored(
    model_id: str, file: Path, side_file: Path | None, name: str, format: Format, options: PlotOptions
) -> bytes:
    from svm_core.plots import drawing  # Only a process that draws pays for matplotlib.

    def load(*_: object) -> CacheReply:
        return CacheReply(model_id, native.loads(file.read_bytes()), 0)

    try:
        _, model = cached_model(load, model_id, model_id)  # A page asks for one model's plots in a row.
        seen = evidence.loads(side_file.read_bytes()) if side_file else None
    except (OSError, InvalidModelFile, SafetensorError, ValueError):
        raise ModelDamaged(
            f"The server cannot read models/{file.stem}.* in its data folder. "
            "Restore those files from a backup, or train the model again."
        ) from None
    return drawing.draw(model, seen, name, format, options)
