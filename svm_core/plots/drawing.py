"""Draw a plot by its name."""

from collections.abc import Callable

import matplotlib

from svm_core.errors import InvalidSetting
from svm_core.model.trained import TrainedModel
from svm_core.plots import boundary, convergence, effect, importance, quality, search, tube, weights
from svm_core.plots.canvas import Canvas, style
from svm_core.plots.evidence import Evidence
from svm_core.plots.kinds import KINDS, Format, PlotOptions, check_name
from svm_core.plots.palette import THEMES

# Each draws on the canvas, and returns a caption that says what is shown.
_PAINTERS: dict[str, Callable[[Canvas], str]] = {
    "boundary": boundary.paint,
    "tube": tube.paint,
    "confusion": quality.confusion,
    "roc": quality.roc,
    "precision-recall": quality.precision_recall,
    "search": search.paint,
    "importance": importance.paint,
    "effect": effect.paint,
    "weights": weights.paint,
    "convergence": convergence.paint,
}
_COLUMNS_TAKEN = {"boundary": ("x", "y"), "tube": ("x",), "effect": ("column",)}


def draw(model: TrainedModel, evidence: Evidence | None, name: str, format: Format, options: PlotOptions) -> bytes:
    """For one thread at a time: matplotlib's settings are global."""
    check_name(name, model.summary, evidence is not None, given=bool(evidence and len(evidence.sample.targets)))
    for axis in "x", "y", "column":
        if getattr(options, axis) is not None and axis not in _COLUMNS_TAKEN.get(name, ()):
            raise InvalidSetting(f"The plot {name!r} has no column to choose as {axis!r}. Remove it.")
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(style(THEMES[options.theme]))
        canvas = Canvas(model, evidence, options)
        return canvas.save(KINDS[name].title, _PAINTERS[name](canvas), format)
