"""A search's scores, as a heat map over the two settings that had the most values."""

import math
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from svm_core.model.summary import Search
from svm_core.plots.canvas import Canvas
from svm_core.selection.scoring import LOWER_IS_BETTER

_MOST_PANELS, _MOST_STEPS = 4, 16


def paint(canvas: Canvas) -> str:
    search = canvas.model.summary.search
    assert search
    best, results, sign = search.best, search.results, -1 if search.metric in LOWER_IS_BETTER else 1
    tried = {name: _in_order([result.params[name] for result in results]) for name in best}
    if math.prod(map(len, tried.values())) > len(results):
        return _paint_steps(canvas, search, sign)
    names = sorted(tried, key=lambda name: -len(tried[name]))
    # The third setting gets a panel for each value, if they are few. For any others, a cell shows its best.
    shown = names[: 3 if len(names) > 2 and 1 < len(tried[names[2]]) <= _MOST_PANELS else 2]
    xs, ys, panels = [tried[name] for name in shown] + [[""]] * (3 - len(shown))

    def cell(params: dict[Any, Any]) -> tuple[int, ...]:
        return (*(tried[name].index(params[name]) for name in shown), 0, 0)[2::-1]

    merits = np.full((len(panels), len(ys), len(xs)), np.nan)
    for result in results:
        if result.score is not None:
            merits[cell(result.params)] = np.fmax(merits[cell(result.params)], sign * result.score)
    # By rank: a few hopeless cells would otherwise make all the good ones look alike.
    distinct = np.unique(merits[~np.isnan(merits)])
    ranks = np.where(np.isnan(merits), np.nan, (np.searchsorted(distinct, merits) + 1) / len(distinct))

    canvas.figure.set_figheight(1.2 + len(panels) * (0.8 + min(0.6 * len(ys), 3.4 / len(panels) ** 0.5)))
    for number, axes in enumerate(canvas.figure.subplots(len(panels), squeeze=False)[:, 0]):

        def words(row: int, column: int, scores: np.ndarray = sign * merits[number]) -> str:
            return "failed" if np.isnan(scores[row, column]) else _score(scores[row, column])

        canvas.heat_map(axes, ranks[number], list(map(_value, xs)), list(map(_value, ys)), words)
        axes.invert_yaxis()
        axes.set(xlabel=shown[0] if number == len(panels) - 1 else "", ylabel=shown[1] if shown[1:] else "")
        if len(panels) > 1:
            axes.set_title(f"{shown[2]} {_value(panels[number])}", size=10, loc="left")
        panel, row, column = cell(best)
        if panel == number:
            frame = Rectangle((column, row), 1, 1, fill=False, color=canvas.theme.ink, linewidth=2.5, zorder=5)
            axes.add_patch(frame).set_clip_on(False)
    caption = f"Held-out {_metric(search)}; stronger colour ranks better. The best is framed: {_listed(best)}."
    hidden = [name for name in names if name not in shown and len(tried[name]) > 1]
    return caption + f" Each cell shows its best over {' and '.join(hidden)}." * bool(hidden)


def _paint_steps(canvas: Canvas, search: Search, sign: int) -> str:
    """For cells that make no whole grid: a dot for each of the best, in the order in which they were tried."""
    scored = [(result.params, result.score) for result in search.results if result.score is not None]
    cutoff = sorted(sign * score for _, score in scored)[-_MOST_STEPS:][0]
    cells, scores = zip(*[each for each in scored if sign * each[1] >= cutoff][:_MOST_STEPS], strict=True)
    canvas.figure.set_figheight(1.8 + 0.4 * len(cells))
    axes, theme = canvas.figure.subplots(), canvas.theme
    colours = [theme.colour(0) if cell == search.best else canvas.tint(theme.ink, 0.4) for cell in cells]
    axes.scatter(scores, range(len(cells)), s=70, c=colours, zorder=3)
    labels = [_listed({name: value for name, value in cell.items() if value != "auto"}) for cell in cells]
    axes.set_yticks(range(len(cells)), [fill(label or "default", 36) for label in labels], size=9)
    axes.set(xlabel=_metric(search), ylim=(len(cells) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=4)  # Close scores take many digits.
    return f"Held-out {_metric(search)} of the settings that were tried. The best is coloured: {_listed(search.best)}."


def _metric(search: Search) -> str:
    return search.metric.replace("_", " ") if len(search.metric) > 4 else search.metric.upper()


def _listed(cell: dict[Any, Any]) -> str:
    return ", ".join(f"{name} {_value(value)}" for name, value in cell.items())


def _in_order(values: list[Any]) -> list[Any]:
    """Numbers, then words such as "inf"."""
    return sorted(set(values), key=lambda value: (0, value) if isinstance(value, float | int) else (1, str(value)))


def _value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _score(score: float) -> str:
    return f"{score:,.0f}" if 1000 <= abs(score) < 1e7 else f"{score:#.3g}"
