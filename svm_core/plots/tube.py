"""A regression: its curve and tube along one column, or else predicted against actual values."""

import math

import numpy as np
from matplotlib.axes import Axes

from svm_core.plots import marks, plane
from svm_core.plots.canvas import Canvas, short
from svm_core.plots.marks import Entries


def paint(canvas: Canvas) -> str:
    if canvas.options.x is not None or plane.is_all_numbers(canvas.model, 1):
        return _along_a_column(canvas)
    return _against_actual(canvas)


def _along_a_column(canvas: Canvas) -> str:
    sample, support, shown = marks.shown_rows(canvas)
    view = plane.of_columns(canvas.model, sample, [canvas.options.x])
    axes = canvas.axes(short(view.axes[0].name, 60), canvas.target_name, grid=True)
    points, vectors = (np.c_[view.positions(rows.matrix), rows.targets] for rows in (sample, support.rows))
    xs = np.linspace(*marks.span(np.r_[points[:, 0], vectors[:, 0]]), int(np.clip(view.affordable_points, 20, 400)))
    entries = _tube(canvas, axes, xs, view.outcome(xs[:, None]).predictions, "prediction", power=-1)
    _rows(canvas, axes, points, vectors, support.is_bound, entries)
    return "A slice, with the other columns at their mean. " * (len(canvas.model.schema.used) > 1) + shown


def _against_actual(canvas: Canvas) -> str:
    model, scores = canvas.model, canvas.evidence and canvas.evidence.scores
    axes = canvas.axes(f"actual {canvas.target_name}", f"predicted {canvas.target_name}", grid=True)
    if scores:
        points, vectors, is_bound = np.array(scores.pairs), np.empty((0, 2)), np.empty(0, bool)
        shown = f"Shows {len(points):,} of " if len(points) < scores.n_rows else "Shows "
        shown += f"{scores.caption}."
    else:
        sample, (support, is_bound), shown = marks.shown_rows(canvas)
        points, vectors = (
            np.c_[rows.targets, model.outcome_of(rows.matrix).predictions if len(rows.targets) else []]
            for rows in (sample, support)
        )
    ends = np.array(marks.span(np.concatenate([points, vectors])))
    _rows(canvas, axes, points, vectors, is_bound, _tube(canvas, axes, ends, ends, "a perfect prediction", power=1))
    axes.set_ylim(*ends)
    return f"Predicted against actual values. {shown}"


def _tube(canvas: Canvas, axes: Axes, xs: np.ndarray, ys: np.ndarray, name: str, power: int) -> Entries:
    """`power` is 1 where `ys` are targets and the tube holds predictions, and -1 the other way round."""
    epsilon, factor = canvas.model.summary.epsilon or 0, canvas.model.machines.target_factor
    low, high, size = ys - epsilon, ys + epsilon, f"± {float(f'{epsilon:.3g}'):,g}"
    if factor is not None:
        ratio, middle = math.exp(min(epsilon, 100)), ys * factor**power
        low, high, size = middle / ratio, middle * ratio, f"within a factor of {ratio:.3g}"
    band = axes.fill_between(xs, low, high, color=canvas.theme.colour(1), alpha=0.35, linewidth=0, zorder=2)
    (line,) = axes.plot(xs, ys, color=canvas.theme.ink, linewidth=1.4, zorder=5)
    axes.set_xlim(xs[0], xs[-1])
    tube = [] if canvas.model.summary.is_foreign else [(band, f"tube, {size}")]
    return [(line, name), *tube]


def _rows(
    canvas: Canvas, axes: Axes, points: np.ndarray, vectors: np.ndarray, is_bound: np.ndarray, entries: Entries
) -> None:
    size = marks.dot_size(len(points))
    mark = marks.dots(canvas, axes, np.unique(np.concatenate([points, vectors]), axis=0), 0, size)
    canvas.legend([(mark, "row"), *entries], marks.rings(canvas, axes, vectors, is_bound, size))
