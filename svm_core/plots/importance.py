"""Each column's share in a model's decisions, as bars."""

from collections.abc import Sequence

from matplotlib.ticker import PercentFormatter

from svm_core.data.targets import Targets
from svm_core.model.importances import importances
from svm_core.model.summary import Importance
from svm_core.plots import marks
from svm_core.plots.canvas import Canvas, short

_MOST_BARS = 20
_WORK = 5 * 10**9  # In multiply-adds.


def paint(canvas: Canvas) -> str:
    listed = ranked(canvas)[:_MOST_BARS]
    shares, n_columns = [one.importance for one in listed], len(canvas.model.schema.used)
    canvas.figure.set_figheight(max(2.4, 1.6 + 0.22 * len(listed)))
    axes = canvas.axes("share")
    bars = axes.barh(range(len(listed)), shares, 0.72, color=canvas.theme.colour(0))
    axes.bar_label(bars, [f"{share:.1%}" for share in shares], padding=4, size=9, color=canvas.theme.muted)
    axes.set_xlim(0, 1.12 * max(shares, default=1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.name_bars(axes, [short(one.column, 32) for one in listed])
    caption = "How far the decision value moves when a column's cell is swapped for another row's."
    if len(listed) < n_columns:
        caption += f" The first {len(listed)} of {n_columns:,} columns, which hold {sum(shares):.0%}."
    if canvas.model.summary.importances is None:
        caption += f" On {marks.usual_rows(canvas)[1]}."
    return caption


def ranked(canvas: Canvas) -> Sequence[Importance]:
    """The summary's. A model that has none, such as an imported one, has them worked out now."""
    model = canvas.model
    if model.summary.importances is not None:
        return model.summary.importances
    sample, _ = marks.usual_rows(canvas)
    return importances(model.features, model.machines, sample.matrix, Targets(sample.targets, sample.weights), _WORK)
