"""The KKT gap as the solver's steps go by."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.ticker import MaxNLocator, NullLocator

from svm_core.model.regions import RegionalMachines
from svm_core.plots.canvas import Canvas
from svm_core.plots.evidence import TRAINING

_MOST_MARKED = 40


def paint(canvas: Canvas) -> str:
    assert canvas.evidence
    summary, histories = canvas.model.summary, canvas.evidence.histories
    tol, n_machines = summary.params.tol or 0, summary.n_machines
    floor = tol / 1000  # A log scale has no room for a gap of 0.
    axes, entries = canvas.axes("steps", "KKT gap", grid=True), list[tuple[Artist, str]]()
    for number, (machine, history) in enumerate(histories.items()):
        steps, gaps = np.array(history, float).T
        colour, marker = canvas.theme.colour(number), "o" if len(steps) <= _MOST_MARKED else ""
        (line,) = axes.plot(steps, np.maximum(gaps, floor), color=colour, marker=marker, markersize=4)
        sides = canvas.model.machines.sides[machine]
        names = [canvas.class_name(side, 12) if side >= 0 else "the rest" for side in sides[::-1]]
        entries.append((line, " v ".join(names) if n_machines > 1 else "gap, where the solver measured it"))
    entries.append((axes.axhline(tol, color=canvas.theme.ink, linestyle="--", linewidth=1), f"tol {tol:g}"))
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    canvas.legend(entries)
    caption = f"The gap is the worst breach of the conditions for an optimum; {summary.fit.solver} must end below tol."
    if canvas.evidence.source != TRAINING:
        caption += f" From training again on the {canvas.evidence.source}."
    if isinstance(canvas.model.machines, RegionalMachines):
        caption += " Only the ends are known: the steps are summed over the regions, and the gap is their largest."
    elif all(len(history) <= 2 for history in histories.values()):
        caption += " A small problem takes one round, so only its ends are known."
    if len(histories) < n_machines:
        caption += f" The {len(histories)} slowest of {n_machines:,} machines."
    if any(gap < floor for history in histories.values() for _, gap in history):
        caption += f" Gaps below {floor:g} are drawn there."
    return caption
