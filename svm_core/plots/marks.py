"""Rows as dots and support vectors as rings, for the boundary and the tube."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from svm_core.plots.canvas import Canvas
from svm_core.plots.evidence import Sample, some_of

Entries = list[tuple[Artist, str]]

_RINGS_ALWAYS, _RINGS_ALONE = 150, 1500
_SHAPES = "os^Dv<>P"


class Support(NamedTuple):
    """The support vectors that are drawn."""

    rows: Sample
    is_bound: np.ndarray  # In any machine.


def shown_rows(canvas: Canvas) -> tuple[Sample, Support, str]:
    """The sample, support vectors thinned about as much, and words for both."""
    model, evidence = canvas.model, canvas.evidence
    total = len(model.support.rows)
    most = max(_RINGS_ALWAYS, total * len(evidence.sample.targets) // evidence.n_rows) if evidence else _RINGS_ALONE
    chosen = some_of(total, min(most, 2 * _RINGS_ALONE))
    chosen = chosen[~np.isnan(model.support.targets[chosen])]  # LIBSVM's file of a regression has no targets.
    starts = model.machines.coefficients.indptr
    is_bound = np.array([model.is_bound[starts[vector] : starts[vector + 1]].any() for vector in chosen], bool)
    vectors = Sample.of_vectors(model, chosen)
    ringed = f"{len(chosen):,} of " * (len(chosen) < total) + f"{total:,} support vectors"
    if evidence is None:
        return vectors, Support(vectors, is_bound), f"Only {ringed}: a model file holds no other rows."
    rest = f" and {ringed}" if model.summary.keeps_support else ". The model keeps no support vectors"
    return evidence.sample, Support(vectors, is_bound), f"Shows {evidence.caption}{rest}."


def usual_rows(canvas: Canvas) -> tuple[Sample, str]:
    """The sample or, without one, the support vectors; and words for them."""
    model, evidence = canvas.model, canvas.evidence
    if evidence and len(evidence.sample.targets):
        return evidence.sample, f"{evidence.n_rows:,} {evidence.source}"
    total = len(model.support.rows)
    return Sample.of_vectors(model, some_of(total, _RINGS_ALONE)), f"{total:,} support vectors"


def dot_size(n_rows: int) -> float:
    return float(np.clip(360 / np.sqrt(n_rows), 9, 32))


def dots(canvas: Canvas, axes: Axes, points: np.ndarray, number: int, size: float) -> Artist:
    """In the colour and shape of class `number`. Returns a mark for the legend."""
    theme = canvas.theme
    colour, shape = theme.colour(number), _SHAPES[(number + number // len(_SHAPES)) % len(_SHAPES)]
    xs, ys = points.T
    axes.scatter(xs, ys, s=size, color=colour, marker=shape, edgecolors=theme.background, linewidths=0.3, zorder=3)
    return Line2D([], [], color=colour, marker=shape, linestyle="")


def rings(canvas: Canvas, axes: Axes, points: np.ndarray, is_bound: np.ndarray, size: float) -> Entries:
    # A crowd of rings would bury the dots, so it is drawn faintly and behind them.
    crowd: dict[str, Any] = {"linewidths": 0.5, "alpha": 0.45, "zorder": 2.5}
    weight = crowd if len(points) > _RINGS_ALWAYS else {"linewidths": 1, "zorder": 4}
    entries = Entries()
    for bound, role, line in zip((False, True), canvas.model.task.roles, ("-", (0, (1.6, 1.4))), strict=True):
        if (chosen := is_bound == bound).any():
            look: dict[str, Any] = {"facecolors": "none", "edgecolors": canvas.theme.ink, "linestyle": line}
            axes.scatter(points[chosen, 0], points[chosen, 1], s=3.4 * size + 14, **look, **weight)
            words = "support vector" if canvas.model.summary.is_foreign else f"support vector {role}"
            entries.append((axes.scatter([], [], s=90, linewidths=1, **look), words))
    return entries


def span(values: np.ndarray) -> tuple[float, float]:
    """With some room at each end."""
    low, high = float(values.min()), float(values.max())
    room = 0.07 * (high - low) if high - low > 1e-12 * abs(high) else max(1, 1e-6 * abs(high))
    return low - room, high + room
