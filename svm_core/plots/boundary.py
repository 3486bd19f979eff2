"""The decision boundary of a classifier or a novelty detector, on a plane."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from svm_core.plots import marks, plane
from svm_core.plots.canvas import Canvas, short
from svm_core.plots.evidence import Sample
from svm_core.plots.marks import Entries
from svm_core.plots.plane import Plane
from svm_core.tasks.outcome import Outcome

_FINEST, _COARSEST = 220, 12
_MOST_NAMED = 26


def paint(canvas: Canvas) -> str:
    model, options = canvas.model, canvas.options
    sample, support, shown = marks.shown_rows(canvas)
    by_columns = plane.is_all_numbers(model, 2) or options.x is not None or options.y is not None
    view = plane.of_columns(model, sample, [options.x, options.y]) if by_columns else plane.projection(model, sample)
    axes = canvas.axes(*(short(axis.name, 60) for axis in view.axes))
    points, vectors = (_spread_out(view.positions(rows.matrix)) for rows in (sample, support.rows))
    everything = np.concatenate([points, vectors])
    grid = _Grid.over(view, axes, everything)
    lines = _two_sides(canvas, grid) if len(model.machines.b) == 1 else _regions(canvas, grid)

    size, entries = marks.dot_size(len(points)), Entries()
    numbers = np.concatenate([sample.targets, support.rows.targets])
    if not canvas.model.classes:  # Rows for a novelty model may come with labels, which are no classes.
        numbers = np.zeros(len(numbers), np.intp)
    for number in np.unique(numbers[numbers < max(1, len(model.classes))]).tolist():
        mark = marks.dots(canvas, axes, np.unique(everything[numbers == number], axis=0), number, size)
        entries.append((mark, canvas.class_name(number) if model.classes else "row"))
    unnamed = " The legend names the first classes." * (len(entries) > _MOST_NAMED)
    groups = [entries + lines] if len(entries) <= 2 else [entries[:_MOST_NAMED], lines]
    canvas.legend(*groups, marks.rings(canvas, axes, vectors, support.is_bound, size))
    if len(view.axes) == 1:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    return f"{_explanation(view, sample, by_columns)}{shown}{unnamed}"


def _explanation(view: Plane, sample: Sample, by_columns: bool) -> str:
    strip = "Height means nothing: it only parts the dots. " * (len(view.axes) == 1)
    if not by_columns:
        what = f"A projection of {len(view.middle):,} features"
    elif len(view.middle) > len(view.axes):
        what = "A slice, with the other columns at their mean"
    else:
        return strip
    percent = int(100 * view.agreement(sample) + 1e-9)
    return f"{what}: the shading matches the model's prediction for {percent}% of the rows. {strip}"


def _spread_out(positions: np.ndarray) -> np.ndarray:
    """Give points on a line a height. Equal points get the same one, so that a ring finds its dot."""
    return positions if positions.shape[1] == 2 else np.c_[positions, np.sin(1e4 * np.cbrt(positions.astype("f4")))]


@dataclass(frozen=True)
class _Grid:
    view: Plane
    axes: Axes
    xs: np.ndarray
    ys: np.ndarray
    nodes: np.ndarray
    outcome: Outcome

    @classmethod
    def over(cls, view: Plane, axes: Axes, points: np.ndarray) -> "_Grid":
        side = int(np.clip(np.sqrt(view.affordable_points), _COARSEST, _FINEST))
        xs, ys = (np.linspace(*marks.span(values), side) for values in points.T)
        axes.set(xlim=xs[[0, -1]], ylim=ys[[0, -1]])
        nodes = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)[:, : len(view.axes)]
        return cls(view, axes, xs, ys, nodes, view.outcome(nodes))

    def fill(self, values: np.ndarray, levels: Any, colours: Any) -> None:
        inside = np.minimum(values, levels[-1]).reshape(len(self.ys), -1)
        self.axes.contourf(self.xs, self.ys, inside, levels, colors=colours)

    def line(self, values: np.ndarray, level: float, colour: str, width: float, style: Any = "solid") -> Line2D:
        if values.min() < level < values.max():
            heights = values.reshape(len(self.ys), -1)
            self.axes.contour(self.xs, self.ys, heights, [level], colors=colour, linewidths=width, linestyles=style)
        return Line2D([], [], color=colour, linewidth=width, linestyle=style)


def _two_sides(canvas: Canvas, grid: _Grid) -> Entries:
    model, ink, outcome = canvas.model, canvas.theme.ink, grid.outcome
    scores, cut, sides = outcome.scores, 0.0, canvas.theme.classes[:2]
    if not model.task.supervised:
        levels = np.r_[np.linspace(min(scores.min(), -1e-9), 0, 5), np.linspace(0, max(scores.max(), 1e-9), 5)[1:]]
        label, sides = "← novel     decision value     normal →", sides[::-1]
    elif outcome.probabilities is None:
        levels, label = np.linspace(-2, 2, 9), "decision value"
    else:
        levels, label = np.linspace(0, 1, 11), f"probability of {canvas.class_name(1)}"
        negative, positive = model.machines.weighted(np.ones(2))
        cut = negative / (negative + positive)
    strengths = np.linspace(0.05, 0.3, len(levels) // 2)
    colours = [canvas.tint(sides[0], one) for one in strengths[::-1]] + [
        canvas.tint(sides[1], one) for one in strengths
    ]
    grid.fill(np.maximum(scores, levels[0]), levels, colours)
    scale = ScalarMappable(BoundaryNorm(levels, len(colours)), ListedColormap(colours))
    bar = canvas.figure.colorbar(
        scale, ax=grid.axes, label=label, ticks=levels[::2], format="{x:.2g}", aspect=30, pad=0.02
    )
    bar.ax.spines[:].set_visible(False)

    threshold = model.summary.params.threshold
    name = "boundary" if threshold is None else f"threshold {threshold:.3g}"
    entries: Entries = [(grid.line(scores, cut if threshold is None else threshold, ink, 1.6), name)]
    if model.task.has_classes:
        margins = [grid.line(outcome.decision_values, side, ink, 0.8, "dashed") for side in (-1, 1)]
        entries.append((margins[0], "margin"))
    return entries


def _regions(canvas: Canvas, grid: _Grid) -> Entries:
    """Each class's region, in stronger colour where it is surer."""
    outcome, ink = grid.outcome, canvas.theme.ink
    if outcome.probabilities is None:
        sureness, levels, meaning = grid.view.closest_calls(grid.nodes), [1.0, 2.0], "within a margin"
    else:
        sureness, levels, meaning = outcome.probabilities, [0.5, 0.8, 2], "probability below 0.8, then 0.5"
    # Votes jump, which would draw stairs; the machines' values cross the same borders smoothly.
    smooth = sureness if canvas.model.machines.pairwise else outcome.scores
    if outcome.probabilities is not None:
        smooth = canvas.model.machines.weighted(outcome.probabilities)
    runner_up, best = np.partition(smooth, -2, axis=1)[:, -2:].T
    for number in np.unique(outcome.predictions).tolist():
        own, colour = smooth[:, number], canvas.theme.colour(number)
        lead = np.abs(own - np.where(own == best, runner_up, best)) * np.where(outcome.predictions == number, 1, -1)
        tints = [canvas.tint(colour, strength) for strength in np.linspace(0.12, 0.32, len(levels))]
        grid.fill(lead, [0, 1], tints[:1])
        grid.fill(sureness[:, number], levels, tints[1:])
        line = grid.line(lead, 0, ink, 1)
    return [(line, "boundary"), (Patch(color=canvas.tint(ink, 0.1)), f"fainter: {meaning}")]
