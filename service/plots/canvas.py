"""The figure that every plot is drawn on: its theme, its words, and its file."""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

from service.plots.evidence import Evidence
from service.plots.kinds import Format, PlotOptions
from service.plots.palette import THEMES, Theme
from svm_core.dataset import label_text
from svm_core.model import Model

_FONT = "DejaVu Sans"  # It comes with matplotlib.
_WIDTH, _HEIGHT, _EDGE, _LINE = 6.8, 5.4, 0.14, 0.19  # In inches.
_CAPTION_LETTERS = 92


def style(theme: Theme) -> dict[Any, Any]:
    return {
        "text.parse_math": False,  # `$x^$` is a label like any other.
        "svg.fonttype": "none",  # Real text, so that the viewer's fonts apply.
        "svg.hashsalt": "svm",
        "font.sans-serif": [_FONT],
        "font.size": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "legend.frameon": False,
        "legend.fontsize": 9,
        "legend.columnspacing": 1.4,
        "legend.handletextpad": 0.5,
        "grid.color": theme.grid,
        **dict.fromkeys(["figure.facecolor", "axes.facecolor"], theme.background),
        **dict.fromkeys(["text.color", "axes.labelcolor"], theme.ink),
        **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], theme.muted),
    }


def short(label: Any, most: int = 24) -> str:
    """A user's label on one line, without the characters that XML forbids."""
    text = "".join(" " if unicodedata.category(one) in ("Cc", "Cs", "Cn") else one for one in label_text(label)[:200])
    if _width(text) <= most:
        return text
    while _width(text) >= most:
        text = text[:-1]
    return f"{text}…"


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text)


@dataclass
class Canvas:
    """Make and use it under `style`."""

    model: Model
    evidence: Evidence | None
    options: PlotOptions

    def __post_init__(self) -> None:
        self.theme = THEMES[self.options.theme]
        self.figure = Figure((_WIDTH, _HEIGHT), layout="constrained")

    def axes(self, x: str = "", y: str = "", *, grid: bool = False) -> Axes:
        axes = self.figure.add_subplot(xlabel=x, ylabel=y)
        axes.grid(grid)
        return axes

    def class_name(self, number: int, most: int = 24) -> str:
        return short(self.model.classes[number], most)

    def tint(self, colour: str, strength: float) -> tuple[float, float, float]:
        red, green, blue = (
            back + strength * (front - back)
            for back, front in zip(to_rgb(self.theme.background), to_rgb(colour), strict=True)
        )
        return red, green, blue

    @property
    def heat(self) -> Colormap:
        """From nearly the background to full colour. Write on its upper part in the background's colour."""
        colour = self.theme.colour(0)
        return LinearSegmentedColormap.from_list("heat", [self.tint(colour, 0.06), colour])

    def legend(self, entries: Sequence[tuple[Artist, str]]) -> None:
        handles, labels = zip(*entries, strict=True)
        most_columns = max(1, 84 // (max(map(_width, labels)) + 7))
        n_lines = -(-len(labels) // most_columns)
        self.figure.legend(handles, labels, loc="outside lower center", ncols=-(-len(labels) // n_lines))

    def save(self, title: str, caption: str, format: Format) -> bytes:
        figure, height = self.figure, self.figure.get_figheight()
        lines = textwrap.wrap(caption[:1].upper() + caption[1:], _CAPTION_LETTERS * len(caption) // _width(caption))
        left, top = _EDGE / _WIDTH, 1 - _EDGE / height
        figure.text(left, top, title, size=13, weight="bold", va="top")
        for line in lines:
            top -= _LINE / height
            figure.text(left, top - 0.1 / height, line, size=9, color=self.theme.muted, va="top")
        figure.set_layout_engine("constrained", rect=(0.01, 0, 0.97, top - 0.32 / height), h_pad=0.07)
        for text in figure.findobj(Text):
            text.set_fontfamily(["sans-serif", *_fonts_for(text.get_text())])
        file = io.BytesIO()
        metadata = {"Title": title, "Date": None, "Creator": None} if format == "svg" else {"Title": title}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG's viewer may well have it.
            figure.savefig(file, format=format, dpi=200, metadata=metadata)
        return file.getvalue()


def _fonts_for(text: str) -> list[str]:
    return [] if text.isascii() else sorted(set(filter(None, map(_font_with, text))) - {_FONT})


@cache
def _font_with(character: str) -> str | None:
    """An installed font that has the character; a plain one if possible."""
    upright = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    for font in sorted(upright, key=lambda font: (font.name != _FONT, "Sans" not in font.name, font.name)):
        if "Last Resort" not in font.name and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None
