"""A drawn plot."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from svm_core.errors import InvalidSetting
from svm_core.formats.disk import FilePath, replacing
from svm_core.plots.kinds import MEDIA_TYPES, Format


@dataclass(frozen=True)
class Plot:
    """A picture, which shows itself in a notebook."""

    format: Format
    content: bytes = field(repr=False)
    _draw: Callable[[Format], bytes] = field(repr=False, compare=False)

    def save(self, path: FilePath) -> Path:
        """In the format that its ending names, if that is .svg or .png."""
        wanted = format_for(path, None) if _ending(path) in MEDIA_TYPES else self.format
        with replacing(path) as file:
            file.write(self.content if wanted == self.format else self._draw(wanted))
        return Path(path).expanduser()

    def _repr_svg_(self) -> str | None:
        return self.content.decode() if self.format == "svg" else None

    def _repr_png_(self) -> bytes | None:
        return self.content if self.format == "png" else None


def format_for(path: FilePath | None, format: str | None) -> Format:
    wanted = format or ("svg" if path is None else _ending(path))
    for known in MEDIA_TYPES:
        if known == wanted:
            return known
    raise InvalidSetting(f"A plot cannot be written as {wanted!r:.20}. Choose svg or png.")


def _ending(path: FilePath) -> str:
    return Path(path).suffix.lower().removeprefix(".")
