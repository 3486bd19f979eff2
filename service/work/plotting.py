"""A stored model or the playground's scene, drawn."""

from functools import lru_cache
from pathlib import Path

from safetensors import SafetensorError

from service.errors import ModelDamaged
from service.work import playground
from svm_core.errors import InvalidModelFile
from svm_core.formats import native
from svm_core.model.trained import TrainedModel
from svm_core.plots import evidence
from svm_core.plots.kinds import Format, PlotOptions


def draw_stored(file: Path, side_file: Path | None, name: str, format: Format, options: PlotOptions) -> bytes:
    from svm_core.plots.drawing import draw  # Only a process that draws pays for matplotlib.

    return draw(*_load(file, side_file), name, format, options)


def draw_scene(body: bytes) -> playground.Drawing:
    return playground.draw(playground.read_scene(body))


@lru_cache(1)  # A page asks for one model's plots in a row.
def _load(file: Path, side_file: Path | None) -> tuple[TrainedModel, evidence.Evidence | None]:
    try:
        return native.loads(file.read_bytes()), evidence.loads(side_file.read_bytes()) if side_file else None
    except (OSError, InvalidModelFile, SafetensorError, ValueError):
        raise ModelDamaged(
            f"The server cannot read models/{file.stem}.* in its data folder. "
            "Restore those files from a backup, or train the model again."
        ) from None
