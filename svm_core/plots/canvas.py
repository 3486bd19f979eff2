"""The figure that every plot is drawn on: its theme, its words, and its file."""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

from svm_core.data.labels import label_text
from svm_core.model.trained import TrainedModel
from svm_core.plots.evidence import Evidence
from svm_core.plots.kinds import Format, PlotOptions
from svm_core.plots.palette import THEMES, Theme

_FONT = "DejaVu Sans"  # It comes with matplotlib.
_WIDTH, _HEIGHT, _EDGE, _LINE = 6.8, 5.4, 0.14, 0.19  # In inches.
_CAPTION_LETTERS, _MOST_TICKS = 96, 30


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
    text = _printable(label_text(label)[:200])
    if _width(text) <= most:
        return text
    while _width(text) >= most:
        text = text[:-1]
    return f"{text}…"


def _printable(text: str) -> str:
    """On one line, and without the characters that XML forbids."""
    return "".join(" " if unicodedata.category(one) in ("Cc", "Cs", "Cn") else one for one in text)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text)


@dataclass
class Canvas:
    """Make and use it under `style`."""

    model: TrainedModel
    evidence: Evidence | None
    options: PlotOptions

    def __post_init__(self) -> None:
        self.theme = THEMES[self.options.theme]
        self.figure = Figure((_WIDTH, _HEIGHT), layout="constrained")
        self._legends: list[Sequence[tuple[Artist, str]]] = []

    def axes(self, x: str = "", y: str = "", *, grid: bool = False) -> Axes:
        axes = self.figure.add_subplot(xlabel=x, ylabel=y)
        axes.grid(grid)
        return axes

    def name_bars(self, axes: Axes, names: list[str]) -> None:
        """For marks at the heights 0, 1, 2 and so on, from the top down."""
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
        axes.tick_params("y", length=0, labelcolor=self.theme.ink)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")

    @property
    def target_name(self) -> str:
        return short(self.model.summary.params.target or "value", 40)

    def class_name(self, number: int, most: int = 24) -> str:
        return short(self.model.classes[number], most)

    def tint(self, colour: str, strength: float) -> tuple[float, float, float]:
        red, green, blue = (
            back + strength * (front - back)
            for back, front in zip(to_rgb(self.theme.background), to_rgb(colour), strict=True)
        )
        return red, green, blue

    def heat_map(
        self, axes: Axes, heat: np.ndarray, across: list[str], down: list[str], words: Callable[[int, int], str]
    ) -> None:
        """`heat` runs from 0 to 1. Each cell gets its `words`, if there is room."""
        theme, (n_rows, n_columns) = self.theme, heat.shape
        colours = LinearSegmentedColormap.from_list("heat", [self.tint(theme.colour(0), end) for end in (0.06, 1)])
        axes.pcolormesh(heat, cmap=colours, vmin=0, vmax=1, edgecolors=theme.background, linewidth=4 / max(heat.shape))
        for axis, names in (axes.xaxis, across), (axes.yaxis, down):
            step = -(-len(names) // _MOST_TICKS)
            axis.set_ticks(np.arange(0.5, len(names), step), names[::step], size=10 if len(names) < 16 else 8)
        if max(map(_width, across)) * min(n_columns, _MOST_TICKS) > 56:
            axes.tick_params("x", labelrotation=40, labelrotation_mode="xtick")
        axes.tick_params(length=0, labelcolor=theme.ink)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()
        texts = {(row, column): words(row, column) for row in range(n_rows) for column in range(n_columns)}
        letters = max(len(line) for text in texts.values() for line in text.split("\n"))
        if (size := min(11, 560 / n_columns / max(letters, 2), 190 / n_rows)) >= 5:
            for (row, column), text in texts.items():
                colour = theme.background if heat[row, column] > 0.68 else theme.ink
                axes.text(
                    column + 0.5, row + 0.5, text, size=size, color=colour, ha="center", va="center", in_layout=False
                )

    def legend(self, *groups: Sequence[tuple[Artist, str]]) -> None:
        """Below the plot, each group on lines of its own."""
        self._legends = [group for group in groups if group]

    def _place_legends(self) -> float:
        """Returns their height, in inches."""
        used = _EDGE / 2
        for group in reversed(self._legends):
            handles, labels = zip(*group, strict=True)
            widths = [_width(label) + 7 for label in labels]
            n_lines = 1 if sum(widths) <= 104 else -(-len(labels) // max(1, 96 // max(widths)))
            self.figure.legend(
                handles,
                labels,
                loc="lower center",
                bbox_to_anchor=(_WIDTH / 2, used),
                bbox_transform=self.figure.dpi_scale_trans,
                borderaxespad=0,
                ncols=-(-len(labels) // n_lines),
            )
            used += _LINE * n_lines + 0.04
        return used

    def save(self, title: str, caption: str, format: Format) -> bytes:
        figure, legends = self.figure, self._place_legends()
        figure.set_figheight(height := figure.get_figheight() + max(0, legends - 0.6))
        lines = textwrap.wrap(_printable(caption), _CAPTION_LETTERS * len(caption) // _width(caption))
        left, top = _EDGE / _WIDTH, 1 - _EDGE / height
        figure.text(left, top, title, size=13, weight="bold", va="top")
        for line in lines:
            top -= _LINE / height
            figure.text(left, top - 0.1 / height, line, size=9, color=self.theme.muted, va="top")
        bottom = legends / height
        figure.set_layout_engine("constrained", rect=(0.01, bottom, 0.97, top - bottom - 0.32 / height), h_pad=0.07)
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
