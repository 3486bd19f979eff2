"""A linear model's strongest weights, as bars."""

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from svm_core.model.summary import TopFeature
from svm_core.plots.canvas import Canvas, short

_MOST_MACHINES, _BARS_OF_EACH = 6, 7


def paint(canvas: Canvas) -> str:
    model, listed = canvas.model, canvas.model.summary.top_features or []
    caption = "On the scaled features, so that they can be compared."
    if len(listed) == 1:
        colours = canvas.theme.classes[:2]
        canvas.figure.set_figheight(max(3.0, 1.9 + 0.2 * len(listed[0])))
        _bars(canvas, canvas.axes("weight"), listed[0], colours, 32)
        names = [canvas.class_name(side) if model.classes else "" for side in (0, 1)]
        meanings = map(str.format, model.task.directions, names)
        canvas.legend([(Patch(color=colour), meaning) for colour, meaning in zip(colours, meanings, strict=True)])
        return caption
    shown = listed[:_MOST_MACHINES]
    n_lines = -(-len(shown) // 2)
    canvas.figure.set_figheight(0.9 + 1.9 * n_lines)
    for number, (features, sides) in enumerate(zip(shown, model.machines.sides.tolist(), strict=False)):
        axes = canvas.figure.add_subplot(n_lines, 2, number + 1)
        colours = tuple(canvas.theme.colour(side) if side >= 0 else canvas.theme.muted for side in sides)
        _bars(canvas, axes, features[:_BARS_OF_EACH], colours, 18)
        negative, positive = (canvas.class_name(side, 11) if side >= 0 else "the rest" for side in sides)
        # Apart, or two names that are written from the right would change places.
        axes.set_title(negative, size=9, loc="left", color=colours[0], weight="bold")
        axes.set_title(positive, size=9, loc="right", color=colours[1], weight="bold")
        axes.tick_params(labelsize=8)
    if len(shown) < len(model.machines.b):
        return f"{caption} The first {len(shown)} of {len(model.machines.b):,} machines."
    return f"{caption} One panel for each machine."


def _bars(canvas: Canvas, axes: Axes, features: list[TopFeature], colours: tuple[str, ...], letters: int) -> None:
    weights = [feature.weight for feature in features]
    axes.barh(range(len(weights)), weights, 0.72, color=[colours[weight > 0] for weight in weights])
    canvas.name_bars(axes, [short(feature.feature, letters) for feature in features])
    reach = 1.05 * max(map(abs, weights), default=1)
    axes.set_xlim(-reach, reach)
    axes.axvline(0, color=axes.spines["left"].get_edgecolor(), linewidth=0.8)
