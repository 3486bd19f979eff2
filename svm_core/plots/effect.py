"""What a model says of some rows as one column changes, and the others stay as they are."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import ConciseDateFormatter
from matplotlib.lines import Line2D
from scipy import sparse

from svm_core.data.matrix import Matrix, as_dense, as_matrix
from svm_core.data.names import quoted_names
from svm_core.errors import InvalidSetting
from svm_core.model.trained import TrainedModel
from svm_core.plots import importance, marks
from svm_core.plots.canvas import Canvas, short
from svm_core.plots.column_values import ColumnValues, of_column
from svm_core.plots.evidence import Sample
from svm_core.plots.scores import commonest

_MOST_WORK, _WORK_OF_A_CELL = 5 * 10**9, 50  # In multiply-adds.
_FEWEST_ROWS, _MOST_ROWS, _FEWEST_VALUES, _MOST_VALUES = 3, 100, 12, 120
_MOST_CLASSES, _MOST_NAMES, _MOST_LINES = 8, 20, 40


def paint(canvas: Canvas) -> str:
    model, (sample, source) = canvas.model, marks.usual_rows(canvas)
    column = _column(canvas)
    work_per_row = model.machines.work_per_row + _WORK_OF_A_CELL * sample.matrix.size // len(sample.targets)
    affordable = _MOST_WORK // work_per_row
    n_values = int(np.clip(affordable // _MOST_ROWS, _FEWEST_VALUES, _MOST_VALUES))
    rows = _some_rows(sample, int(np.clip(affordable // n_values, _FEWEST_ROWS, _MOST_ROWS)))
    classes = np.zeros(0, int)
    if len(model.classes) > 2:
        classes = np.sort(commonest(np.bincount(sample.targets, sample.weights, len(model.classes)), _MOST_CLASSES))
    measure, name = _measure(canvas, classes)
    panels, which = of_column(model.features, column, sample, n_values), ""
    if len(panels) > 1:
        canvas.figure.set_figheight(4 * len(panels))
    for place, panel in enumerate(panels):
        axes = canvas.figure.add_subplot(len(panels), 1, place + 1)
        values = np.array([measure(_with_cells(rows, panel, at)) for at in range(len(panel.shown))])
        which = (_by_name if isinstance(panel.shown, list) else _along)(canvas, axes, panel, values, classes, name)
    if 0 < len(classes) < len(model.classes):
        which += f" The {len(classes)} commonest classes."
    lead = f"What the model says as {short(model.schema.feature_name(column), 40)} changes"
    some = f"{rows.shape[0]} rows drawn from " * (rows is not sample.matrix)
    return f"{lead}, and the other columns stay as they are in {some}{source}.{which}"


def _column(canvas: Canvas) -> int:
    """Among the used ones."""
    schema, name = canvas.model.schema, canvas.options.column
    columns = {
        schema.name(position): at for at, position in enumerate(schema.used.tolist()) if position != schema.spare
    }
    if name is None:
        name = next((one.column for one in importance.ranked(canvas) if one.column in columns), next(iter(columns)))
    if name not in columns:
        known = quoted_names(columns)
        raise InvalidSetting(f"column is {name!r:.60}, which is no column that this model uses. Choose from {known}.")
    return columns[name]


def _some_rows(sample: Sample, most: int) -> Matrix:
    if len(sample.weights) <= most and not np.ptp(sample.weights):
        return sample.matrix
    order = np.random.default_rng(0).permutation(len(sample.weights))
    running = np.cumsum(sample.weights[order])
    return sample.matrix[order[running.searchsorted(np.arange(0.5, most) / most * running[-1])]]


def _with_cells(rows: Matrix, panel: ColumnValues, at: int) -> Matrix:
    cells = as_dense(panel.cells[at : at + 1])
    if isinstance(rows, np.ndarray):
        rows = rows.copy()
        rows[:, panel.features] = cells
        return rows
    row, others = np.zeros((1, rows.shape[1])), np.ones(rows.shape[1])
    row[:, panel.features], others[panel.features] = cells, 0
    return as_matrix(rows.multiply(others) + sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array(row))


def _measure(canvas: Canvas, classes: np.ndarray) -> tuple[Callable[[Matrix], np.ndarray], str]:
    """What is drawn, as rows × lines, and its name."""
    model = canvas.model
    if model.task.continuous:
        return partial(_field, model, "predictions", [0]), f"predicted {canvas.target_name}"
    has_chances, is_binary = model.machines.sigmoids is not None, len(model.classes) == 2
    if has_chances:
        name = f"probability of {canvas.class_name(1)}" if is_binary else "probability"
        return partial(_field, model, "probabilities", [1] if is_binary else classes), name
    higher = canvas.class_name(1) if is_binary else "normal"
    name = "decision value" if len(classes) else f"decision value (higher is {higher})"
    return partial(_field, model, "decision_values", classes if len(classes) else [0]), name


def _field(model: TrainedModel, name: str, lines: Any, rows: Matrix) -> np.ndarray:
    return np.asarray(getattr(model.outcome_of(rows), name).reshape(rows.shape[0], -1)[:, lines])


def _colours(canvas: Canvas, classes: np.ndarray) -> list[str]:
    numbers = classes if len(canvas.model.classes) <= _MOST_CLASSES else range(len(classes))
    return [canvas.theme.colour(number) for number in numbers] or [canvas.theme.colour(0)]


def _along(canvas: Canvas, axes: Axes, panel: ColumnValues, values: np.ndarray, classes: np.ndarray, name: str) -> str:
    """`values` is the column's values × rows × lines."""
    axes.set(xlabel=short(panel.name, 60), ylabel=name)
    axes.grid()
    colours, entries = _colours(canvas, classes), marks.Entries()
    for line, colour in enumerate(colours):
        marker = "o" if len(panel.shown) < _FEWEST_VALUES else ""
        (mean,) = axes.plot(
            panel.shown, values[:, :, line].mean(axis=1), color=colour, linewidth=2.2, marker=marker, zorder=4
        )
        entries.append((mean, canvas.class_name(classes[line]) if len(classes) else "mean"))
    if not len(classes):
        xs = mean.get_xdata(orig=False)
        each = [np.c_[xs, ys] for ys in values[:, :_MOST_LINES, 0].T]
        axes.add_collection(LineCollection(each, colors=canvas.theme.muted, linewidths=0.6, alpha=0.35))
        entries.append((Line2D([], [], color=canvas.theme.muted, linewidth=0.6), "one row"))
    where = axes.get_xaxis_transform()
    ticks = axes.plot(
        panel.seen, np.zeros(len(panel.seen)), "|", color=canvas.theme.ink, alpha=0.3, ms=12, transform=where
    )
    axes.autoscale_view()
    if np.asarray(panel.shown).dtype.kind == "M":
        axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    canvas.legend([*entries, (ticks[0], "where rows lie")])
    return ""


