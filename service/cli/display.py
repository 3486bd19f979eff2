"""What the commands show to people. Users' text is never markup, nor a terminal's control code."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn
from rich.table import Column, Table

from svm_core.model.summary import Notice, Summary
from svm_core.params import TrainingSettings

MOST_LISTED = 30
MOST_CONFUSED = 10
MOST_TOP_FEATURES = 10

console = Console(markup=False, emoji=False, highlight=False)


@contextmanager
def progress(first_step: str, *, hidden: bool = False) -> Iterator[Callable[[str, float | None], None]]:
    """A bar on a terminal's standard error, and the function that sets its step and its share done."""
    if hidden or not sys.stderr.isatty():
        yield lambda step, done: None
        return
    parts = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(first_step, total=None)
        yield lambda step, done: bar.update(task, description=step, completed=done, total=None if done is None else 1)


def print_warnings(warnings: Iterable[dict[str, Any]]) -> None:
    for warning in warnings:
        print("svm:", _worded(Notice(**warning)), file=sys.stderr)


def print_summary(summary: Summary) -> None:
    fit, defaults = summary.fit, TrainingSettings.model_validate({}).model_dump(mode="json") | {"C": None}
    chosen = {name: value for name, value in summary.params.items() if value not in (None, defaults.get(name))}
    n_rows = "an unknown number" if summary.is_foreign else f"{summary.n_rows:,}"
    facts = {
        "task": summary.task,
        "classes": summary.classes and _listed(summary.classes),
        "rows": f"{n_rows}, of which {summary.n_support:,} are support vectors",
        "settings": _settings(chosen),
        "fit": "by LIBSVM"
        if fit.kkt_gap is None
        else f"{fit.iterations:,} steps in {fit.seconds:.3g} s, KKT gap {fit.kkt_gap:.2g}",
    }
    if summary.search:
        best, results = summary.search["best"], summary.search["results"]
        facts["search"] = f"{_settings(best)}: the best of {len(results):,}"
    by_type: dict[str, list[str]] = {}
    for column in summary.columns:
        by_type.setdefault(f"{column.type} columns" if column.used else "unused columns", []).append(column.name)
    _print_table((), [*facts.items(), *((kind, _listed(names)) for kind, names in by_type.items())])
    if summary.metrics:
        _print_scores(summary.metrics)
    if summary.top_features and len(summary.machines) == 1:
        top = summary.top_features[0][:MOST_TOP_FEATURES]
        _print_table(("most telling", "weight"), [(one.feature, one.weight) for one in top])
    for warning in summary.warnings:
        console.print(_worded(warning))


def print_metrics(metrics: dict[str, Any]) -> None:
    _print_scores({"score": metrics})


def _print_scores(by_rows: dict[str, dict[str, Any]]) -> None:
    """A column for each set of rows, then the details of the last."""
    *_, last = by_rows.values()
    names = [name for name, value in last.items() if isinstance(value, int | float)]
    _print_table(("", *by_rows), [(name, *(scores.get(name) for scores in by_rows.values())) for name in names])
    per_class = last.get("per_class") or {}
    if 0 < len(per_class) <= MOST_LISTED:
        measures = next(iter(per_class.values()))
        _print_table(("class", *measures), [(label, *row.values()) for label, row in per_class.items()])
    if last.get("confusion_matrix") and len(per_class) <= MOST_CONFUSED:
        rows = [(label, *row) for label, row in zip(per_class, last["confusion_matrix"], strict=True)]
        _print_table(("true ↓ predicted →", *per_class), rows)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    columns = [
        Column(_plain(name), justify="right" if position else "left", overflow="fold")
        for position, name in enumerate(header)
    ] or [Column(style="bold", no_wrap=True), Column(overflow="fold")]
    table = Table(*columns, box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
    for row in rows:
        if any(cell is not None for cell in row[1:]):
            table.add_row(*map(_plain, row))
    console.print(table)
    console.print()


def _worded(warning: Notice) -> str:
    column = "" if warning.column is None else f" on column {warning.column!r}"
    count = f" ({warning.count:,} ×)" if warning.count else ""
    return _plain(f"Warning{column}{count}: {warning.detail}")


def _settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_plain(value)}" for name, value in settings.items())


def _listed(values: Sequence[Any]) -> str:
    more = f" and {len(values) - MOST_LISTED:,} more" if len(values) > MOST_LISTED else ""
    return ", ".join(map(_plain, values[:MOST_LISTED])) + more


def _plain(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
