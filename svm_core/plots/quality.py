"""How good a classifier is: its confusion matrix, and its ROC and precision-recall curves."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from svm_core.errors import InvalidData
from svm_core.plots.canvas import Canvas
from svm_core.plots.evidence import TRAINING, scores_on
from svm_core.plots.kinds import held_out_confusion
from svm_core.plots.marks import Entries
from svm_core.plots.scores import Curve, PlottedScores, commonest

_FLATTERS = " Training rows flatter a model; cv or validation holds some out."


def confusion(canvas: Canvas) -> str:
    summary, evidence = canvas.model.summary, canvas.evidence
    is_estimate = False
    if evidence:
        scores, caption = _scores(canvas)
        is_estimate = scores.source == TRAINING and scores.n_rows < evidence.n_rows
        classes, counts = scores.classes, np.array(scores.confusion)
    else:
        counts = np.array(held_out_confusion(summary))
        classes = commonest(counts.sum(axis=1))
        caption = f"On {summary.metrics['validation']['n_rows']:,} held-out rows."
        counts = np.c_[counts[np.ix_(classes, classes)], np.delete(counts[classes], classes, 1).sum(axis=1)]
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))[:, :-1]
    size, axes = len(classes), canvas.axes("predicted", "actual")

    def words(row: int, column: int) -> str:
        count, share = counts[row, column], shares[row, column]
        number = f"{count:,.0f}" if count >= 100 or count.is_integer() else f"{count:.3g}"
        percent = "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
        lines = [percent] if is_estimate else [number, percent] if size <= 6 else [number]
        return "\n".join(lines) if count else "0" * (size <= 6)

    names = [canvas.class_name(number, 18) for number in classes]
    canvas.heat_map(axes, shares, names, names, words)
    if size < len(canvas.model.classes):
        caption += f" The {size} commonest of {len(canvas.model.classes):,} classes."
    return f"Colour is the share of the actual class. {caption}"


def roc(canvas: Canvas) -> str:
    axes = canvas.axes("false alarms (false positive rate)", "recall (true positive rate)", grid=True)
    (chance,) = axes.plot([0, 1], [0, 1], color=canvas.theme.muted, linestyle=":", linewidth=1)
    return _curves(
        canvas, axes, "AUC", lambda one: ([0, *one.false_alarms], [0, *one.recall], one.auc), [(chance, "chance")]
    )


def precision_recall(canvas: Canvas) -> str:
    def trace(curve: Curve) -> tuple[list[float], list[float], float]:
        return [0, *curve.recall], [curve.precision[0], *curve.precision], curve.average_precision

    axes = canvas.axes("recall", "precision", grid=True)
    return _curves(canvas, axes, "average precision", trace, [], "steps-pre")


def _curves(
    canvas: Canvas,
    axes: Axes,
    area_name: str,
    trace: Callable[[Curve], tuple[list[float], list[float], float]],
    extras: Entries,
    drawstyle: str = "default",
) -> str:
    scores, caption = _scores(canvas)
    if not scores.curves:
        raise InvalidData(f"The {scores.caption} are all of one class, so they have no curve. Use rows of two classes.")
    entries = Entries()
    for place, curve in enumerate(scores.curves):
        xs, ys, area = trace(curve)
        colour = canvas.theme.colour(curve.positive if len(canvas.model.classes) <= 8 else place)
        (line,) = axes.plot(xs, ys, color=colour, linewidth=2 if len(scores.curves) < 4 else 1.4, drawstyle=drawstyle)
        entries.append((line, f"{canvas.class_name(curve.positive, 18)}: {area:.3f}"))
    axes.set(xlim=(-0.015, 1.015), ylim=(-0.015, 1.015))
    canvas.legend(entries + extras)
    n_classes, which = len(canvas.model.classes), "Each class"
    if len(scores.curves) < n_classes:
        which = f"Each of the {len(scores.curves)} commonest classes"
    lead = f"{which} against the rest" if n_classes > 2 else "The positive class"
    return f"{lead}, with its {area_name}. {caption}"


def _scores(canvas: Canvas) -> tuple[PlottedScores, str]:
    evidence, model = canvas.evidence, canvas.model
    assert evidence
    scores = evidence.scores or scores_on(model, evidence.sample.affordable(model), TRAINING)
    if scores.source != TRAINING:
        return scores, f"On {scores.caption}."
    lead = "On" if scores.n_rows == evidence.n_rows else "Estimated from"
    return scores, f"{lead} {evidence.caption_of(scores.n_rows)}.{_FLATTERS}"