def _by_name(
    canvas: Canvas, axes: Axes, panel: ColumnValues, values: np.ndarray, classes: np.ndarray, name: str
) -> str:
    """In the order of their means; of too many, those at the two ends."""
    means = values.mean(axis=1)
    order = np.argsort(-means[:, 0], kind="stable")
    if len(order) > _MOST_NAMES and len(classes):
        order = order[np.isin(order, np.argsort(-np.abs(means - np.median(means, axis=0)).max(axis=1))[:_MOST_NAMES])]
    elif len(order) > _MOST_NAMES:
        order = np.r_[order[: _MOST_NAMES // 2], order[-_MOST_NAMES // 2 :]]
    canvas.figure.set_figheight(max(3.2, 2.1 + 0.24 * len(order)))
    colours, places, entries = _colours(canvas, classes), np.arange(len(order)), marks.Entries()
    for line, colour in enumerate(colours):
        # Each class at a height of its own, or equal means would hide each other.
        heights = places + 0.5 * ((line + 0.5) / len(colours) - 0.5)
        (dots,) = axes.plot(means[order, line], heights, "o", color=colour, zorder=4)
        entries.append((dots, canvas.class_name(classes[line]) if len(classes) else "mean"))
    if not len(classes):
        low, high = np.quantile(values[order, :, 0], [0.1, 0.9], axis=1)
        entries.append((axes.hlines(places, low, high, color=colours[0], alpha=0.35, linewidth=4), "8 in 10 rows"))
    for edge in places[1:] - 0.5 if len(classes) else ():
        axes.axhline(edge, color=canvas.theme.grid, linewidth=0.8)
    axes.set_xlabel(name)
    canvas.name_bars(axes, [short(panel.shown[at], 32) for at in order])
    canvas.legend(entries)
    which = f" The {len(order)} of its {len(means)} commonest {panel.name} that move it most."
    return which if len(order) < len(means) else ""
